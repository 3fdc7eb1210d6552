// The parts of autodiff that take JavaScript functions.

import { expectFunction, expectOptions, TensorError } from "./errors.ts";
import * as internal from "./generated/internal.ts";
import { asPrimitive } from "./graph/events.ts";
import type { Tensor } from "./tensor.ts";
import type { TensorLike } from "./types.ts";

function withGrad<T>(op: string, enabled: boolean, fn: () => T): T {
  expectFunction(op, fn);
  // Recording would resume at its first `await`, unnoticed.
  if (fn.constructor.name === "AsyncFunction") throw new TensorError(`${op}: the function must not be async`);
  const outer = internal.setGradEnabled(enabled);
  try {
    return fn();
  } finally {
    internal.setGradEnabled(outer);
  }
}

/** Runs `fn` without recording anything for gradients. */
export function noGrad<T>(fn: () => T): T {
  return withGrad("noGrad", false, fn);
}

/** Runs `fn` with recording on, even inside `noGrad`. */
export function enableGrad<T>(fn: () => T): T {
  return withGrad("enableGrad", true, fn);
}

/** The result of `fn` at `primals`, and its derivative in the direction `tangents`. */
export function jvp(fn: (...inputs: Tensor[]) => Tensor, primals: Tensor[], tangents: Tensor[]): [Tensor, Tensor] {
  return internal.jvp(fn, primals, tangents);
}

export interface OpDefinition {
  name: string;
  /** Computes the result. Nothing that it does is recorded. */
  forward: (...inputs: Tensor[]) => Tensor;
  /** Given the result's gradient, returns one for each input, or `null` for zeros. */
  backward: (grad: Tensor, inputs: Tensor[], output: Tensor) => Tensor | (Tensor | null)[];
}

/** An op with a derivative of your own. If that is written in tensor ops, the op has derivatives of every order. */
export function defineOp(definition: OpDefinition): (...inputs: TensorLike[]) => Tensor {
  expectOptions("defineOp", definition, ["name", "forward", "backward"]);
  const { name, forward, backward } = definition;
  expectFunction("defineOp's `forward`", forward);
  expectFunction("defineOp's `backward`", backward);
  const apply = (inputs: TensorLike[]) => internal.defineOp(forward, backward, inputs);
  return (...inputs) => asPrimitive(String(name ?? "custom"), inputs, apply);
}
