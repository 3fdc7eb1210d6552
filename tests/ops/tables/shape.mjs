// Views, joins, cuts and other rearrangements.

import { alongDim, broadcast, build, count, plain, range, total } from "../plain.mjs";

const MATRIX = plain([
  [1, 2, 3],
  [4, 5, 6],
]);
const BAD_DIM = /dim from -2 to 1, got 2/;

/** Draws a tensor of at least one dim, and then the rest of the arguments. */
export const withTensor =
  (rest, shape = { rank: 1 }) =>
  (d) => {
    const x = d.numbers(d.shape(shape));
    return [x, ...rest(d, x)];
  };

/** A tensor of `shape` whose element at each index is that of `x` at `source(index)`. */
export const moved = (x, shape, source) => build(shape, (index) => x.at(source(index)), x.dtype);

const modulo = (a, b) => ((a % b) + b) % b;
const narrowed = (x, dim, start, length) => alongDim(x, dim, (row) => row.slice(start), { length });
const selected = (x, dim, i) => narrowed(x, dim, i, 1).reshaped(x.shape.toSpliced(dim, 1));
const cut = (x, sizes, dim) => sizes.map((size, i) => narrowed(x, dim, total(sizes.slice(0, i)), size));
const evenly = (length, size) => range(Math.ceil(length / size)).map((i) => Math.min(size, length - i * size));

function permuted(x, dims) {
  const order = dims.map((dim) => x.dim(dim));
  return moved(
    x,
    order.map((dim) => x.shape[dim]),
    (index) => range(x.ndim).map((dim) => index[order.indexOf(dim)]),
  );
}

function joined(parts, dim) {
  const axis = parts[0].dim(dim);
  const shape = parts[0].shape.with(axis, total(parts.map((part) => part.shape[axis])));
  return build(shape, (index) => parts.flatMap((part) => part.line(index, axis))[index[axis]], parts[0].dtype);
}

function tiled(x, counts) {
  const rank = Math.max(x.ndim, counts.length);
  const sizes = range(rank).map((dim) => x.shape.at(dim - rank) ?? 1);
  const shape = sizes.map((size, dim) => size * (counts.at(dim - rank) ?? 1));
  return moved(x, shape, (index) => index.map((i, dim) => i % sizes[dim]));
}

function diagonal(x, { offset, dim1, dim2 }) {
  const others = range(x.ndim).filter((dim) => dim !== x.dim(dim1) && dim !== x.dim(dim2));
  const matrices = permuted(x, [...others, dim1, dim2]);
  const [row, column] = [Math.max(-offset, 0), Math.max(offset, 0)];
  const length = Math.max(0, Math.min(x.shape.at(dim1) - row, x.shape.at(dim2) - column));
  const source = (index) => [...index.slice(0, -1), index.at(-1) + row, index.at(-1) + column];
  return moved(matrices, [...matrices.shape.slice(0, -2), length], source);
}

const triangle = (keeps) => ({
  args: withTensor((d) => [{ diagonal: d.integer(-3, 3) }], { rank: 2 }),
  twin: (x, { diagonal }) => build(x.shape, (i) => (keeps(i.at(-1) - i.at(-2), diagonal) ? x.at(i) : 0), x.dtype),
  rejects: [[plain([1, 2])], /expected matrices/],
});

/** `outside(row, i)` is what the mode puts at a position beyond the ends of `row`. */
const padding = (mode, least, outside) => ({
  args: withTensor(
    (d, x) => [
      range(2 * d.integer(1, x.ndim)).map(() => d.integer(least, 2)),
      mode === "constant" ? { value: 9 } : { mode },
    ],
    { rank: 1, maxRank: 3, least: 3 },
  ),
  twin: (x, pads) =>
    range(pads.length / 2).reduce((y, k) => {
      const [before, after] = pads.slice(2 * k);
      const length = y.shape.at(-1 - k) + before + after;
      return alongDim(y, -1 - k, (row) => range(length).map((i) => row[i - before] ?? outside(row, i - before)), {
        length,
      });
    }, x),
  rejects: [[MATRIX, [1, 1, 1], { mode }], /two pads per dim/],
});

