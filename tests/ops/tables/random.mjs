// Random ops, by what holds for every draw. `random.test.mjs` checks their distributions.

import { build, elementwise, plain, range } from "../plain.mjs";

const everywhere = (shape) => build(shape, () => true, "bool");

/** An entry that checks `holds(draws, ...args)` of each draw. `shapeOf(...args)` is the shape of the draws. */
const drawing = (op, { args, shapeOf, holds, rejects }) => ({
  args,
  call: (gl, ...given) => holds(gl[op](...given), ...given),
  twin: (...given) => everywhere(shapeOf(...given)),
  rejects,
});
const inUnitRange = (draws) => draws.ge(0).logicalAnd(draws.lt(1));
const isModest = (draws) => draws.abs().lt(6);
const NOT_FOR_INT = [[plain([1], "int32")], /expected float32 or float64/];
const ofShape = {
  args: (d) => [d.shape()],
  shapeOf: (shape) => shape,
  rejects: [[[2], { dtype: "int32" }], NOT_FOR_INT[1]],
};
const ofTensor = { args: (d) => [d.float()], shapeOf: (x) => x.shape, rejects: NOT_FOR_INT };

export default {
  manualSeed: {
    args: (d) => [d.pick(0, -1, 2 ** 53, d.integer(1, 1e9))],
    call(gl, seed) {
      const [first, again] = range(2).map(() => {
        gl.manualSeed(seed);
        return gl.rand([8]);
      });
      return [first.eq(again), first.ne(gl.rand([8]))];
    },
    twin: () => [everywhere([8]), everywhere([8])],
    rejects: [[0.5], /must be an integer/],
  },
  rand: drawing("rand", { ...ofShape, holds: inUnitRange }),
  randn: drawing("randn", { ...ofShape, holds: isModest }),
  randLike: drawing("randLike", { ...ofTensor, holds: inUnitRange }),
  randnLike: drawing("randnLike", { ...ofTensor, holds: isModest }),
  randint: drawing("randint", {
    args: (d) => [d.integer(-9, 0), d.pick(1, 7, 2 ** 30 + 5), d.shape()],
    shapeOf: (_low, _high, shape) => shape,
    holds: (draws, low, high) => draws.ge(low).logicalAnd(draws.lt(high)),
    rejects: [[3, 3, [1]], /`high` must be above/],
  }),
  randperm: {
    args: (d) => [d.integer(0, 40)],
    call: (gl, n) => gl.randperm(n).sort()[0],
    twin: (n) => plain(range(n), "int32"),
    rejects: [[-1], /not negative/],
  },
  normal: drawing("normal", {
    args: (d) => [d.float(d.shape(), -100, 100), 0.01],
    shapeOf: (mean) => mean.shape,
    holds: (draws, mean, std) => isModest(draws.sub(mean).div(std)),
    rejects: [[0, plain([-1])], /deviation is negative/],
  }),
  bernoulli: {
    args: (d) => [elementwise(Number, "float")(d.bool())],
    twin: (certain) => certain,
    gradient: false,
    rejects: [[plain([1.5])], /probability is out of range/],
  },
  multinomial: drawing("multinomial", {
    args: (d) => [build([3, 9], ([row, i]) => ((row + i) % 3 ? 0 : d.integer(1, 9))), d.integer(1, 3), d.flag()],
    shapeOf: (_, samples) => [3, samples],
    holds: (draws, weights) => weights.gather(-1, draws).gt(0),
    rejects: [[plain([1, 0]), 2], /probability is out of range/],
  }),
  dropout: {
    args: (d) => [d.float(), { p: d.pick(0.5, 0.1, 0.9) }],
    known: [
      [[plain([1, 2]), 1], plain([0, 0])],
      [[plain([1, 2]), 0], plain([1, 2])],
      [[plain([1, 2]), { training: false }], plain([1, 2])],
    ],
    rejects: [[plain([1]), { p: 2 }], /from 0 to 1/],
  },
};
