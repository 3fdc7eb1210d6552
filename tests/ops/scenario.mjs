// Short ways to write the entries of a table that are one fixed calculation each.

import { Plain, plain } from "./plain.mjs";

const asPlain = (value) => (value instanceof Plain ? value : plain(value));

/** `call(gl, ...inputs)` gives `results`. Nested arrays stand for float tensors. */
export function gives(inputs, call, ...results) {
  return { call, known: [[inputs.map(asPlain), results.map(asPlain)]] };
}

/** `call(gl, ...inputs)` throws a `TensorError` whose message matches. */
export function throws(inputs, call, pattern) {
  return { call, rejects: [inputs.map(asPlain), pattern] };
}

/** From `f(gl, ...leaves)`, the call that gives the gradients of its sum. */
export function gradientOf(f) {
  return (gl, ...inputs) => {
    const leaves = inputs.map((input) => gl.tensor(input, { requiresGrad: true }));
    return gl.grad(f(gl, ...leaves).sum(), leaves);
  };
}