export default {
  reshape: {
    args: withTensor((d, x) => [d.pick([count(x.shape)], d.shuffled([...x.shape, 1]))], {}),
    twin: (x, shape) => x.reshaped(shape),
    known: [[[MATRIX, -1, 2], MATRIX.reshaped([3, 2])]],
    rejects: [[MATRIX, [4, -1]], /do not fill/],
  },
  view: {
    args: withTensor((d, x) => [x.shape.toSpliced(d.dim(x), 0, 1)]),
    call: (_, x, shape) => (shape ? x.view(shape) : x.contiguous().t().view(-1)),
    twin: (x, shape) => x.reshaped(shape),
    rejects: [[MATRIX], /use `reshape`/],
  },
  flatten: {
    args: withTensor((d, x) => [d.integer(0, x.ndim - 1)]),
    twin: (x, start) => x.reshaped([...x.shape.slice(0, start), count(x.shape.slice(start))]),
    known: [[[plain(3)], plain([3])]],
    rejects: [[MATRIX, { startDim: 1, endDim: 0 }], /comes after/],
  },
  squeeze: {
    args: withTensor((d, x) => [{ dim: d.pick(undefined, d.dims(x)) }]),
    twin: (x, { dim = range(x.ndim) }) =>
      x.reshaped(x.shape.filter((size, i) => size !== 1 || !dim.some((named) => x.dim(named) === i))),
    rejects: [[MATRIX, 2], BAD_DIM],
  },
  unsqueeze: {
    args: withTensor((d, x) => [d.integer(0, x.ndim)], {}),
    twin: (x, dim) => x.reshaped(x.shape.toSpliced(dim, 0, 1)),
    known: [[[MATRIX, [-1, 0]], MATRIX.reshaped([1, 2, 3, 1])]],
    rejects: [[MATRIX, 3], /dim from -3 to 2/],
  },
  permute: {
    args: withTensor((d, x) => [d.shuffled(range(x.ndim))], {}),
    twin: permuted,
    rejects: [[MATRIX, [0, 0]], /appears twice/],
  },
  transpose: {
    args: withTensor((d, x) => [d.dim(x), d.dim(x)]),
    twin: (x, a, b) => permuted(x, range(x.ndim).with(a, b).with(b, a)),
    rejects: [[MATRIX, 0, 2], BAD_DIM],
  },
  t: {
    args: withTensor(() => [], { maxRank: 2 }),
    twin: (x) => permuted(x, range(x.ndim).reverse()),
    rejects: [[plain([[[1]]])], /at most 2 dims/],
  },
  movedim: {
    args: withTensor((d, x) => [d.dim(x), d.dim(x)]),
    twin: (x, from, to) => permuted(x, range(x.ndim).toSpliced(from, 1).toSpliced(x.dim(to), 0, from)),
    rejects: [[MATRIX, [0, 1], 0], /cannot move/],
  },
  expand: {
    args(d) {
      const shape = d.shape();
      return [d.numbers(d.within(shape)), shape];
    },
    twin: (x, shape) => moved(x, shape, (index) => index),
    rejects: [[MATRIX, [4, 3]], /only a dim of size 1/],
  },
  diagonal: {
    args: withTensor(
      (d, x) => {
        const [dim1, dim2] = d.shuffled(range(x.ndim));
        return [{ offset: d.integer(-2, 2), dim1, dim2: dim2 - x.ndim }];
      },
      { rank: 2 },
    ),
    twin: diagonal,
    rejects: [[MATRIX, { dim1: 1 }], /appears twice/],
  },
  diag: {
    args: withTensor((d) => [d.integer(-2, 2)], { rank: 1, maxRank: 2 }),
    twin(x, offset) {
      if (x.ndim === 2) return diagonal(x, { offset, dim1: 0, dim2: 1 });
      const size = x.shape[0] + Math.abs(offset);
      return build([size, size], ([i, k]) => (k - i === offset ? x.data[Math.min(i, k)] : 0), x.dtype);
    },
    rejects: [[plain(1)], /1 or 2 dims/],
  },
  narrow: {
    args: withTensor((d, x) => {
      const dim = d.dim(x);
      const start = d.integer(0, x.shape.at(dim));
      return [dim, start, d.integer(0, x.shape.at(dim) - start)];
    }),
    twin: narrowed,
    rejects: [[MATRIX, 1, -1, 2], /do not fit/],
  },
  select: {
    args: withTensor((d, x) => [d.dim(x), d.pick(0, -1)], { rank: 1, least: 1 }),
    twin: selected,
    rejects: [[MATRIX, 0, 2], /index 2 is out of range/],
  },
  broadcastShapes: {
    args(d) {
      const shape = d.shape();
      return range(d.integer(0, 3)).map(() => d.within(shape));
    },
    twin: broadcast,
    rejects: [[[2], [3]], /do not broadcast/],
    reads: true,
  },

  cat: {
    args(d) {
      const x = d.float(d.shape({ rank: 1 }));
      const dim = d.dim(x);
      return [[x, ...range(d.integer(0, 3)).map(() => d.numbers(x.shape.with(dim, d.integer(0, 3))))], { dim }];
    },
    twin: (parts, { dim }) => joined(parts, dim),
    known: [[[[plain([]), MATRIX], 1], MATRIX]],
    rejects: [[[MATRIX, plain([[1, 2]])]], /differ in dim 0 only/],
  },
  stack: {
    args(d) {
      const shape = d.shape();
      return [range(d.integer(1, 3)).map(() => d.float(shape)), d.integer(0, shape.length)];
    },
    twin: (parts, dim) =>
      joined(
        parts.map((x) => x.reshaped(x.shape.toSpliced(dim, 0, 1))),
        dim,
      ),
    rejects: [[[MATRIX, plain([[1, 2, 3]])]], /must be equal/],
  },
  split: {
    args: withTensor((d, x) => [d.integer(1, 3), { dim: d.dim(x) }], { rank: 1, least: 1 }),
    twin: (x, size, { dim }) => cut(x, evenly(x.shape.at(dim), size), dim),
    known: [
      [
        [plain([1, 2, 3]), [1, 0, 2]],
        [plain([1]), plain([]), plain([2, 3])],
      ],
    ],
    rejects: [[MATRIX, [1]], /add up to 1/],
  },
  chunk: {
    args: withTensor((d, x) => [d.integer(1, 6), { dim: d.dim(x) }], { rank: 1, least: 1 }),
    twin: (x, chunks, { dim }) => cut(x, evenly(x.shape.at(dim), Math.ceil(x.shape.at(dim) / chunks)), dim),
    rejects: [[MATRIX, 0], /at least 1/],
  },
  unbind: {
    args: withTensor((d, x) => [d.dim(x)]),
    twin: (x, dim) => range(x.shape.at(dim)).map((i) => selected(x, dim, i)),
    rejects: [[plain(1)], /got a scalar/],
  },

  tile: {
    args: withTensor((d) => [range(d.integer(0, 3)).map(() => d.pick(0, 1, 2, 2, 3))], { maxRank: 3 }),
    twin: tiled,
    rejects: [[MATRIX, [2 ** 31 - 1]], /at most 2147483647 elements/],
  },
  repeat: {
    args: withTensor((d, x) => [range(x.ndim + d.pick(0, 1)).map(() => d.pick(1, 2))], { maxRank: 3 }),
    twin: tiled,
    rejects: [[MATRIX, [2]], /each of 2 dims/],
  },
  repeatInterleave: {
    args: withTensor((d, x) => [d.integer(0, 3), { dim: d.dim(x) }]),
    twin: (x, n, { dim }) =>
      alongDim(x, dim, (row) => row.flatMap((v) => Array(n).fill(v)), { length: n * x.shape.at(dim) }),
    rejects: [[MATRIX, -1], /cannot be negative/],
  },
  "repeatInterleave by a tensor": {
    args: withTensor((d, x) => [d.int([count(x.shape)], 0, 3)]),
    twin: (x, counts) =>
      plain(
        x.data.flatMap((value, i) => Array(counts.data[i]).fill(value)),
        x.dtype,
      ),
    rejects: [[MATRIX, [1, 2]], /1 or 6 repeats/],
    reads: true,
  },
  flip: {
    args: withTensor((d, x) => [d.dims(x)]),
    twin: (x, dims) => dims.reduce((y, dim) => alongDim(y, dim, (row) => row.reverse()), x),
    rejects: [[MATRIX, [2]], BAD_DIM],
  },
  roll: {
    args: withTensor((d, x) => [[d.integer(-9, 9), d.integer(-9, 9)], { dims: [d.dim(x), d.dim(x)] }]),
    twin: (x, shifts, { dims }) =>
      dims.reduce(
        (y, dim, k) => alongDim(y, dim, (row) => row.map((_, i) => row[modulo(i - shifts[k], row.length)])),
        x,
      ),
    known: [
      [
        [MATRIX, 1],
        plain([
          [6, 1, 2],
          [3, 4, 5],
        ]),
      ],
    ],
    rejects: [[MATRIX, [1, 1]], /expected 1 shifts/],
  },
  pad: padding("constant", -1, () => 9),
  "pad by reflecting": padding("reflect", -1, (row, i) => row[i < 0 ? -i : 2 * (row.length - 1) - i]),
  "pad by replicating": padding("replicate", -1, (row, i) => row.at(i < 0 ? 0 : -1)),
  "pad by wrapping": padding("circular", 0, (row, i) => row[modulo(i, row.length)]),
  tril: triangle((offset, limit) => offset <= limit),
  triu: triangle((offset, limit) => offset >= limit),
};
