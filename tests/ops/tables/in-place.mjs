// In-place ops, each on a copy of its first operand. `aliases.mjs` checks what aliases and gradients see.

import { build, elementwise, plain } from "../plain.mjs";
import { setSlice } from "./index.mjs";

const TOO_LARGE = [[plain([1]), plain([1, 2])], /shape \[2\]/];
const NOT_FOR_INT = [[plain([1], "int32")], /expected float32 or float64/];

/** Writes to a strided view of a copy, unless a gradient is wanted, and gives what was written to. */
function written(gl, op, x, args) {
  const target = x.requiresGrad ? x.clone() : gl.stack([x, x], -1).select(-1, 1);
  if (target[op](...args) !== target) throw new Error(`${op} did not return its first operand`);
  return target;
}

const writing = (op, entry) => ({ call: (gl, x, ...args) => written(gl, op, x, args), ...entry });

function updating(op, f, operand = (d, shape) => d.float(shape, 0.5, 2), rejects = TOO_LARGE) {
  const args = (d) => {
    const x = d.float();
    return [x, operand(d, d.within(x.shape))];
  };
  return writing(op, { args, twin: elementwise(f), rejects });
}

const drawing = (op, args, holds, rejects) => ({
  args: (d) => [d.float(), ...args],
  call: (gl, x, ...rest) => holds(written(gl, op, x, rest)),
  twin: (x) => build(x.shape, () => true, "bool"),
  rejects,
});

export default {
  add_: { ...updating("add_", (a, b) => a + b), known: [[[plain([1]), 2, { alpha: 3 }], plain([7])]] },
  sub_: updating("sub_", (a, b) => a - b),
  mul_: updating("mul_", (a, b) => a * b),
  div_: { ...updating("div_", (a, b) => a / b), rejects: [[plain([4], "int32"), 2], /float32 result to int32/] },
  clamp_: updating("clamp_", Math.max),
  copy_: updating(
    "copy_",
    (_, b) => b,
    (d, shape) => d.numbers(shape),
  ),
  fill_: updating(
    "fill_",
    (_, b) => b,
    (d) => d.pick(2.5, d.float([])),
    [TOO_LARGE[0], /use `copy_`/],
  ),
  zero_: writing("zero_", {
    args: (d) => [d.numbers()],
    twin: elementwise(() => 0),
    rejects: [[plain([1]), 1], /takes 1/],
  }),
  maskedFill_: writing("maskedFill_", {
    args: (d) => [d.float([2, 3]), d.bool(d.within([2, 3])), -1],
    twin: elementwise((x, mask, value) => (mask ? value : x)),
    rejects: [[plain([1]), plain([1]), 0], /mask to be bool/],
  }),
  setSlice_: writing("setSlice_", setSlice),
  uniform_: drawing("uniform_", [3, 4], (x) => x.floor().eq(3), [[plain([1]), 1, 0], /not a finite range/]),
  normal_: drawing("normal_", [{ mean: 9, std: 0.01 }], (x) => x.round().eq(9), NOT_FOR_INT),
  bernoulli_: drawing("bernoulli_", [], (x) => x.square().eq(x), [[plain([1]), 2], /probability is out of range/]),
};
