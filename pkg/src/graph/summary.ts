// Boils a tensor down to statistics and a corner of its elements.

import { TensorError } from "../errors.ts";
import * as internal from "../generated/internal.ts";
import { Tensor } from "../tensor.ts";
import type { Element, Summary } from "./snapshot.ts";

export const DEFAULT_MAX_VALUES = 256;

/** The largest leading corner of at most `limit` elements, with its last two dims as square as they can be. */
function cornerOf(shape: number[], limit: number): number[] {
  const corner = [...shape];
  const rows = Math.max(Math.min(shape.at(-2) ?? 1, Math.floor(Math.sqrt(limit))), 1);
  let room = limit;
  for (let dim = shape.length - 1; dim >= 0; dim--) {
    corner[dim] = Math.min(shape[dim], dim === shape.length - 1 ? Math.floor(limit / rows) : room);
    room = Math.floor(room / Math.max(corner[dim], 1));
  }
  return corner;
}

const toElement = (value: number) => (Number.isFinite(value) ? value : (String(value) as Element));

/** The summary of a CPU tensor. */
export function summaryOf(tensor: Tensor, maxValues = 1): Summary {
  const corner = cornerOf(tensor.shape, maxValues);
  // Adding zero turns −0, which JSON would not keep, into 0.
  const numbers = internal.summarize(tensor, corner).map((value) => value + 0);
  const [min, max, mean, rms, count, zeros, nans, infinities] = numbers;
  return {
    corner,
    values: Array.from(numbers.subarray(8), toElement),
    min,
    max,
    mean,
    rms,
    count,
    zeros,
    nans,
    infinities,
  };
}

export function expectLimit(op: string, name: string, limit: unknown): void {
  if (limit === undefined || limit === Infinity || (Number.isInteger(limit) && (limit as number) >= 1)) return;
  throw new TensorError(`${op}: \`${name}\` must be a positive integer, got ${String(limit)}`);
}

/** Statistics of a tensor on any device, with up to `maxValues` of its elements. */
export async function summarize(tensor: Tensor, maxValues: number = DEFAULT_MAX_VALUES): Promise<Summary> {
  if (!(tensor instanceof Tensor)) throw new TensorError(`summarize: expected a tensor, got ${typeof tensor}`);
  expectLimit("summarize", "maxValues", maxValues);
  return summaryOf(await tensor.cpu(), maxValues);
}
