// What the constructors of layers share: checking arguments, and drawing first values.

import { expectOptions, TensorError } from "../errors.ts";
import { full } from "../generated/ops.ts";
import type { Tensor } from "../tensor.ts";
import type { Device, DType, Numbers } from "../types.ts";

/** Where a layer's tensors are made. */
export interface Placement {
  device?: Device;
  dtype?: DType;
}

/** Throws unless each value is a positive integer. */
export function expectSizes(owner: string, sizes: Record<string, unknown>): void {
  for (const [name, size] of Object.entries(sizes)) {
    if (Number.isInteger(size) && (size as number) > 0) continue;
    throw new TensorError(`${owner}: \`${name}\` must be a positive integer, got ${String(size)}`);
  }
}

/** A size for each of `dims` dims. One number stands for all of them. */
export function sizesOf(owner: string, name: string, value: Numbers, dims?: number): number[] {
  const sizes = [value].flat();
  for (const size of sizes) expectSizes(owner, { [name]: size });
  if (sizes.length === 1) return Array(dims ?? 1).fill(sizes[0]);
  if (sizes.length === (dims ?? sizes.length)) return sizes;
  throw new TensorError(`${owner}: \`${name}\` must have ${dims} sizes, got ${sizes.length}`);
}

/**
 * `options` over `defaults`, whose keys are all that it may have. A flag must be a boolean: the engine checks the
 * options that reach it, and flags seldom do.
 */
export function withDefaults<T extends object, D extends object>(
  owner: string,
  options: T,
  defaults: D,
): Settled<T, D> {
  expectOptions(owner, options, Object.keys(defaults));
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  for (const [name, value] of given) {
    if (typeof defaults[name as keyof D] !== "boolean" || typeof value === "boolean") continue;
    throw new TensorError(`${owner}: \`${name}\` must be true or false, got ${String(value)}`);
  }
  return Object.fromEntries([...Object.entries(defaults), ...given]) as Settled<T, D>;
}

/** The options `T`, of which those with a default in `D` are present. */
type Settled<T, D> = T & Required<Pick<T, { [K in keyof D]: D[K] extends undefined ? never : K }[keyof D] & keyof T>>;

/** The defaults of a `Placement`. */
export const ANYWHERE = { device: undefined, dtype: undefined };

/** A tensor full of `value`, with no gradient. */
export function filled(shape: number[], value: number, { device, dtype }: Placement): Tensor {
  return full(shape, value, { device, dtype });
}

/** Values drawn evenly from ±1/√`fanIn`, which is how PyTorch starts most layers. */
export function drawn(shape: number[], fanIn: number, placement: Placement): Tensor {
  const bound = 1 / Math.sqrt(fanIn);
  return filled(shape, 0, placement).uniform_(-bound, bound);
}
