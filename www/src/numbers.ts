// Small sums that the page and the worker both need.

/** The least and greatest finite values. With none, the least is above the greatest. */
export function rangeOf(values: Iterable<number>): [number, number] {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

export function clamp(value: number, low: number, high: number): number {
  return Math.min(high, Math.max(low, value));
}

export function sizeOf(shape: readonly number[]): number {
  return shape.reduce((size, length) => size * length, 1);
}

/** A flat, row-major index as one index for each dim. */
export function unravel(index: number, shape: readonly number[]): number[] {
  return shape.map((length, dim) => Math.floor(index / sizeOf(shape.slice(dim + 1))) % length);
}

/** `[1, 2]` for a cell of a tensor, and nothing for a scalar. */
export function formatIndex(index: number, shape: readonly number[]): string {
  return shape.length ? `[${unravel(index, shape).join(", ")}]` : "";
}
