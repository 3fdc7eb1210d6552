// Cuts a data set into mini-batches.

import { TensorError } from "../errors.ts";
import { randperm } from "../generated/ops.ts";
import { Tensor } from "../tensor.ts";
import { expectSizes, withDefaults } from "./options.ts";

/** A tensor for each of those in a data set. */
export type Batch<T> = { -readonly [K in keyof T]: Tensor };

/**
 * Batches of `batchSize` rows from tensors with equally many rows. Each loop over the result is one epoch, in a new
 * order unless `shuffle` is false. `dropLast` leaves out a last batch that would be smaller.
 */
export function batches<const T extends readonly Tensor[]>(
  tensors: T,
  batchSize: number,
  options: { shuffle?: boolean; dropLast?: boolean } = {},
): Iterable<Batch<T>> & { readonly length: number; readonly tensors: T } {
  const { shuffle, dropLast } = withDefaults("batches", options, { shuffle: true, dropLast: false });
  expectSizes("batches", { batchSize });
  if (!Array.isArray(tensors) || !tensors.length || !tensors.every((item) => item instanceof Tensor && item.ndim)) {
    throw new TensorError("batches: expected an array of tensors with rows, such as `[inputs, labels]`");
  }
  const counts = tensors.map(({ shape }) => shape[0]);
  const [rows] = counts;
  if (counts.some((count) => count !== rows)) {
    throw new TensorError(`batches: the tensors must have equally many rows, got ${counts.join(", ")}`, "shape");
  }
  const length = (dropLast ? Math.floor : Math.ceil)(rows / batchSize);
  return {
    length,
    // In a field, so that a scope which returns these batches keeps them.
    tensors,
    *[Symbol.iterator]() {
      // A plain array suits tensors on either device.
      const order = shuffle && (randperm(rows, { device: "cpu" }).toTypedArray() as Int32Array);
      for (let start = 0; start < length * batchSize; start += batchSize) {
        const end = Math.min(start + batchSize, rows);
        const cut = (tensor: Tensor) =>
          order ? tensor.indexSelect(0, order.subarray(start, end)) : tensor.slice([start, end]);
        yield tensors.map(cut) as Batch<T>;
      }
    },
  };
}
