// Reading and writing by slices and by indices.

import { build, count, indices, Plain, plain, range } from "../plain.mjs";
import { moved, withTensor } from "./shape.mjs";

const MATRIX = plain([
  [1, 2, 3],
  [4, 5, 6],
]);
const FULL = { rank: 1, least: 1 };
const OUT_OF_RANGE = /out of range/;
const ints = (nested) => plain(nested, "int32");

/** Entries of a slice for the first dims of `x`. */
function entries(d, x) {
  const bound = () => d.pick(null, d.integer(-6, 6));
  const entry = (size) =>
    size > 0 && d.uniform() < 0.3 ? d.integer(-size, size - 1) : [bound(), bound(), d.pick(null, 2, -1, -2)];
  return x.shape.slice(0, d.integer(0, x.ndim)).map((size) => (d.roomy ? [1] : entry(size)));
}

/** The positions that one entry takes from a dim. */
function positions(size, entry = []) {
  if (!Array.isArray(entry)) return [range(size).at(entry)];
  const [start, stop, step] = entry;
  const mirror = (bound) => (bound === null || bound === undefined ? undefined : step < 0 ? -1 - bound : bound);
  const all = step < 0 ? range(size).reverse() : range(size);
  return all.slice(mirror(start), mirror(stop)).filter((_, i) => i % Math.abs(step ?? 1) === 0);
}

function sliced(x, ...index) {
  const taken = x.shape.map((size, dim) => positions(size, index[dim]));
  const part = moved(
    x,
    taken.map(({ length }) => length),
    (at) => at.map((i, dim) => taken[dim][i]),
  );
  return part.reshaped(part.shape.filter((_, dim) => typeof index[dim] !== "number"));
}

function taken(x, dim, index) {
  const axis = x.dim(dim);
  const position = (at) => range(x.shape[axis]).at(index.at(at.slice(axis, axis + index.ndim)));
  return moved(x, x.shape.toSpliced(axis, 1, ...index.shape), (at) => at.toSpliced(axis, index.ndim, position(at)));
}

/** A dim of `x`, and an index into it that may cover only a corner of the other dims. */
function gathering(d, x) {
  const dim = d.dim(x);
  const shape = x.shape.map((size) => d.pick(size, d.integer(1, size))).with(dim, d.integer(Number(d.roomy), 5));
  return [dim, d.int(shape, 0, x.shape.at(dim) - 1)];
}

export const setSlice = {
  args: withTensor((d, x) => {
    const index = entries(d, x);
    const shape = d.within(sliced(x, ...index).shape);
    return [x.dtype === "float" ? d.float(shape) : d.int(shape), ...index];
  }, {}),
  twin(x, value, ...index) {
    const places = sliced(new Plain(x.shape, range(x.data.length)), ...index);
    const result = x.reshaped(x.shape);
    for (const at of indices(places.shape)) result.data[places.at(at)] = value.at(at);
    return result;
  },
  known: [
    [
      [MATRIX, 0, [], -1],
      plain([
        [1, 2, 0],
        [4, 5, 0],
      ]),
    ],
  ],
  rejects: [[MATRIX, plain([1, 2]), 0], /does not broadcast to \[3\]/],
};

export default {
  slice: {
    args: withTensor(entries, {}),
    twin: sliced,
    known: [[[MATRIX, 1, [-Infinity, 2 ** 40, 2]], plain([4, 6])]],
    rejects: [[MATRIX, [0, 1, 0]], /step cannot be 0/],
  },
  setSlice,
  gather: {
    args: withTensor(gathering, FULL),
    twin: (x, dim, index) => moved(x, index.shape, (at) => at.with(dim, index.at(at))),
    rejects: [[MATRIX, 1, ints([[3]])], OUT_OF_RANGE],
  },
  scatterAdd: {
    args: withTensor((d, x) => {
      const [dim, index] = gathering(d, x);
      const shape = index.shape.map((size) => size + d.pick(0, 1));
      return [dim, index, x.dtype === "float" ? d.float(shape) : d.int(shape)];
    }, FULL),
    twin(x, dim, index, src) {
      const [places, result] = [new Plain(x.shape, range(x.data.length)), x.reshaped(x.shape)];
      for (const at of indices(index.shape)) result.data[places.at(at.with(dim, index.at(at)))] += src.at(at);
      return result;
    },
    known: [[[plain([0, 0]), 0, [1, 1, 0], 1], plain([1, 2])]],
    rejects: [[MATRIX, 1, ints([[-1]]), plain([[1]])], OUT_OF_RANGE],
  },
  indexSelect: {
    args: withTensor((d, x) => {
      const dim = d.dim(x);
      return [dim, d.int(d.shape({ rank: 1, maxRank: 1 }), 0, x.shape.at(dim) - 1)];
    }, FULL),
    twin: taken,
    rejects: [[MATRIX, 0, [2]], OUT_OF_RANGE],
  },
  take: {
    args: withTensor((d, x) => {
      const dim = d.pick(undefined, d.dim(x));
      const size = dim === undefined ? count(x.shape) : x.shape.at(dim);
      return [d.int(d.shape({ maxRank: 2 }), -size, size - 1), { dim }];
    }, FULL),
    twin: (x, index, { dim }) =>
      dim === undefined ? taken(x.reshaped([x.data.length]), 0, index) : taken(x, dim, index),
    rejects: [[MATRIX, [-7]], OUT_OF_RANGE],
  },
  embedding: {
    args: (d) => [
      d.int(d.shape({ maxRank: 2 }), 0, 3),
      d.float([5, d.integer(1, 6)]),
      { paddingIdx: d.pick(null, -1) },
    ],
    twin: (index, weight) => taken(weight, 0, index),
    rejects: [[plain([0]), MATRIX], /index to be int32/],
  },
  oneHot: {
    args: (d) => [d.int(d.shape({ maxRank: 3 }), 0, 3), { numClasses: d.integer(4, 6) }],
    twin: (x, { numClasses }) => build([...x.shape, numClasses], (at) => x.at(at.slice(0, -1)) === at.at(-1), "int32"),
    rejects: [[ints([3]), 3], OUT_OF_RANGE],
  },
  "oneHot without numClasses": {
    args: (d) => [d.int(d.shape(FULL), 0, 3)],
    known: [
      [
        [ints([2, 0])],
        ints([
          [0, 0, 1],
          [1, 0, 0],
        ]),
      ],
    ],
    rejects: [[ints([-2])], OUT_OF_RANGE],
    reads: true,
  },
  indexExclude: {
    args: withTensor((d, x) => {
      const dim = d.dim(x);
      return [dim, d.int([d.integer(0, 3)], 0, x.shape.at(dim) - 1)];
    }, FULL),
    twin: (x, dim, index) => taken(x, dim, ints(range(x.shape.at(dim)).filter((i) => !index.data.includes(i)))),
    rejects: [[MATRIX, 0, [2]], OUT_OF_RANGE],
    reads: true,
  },
  setdiff1d: {
    args: (d) => [d.int(), d.int(d.shape({ maxRank: 1 }))],
    twin: (a, b) => ints([...new Set(a.data)].filter((value) => !b.data.includes(value)).sort((x, y) => x - y)),
    rejects: [[MATRIX], /`b` must be a tensor/],
    reads: true,
  },
};
