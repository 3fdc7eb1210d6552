// Functions of several operands that broadcast.

import { elementwise, plain, total } from "../plain.mjs";

const CLASH = [[plain([1, 2]), plain([1, 2, 3])], /do not broadcast/];

/** Operands that broadcast, one from each of `makers`. */
export function broadcasting(d, ...makers) {
  const shape = d.shape();
  return makers.map((make) => make(d.within(shape)));
}

/** Two floats or two integers. */
function pair(d) {
  const make = d.roomy || d.flag() ? (shape) => d.float(shape) : (shape) => d.int(shape);
  return broadcasting(d, make, make);
}

const floats = (d, length) => broadcasting(d, ...Array(length).fill((shape) => d.float(shape)));

/** A dividend, and a divisor of either sign that is well away from 0. */
function division(d) {
  const [a, b] = pair(d);
  b.data = b.data.map((value) => Math.fround(value + (value < 0 ? -1 : 1)));
  return [a, b];
}

const binary = (f, dtype) => ({ args: pair, twin: elementwise(f, dtype), rejects: CLASH });
const scaled = (f) => ({ ...binary(f), args: (d) => [...pair(d), { alpha: d.pick(1, -3) }] });
const rounded = (roundingMode, known) => ({
  args: (d) => [...division(d), { roundingMode }],
  twin: elementwise((a, b) => Math[roundingMode](a / b)),
  known,
  rejects: [[plain([1], "int32"), plain([0], "int32"), { roundingMode }], /divided by zero/],
});
const logical = (f) => ({
  ...binary(f, "bool"),
  args: (d) =>
    broadcasting(
      d,
      (shape) => d.bool(shape),
      (shape) => d.int(shape, -1, 1),
    ),
});

export default {
  add: {
    ...scaled((a, b, { alpha }) => a + alpha * b),
    known: [
      [[plain([1], "int32"), 2], plain([3], "int32")],
      [[plain([1], "int32"), 2.5], plain([3.5])],
      [[plain([1], "int32"), plain(0.5)], plain([1.5])],
      [[plain([true, false], "bool"), plain([true, false], "bool")], plain([true, false], "bool")],
    ],
  },
  sub: { ...scaled((a, b, { alpha }) => a - alpha * b), known: [[[1, plain([0.25])], plain([0.75])]] },
  mul: binary((a, b) => a * b),
  div: {
    ...binary((a, b) => a / b),
    args: (d) =>
      broadcasting(
        d,
        (shape) => d.numbers(shape),
        (shape) => d.float(shape, 0.5, 3),
      ),
    twin: elementwise((a, b) => a / b, "float"),
  },
  "div towards zero": rounded("trunc"),
  "div downwards": rounded("floor", [[[plain([1]), 0.1, { roundingMode: "floor" }], plain([9])]]),
  remainder: { ...binary((a, b) => a - b * Math.floor(a / b)), args: division },
  pow: {
    ...binary((a, b) => a ** b),
    args: (d) =>
      broadcasting(
        d,
        (shape) => d.float(shape, 0.3, 3),
        (shape) => d.float(shape),
      ),
    known: [[[plain([2, -3], "int32"), 3], plain([8, -27], "int32")]],
  },
  "pow by a number": {
    args: (d) => [d.float(d.shape(), 0.3, 3), d.pick(0, 1, 2, 3, -1, 0.5, -0.5, 1.7)],
    twin: elementwise((a, b) => a ** b),
    rejects: [[plain([2], "int32"), -1], /negative power/],
  },
  atan2: { ...binary(Math.atan2), args: (d) => floats(d, 2) },
  maximum: binary(Math.max),
  minimum: binary(Math.min),
  lerp: {
    args: (d) => floats(d, 3),
    twin: elementwise((a, b, weight) => a + weight * (b - a)),
    rejects: [[...CLASH[0], 0.5], CLASH[1]],
  },
  addN: {
    args: (d) => [floats(d, d.integer(1, 4))],
    twin: (terms) => elementwise((...values) => total(values))(...terms),
    rejects: [[[]], /at least one/],
  },

  eq: binary((a, b) => a === b, "bool"),
  ne: binary((a, b) => a !== b, "bool"),
  lt: binary((a, b) => a < b, "bool"),
  le: binary((a, b) => a <= b, "bool"),
  gt: binary((a, b) => a > b, "bool"),
  ge: binary((a, b) => a >= b, "bool"),
  logicalAnd: logical((a, b) => a !== 0 && b !== 0),
  logicalOr: logical((a, b) => a !== 0 || b !== 0),
  equal: {
    args(d) {
      const x = d.numbers();
      return [x, d.pick(x, x.reshaped([1, ...x.shape]), d.float(x.shape))];
    },
    twin: (a, b) => a.ndim === b.ndim && a.data.every((value, i) => value === b.data[i]),
    known: [[[plain([NaN]), plain([NaN])], false]],
    rejects: [[plain([1]), "one"], /must be a tensor/],
    reads: true,
  },
  allclose: {
    args: (d) => [...pair(d), { atol: 2.5, rtol: 0.3 }],
    twin: (a, b) => elementwise((a, b) => Math.abs(a - b) <= 2.5 + 0.3 * Math.abs(b))(a, b).data.every(Boolean),
    known: [
      [[plain([Infinity, NaN]), plain([Infinity, NaN]), { equalNan: true }], true],
      [[plain([NaN]), plain([NaN])], false],
      [[plain([1]), plain([Infinity])], false],
    ],
    rejects: CLASH,
    reads: true,
  },

  where: {
    args: (d) =>
      broadcasting(
        d,
        (shape) => d.bool(shape),
        (shape) => d.float(shape),
        (shape) => d.numbers(shape),
      ),
    twin: elementwise((condition, a, b) => (condition ? a : b), "float"),
    rejects: [[plain([1]), 1, 2], /condition to be bool/],
  },
  maskedFill: {
    args: (d) => [
      ...broadcasting(
        d,
        (shape) => d.numbers(shape),
        (shape) => d.bool(shape),
      ),
      7,
    ],
    twin: elementwise((x, mask, value) => (mask ? value : x)),
    rejects: [[plain([1], "int32"), plain([true], "bool"), -Infinity], /does not fit in int32/],
  },
  clamp: {
    args: (d) => [d.numbers(), d.pick({ min: -1 }, { max: 1 }, { min: -1, max: 1 }, { min: 1, max: 0 })],
    twin: elementwise((x, { min = -Infinity, max = Infinity }) => Math.min(Math.max(x, min), max)),
    known: [[[plain([0, 5], "int32"), 0.5, 2], plain([0.5, 2])]],
    rejects: [[plain([1])], /`min`, `max` or both/],
  },
  "clamp by tensors": {
    args: (d) => floats(d, 3),
    twin: elementwise((x, min, max) => Math.min(Math.max(x, min), max)),
    rejects: CLASH,
  },
};
