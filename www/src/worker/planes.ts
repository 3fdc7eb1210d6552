// Reads tensors into the plain numbers that pictures are made of.
import * as gl from "gradlens";
import { rangeOf } from "../numbers.ts";
import { LIMITS } from "../sandbox/limits.ts";
import type { Histogram, Planes } from "../sandbox/protocol.ts";

export async function read(tensor: gl.Tensor): Promise<Float64Array> {
  return new Float64Array((await tensor.cpu()).toTypedArray());
}

/** A tensor's leading planes, cut to at most `maxCells` values. */
export async function readPlanes(tensor: gl.Tensor, maxCells: number): Promise<Planes> {
  const shape = [...tensor.shape];
  if (tensor.numel === 0) return { shape, planes: 0, rows: 0, columns: 0, values: new Float64Array() };
  const [height, width] = [1, 1, ...shape].slice(-2);
  const side = Math.floor(Math.sqrt(maxCells));
  const columns = Math.min(width, Math.max(side, Math.floor(maxCells / height)));
  const rows = Math.min(height, Math.floor(maxCells / columns));
  const planes = Math.min(tensor.numel / (height * width), LIMITS.planes, Math.floor(maxCells / (rows * columns)));
  const corner = gl.slice(tensor.detach().reshape([-1, height, width]), [0, planes], [0, rows], [0, columns]);
  return { shape, planes, rows, columns, values: await read(corner) };
}

/** The histogram of the finite values, from an even sample if there are very many. */
export async function readHistogram(tensor: gl.Tensor): Promise<Histogram> {
  // An odd stride does not keep landing on the same column.
  const stride = Math.floor(tensor.numel / 65_536) | 1;
  const values = (await read(gl.slice(tensor.detach().reshape([-1]), [0, null, stride]))).filter(Number.isFinite);
  const [low, high] = values.length ? rangeOf(values) : [0, 0];
  const counts = new Float64Array(33);
  const scale = high > low ? counts.length / (high - low) : 0;
  for (const value of values) counts[Math.min(counts.length - 1, Math.floor((value - low) * scale))]++;
  return { low, high, counts };
}
