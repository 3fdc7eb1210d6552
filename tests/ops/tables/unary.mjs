// Functions of one element, and activations.

import { alongDim, elementwise, plain, range, total } from "../plain.mjs";

const NOT_A_TENSOR = [["three"], /must be a tensor/];
const NOT_FOR_BOOL = [[plain([true], "bool")], /got bool/];
const NOT_FOR_INT = [[plain([1], "int32")], /expected float32 or float64/];

/** A function of floats from `low` to `high`. */
const real = (f, low, high) => ({
  args: (d) => [d.float(d.shape(), low, high)],
  twin: elementwise((x) => f(x)),
  known: [[[plain([1], "int32")], plain([f(1)])]],
  rejects: NOT_A_TENSOR,
});
const keepingIntegers = (f) => ({ args: (d) => [d.numbers()], twin: elementwise(f), rejects: NOT_FOR_BOOL });
const activation = (f, options = () => ({})) => ({
  args: (d) => [d.float(d.shape(), -7, 7), options(d)],
  twin: elementwise(f),
  rejects: NOT_FOR_INT,
});
const bare = (f) => ({ ...activation(f), args: (d) => [d.float(d.shape(), -7, 7)] });
const classifying = (f) => {
  const odd = plain([0, 1.5, NaN, Infinity, -Infinity]);
  const twin = elementwise(f, "bool");
  return { args: (d) => [d.numbers()], twin, known: [[[odd], twin(odd)]], rejects: NOT_A_TENSOR };
};
const normalising = (finish) => ({
  args(d) {
    const x = d.float(d.shape({ rank: 1 }));
    return [x, { dim: d.dim(x) }];
  },
  twin: (x, { dim }) => alongDim(x, dim, (row) => row.map((v) => finish(Math.exp(v) / total(row.map(Math.exp))))),
  rejects: [[plain([1]), { dim: 1 }], /dim from -1 to 0/],
});

const sigmoid = (x) => 1 / (1 + Math.exp(-x));
const clamp = (x, min, max) => Math.min(Math.max(x, min), max);

/** A series with positive terms only, which stays accurate far from 0. */
function erf(x) {
  let term = x;
  const terms = range(200).map((n) => (term *= n === 0 ? 1 : (2 * x * x) / (2 * n + 1)));
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * total(terms);
}

export default {
  neg: keepingIntegers((x) => -x),
  abs: keepingIntegers(Math.abs),
  sign: { ...keepingIntegers(Math.sign), rejects: NOT_A_TENSOR },
  floor: keepingIntegers(Math.floor),
  ceil: keepingIntegers(Math.ceil),
  round: { ...keepingIntegers(Math.round), known: [[[plain([0.5, 1.5, 2.5, -0.5])], plain([0, 2, 2, 0])]] },
  trunc: keepingIntegers(Math.trunc),
  frac: bare((x) => x - Math.trunc(x)),
  square: { ...keepingIntegers((x) => x * x), rejects: NOT_A_TENSOR },
  reciprocal: real((x) => 1 / x, 0.2, 3),
  sqrt: real(Math.sqrt, 0.1, 9),
  rsqrt: real((x) => x ** -0.5, 0.1, 9),
  exp: real(Math.exp),
  expm1: real(Math.expm1),
  log: real(Math.log, 0.1, 9),
  log2: real(Math.log2, 0.1, 9),
  log10: real(Math.log10, 0.1, 9),
  log1p: real(Math.log1p, -0.9, 9),
  erf: real(erf),
  sin: real(Math.sin, -9, 9),
  cos: real(Math.cos, -9, 9),
  tan: real(Math.tan, -1.3, 1.3),
  asin: real(Math.asin, -0.9, 0.9),
  acos: real(Math.acos, -0.9, 0.9),
  atan: real(Math.atan, -9, 9),
  sinh: real(Math.sinh),
  cosh: real(Math.cosh),
  tanh: real(Math.tanh),
  isnan: classifying(Number.isNaN),
  isinf: classifying((x) => Math.abs(x) === Infinity),
  isfinite: classifying(Number.isFinite),
  logicalNot: classifying((x) => x === 0),

  relu: keepingIntegers((x) => Math.max(x, 0)),
  relu6: { ...bare((x) => clamp(x, 0, 6)), rejects: NOT_FOR_BOOL },
  hardtanh: {
    ...activation(
      (x, { minVal = -1 }) => clamp(x, minVal, 1),
      (d) => d.pick({}, { minVal: -3 }),
    ),
    rejects: [[plain([1]), 2, 1], /at most `maxVal`/],
  },
  leakyRelu: activation(
    (x, { negativeSlope = 0.01 }) => (x > 0 ? x : x * negativeSlope),
    (d) => d.pick({}, { negativeSlope: -0.3 }),
  ),
  elu: activation(
    (x, { alpha = 1 }) => (x > 0 ? x : alpha * Math.expm1(x)),
    (d) => d.pick({}, { alpha: 0.4 }),
  ),
  gelu: activation((x) => (x * (1 + erf(x / Math.SQRT2))) / 2),
  "gelu by tanh": activation(
    (x) => (x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)))) / 2,
    () => ({ approximate: "tanh" }),
  ),
  silu: bare((x) => x * sigmoid(x)),
  sigmoid: real(sigmoid, -7, 7),
  logSigmoid: bare((x) => Math.log(sigmoid(x))),
  softplus: activation(
    (x, { beta = 1, threshold = 20 }) => (beta * x > threshold ? x : Math.log1p(Math.exp(beta * x)) / beta),
    (d) => d.pick({}, { beta: -2, threshold: 3 }),
  ),
  softmax: normalising((p) => p),
  logSoftmax: normalising(Math.log),
};
