// The parts of autodiff that take JavaScript functions.

import { expectFunction, expectOptions, TensorError } from "./errors.ts";
import * as internal from "./generated/internal.ts";
import { asPrimitive } from "./graph/events.ts";
import type { Tensor } from "./tensor.ts";
import type { Many, TensorLike } from "./types.ts";

type TensorFunction = (...inputs: Tensor[]) => Tensor;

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
export function jvp(fn: TensorFunction, primals: Many<Tensor>, tangents: Many<Tensor>): [Tensor, Tensor] {
  return internal.jvp(fn, primals, tangents);
}

/** The result of `fn` at `primals`, and each primal's gradient when that result is weighted by `cotangent`. */
export function vjp(fn: TensorFunction, primals: Many<Tensor>, cotangent?: Many<Tensor>): [Tensor, Tensor[]] {
  const weights = Array.isArray(cotangent) && cotangent.length === 1 ? cotangent[0] : cotangent;
  const [result, ...gradients] = internal.vjp(fn, primals, weights ?? null);
  return [result as Tensor, gradients];
}

/** The derivative of each element of `fn(x)` by each of `x`, with the result's dims first. Several inputs give several. */
export function jacobian(fn: TensorFunction, x: Tensor): Tensor;
export function jacobian(fn: TensorFunction, inputs: readonly Tensor[]): Tensor[];
export function jacobian(fn: TensorFunction, inputs: Many<Tensor>): Tensor | Tensor[] {
  const jacobians = internal.jacobian(fn, inputs);
  return Array.isArray(inputs) ? jacobians : (jacobians[0] as Tensor);
}

/** The second derivatives of a scalar function at `x`, with the dims of `x` twice. */
export function hessian(fn: (x: Tensor) => Tensor, x: Tensor): Tensor {
  return internal.hessian(fn, x);
}

/**
 * Compares the derivatives of `fn` with finite differences, with the inputs in `float64` on the CPU. It returns true, or
 * throws an error that names the first entry that is off.
 */
export function gradcheck(
  fn: TensorFunction,
  inputs: Many<Tensor>,
  options?: { eps?: number; atol?: number; rtol?: number },
): true {
  internal.gradcheck(fn, inputs, options);
  return true;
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
