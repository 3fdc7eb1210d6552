// The sweep's races: each kind of primitive, and the ways that data comes in and goes out.

const SQUARE = [512, 512];
const IMAGES = [8, 32, 32, 32];

/** A model that applies `op` to inputs, each given as values or as the shape of uniform ones. */
const race = (mode, op, makeInputs) => (data) => ({
  mode,
  inputs: makeInputs(data).map((input) => (Array.isArray(input) ? data.uniform(input) : input)),
  run: (F, _, ...inputs) => op(F, ...inputs),
});
const on = (op, ...shapes) => race("infer", op, () => shapes);
const gradientOf = (op, makeInputs) =>
  race("gradient", (F, ...inputs) => F.sum(F.square(op(F, ...inputs))), makeInputs);

const convolution = (mode, shape, finish) => (data) => ({
  mode,
  inputs: [data.uniform([2, 32, 16, 16])],
  layers: [data.conv({ from: 32, to: 32, ...shape })],
  run: (F, [layer], x) => finish(F, F.conv(x, layer, shape)),
});
const asItIs = (_, y) => y;
const meanSquare = (F, y) => F.mean(F.square(y));

function nestedRows(data) {
  const { values } = data.uniform(SQUARE);
  return Array.from({ length: SQUARE[0] }, (_, row) => [...values.subarray(row * SQUARE[1], (row + 1) * SQUARE[1])]);
}

/** A model that times `convert(F, source)` with no compiler in between. */
const conversion = (makeSource, convert) => (data) => {
  const source = makeSource(data);
  return { mode: "eager", inputs: [], run: (F) => convert(F, source) };
};

/** @type {Record<string, (data: import("./data.mjs").Data) => import("./models.mjs").Model>} */
export const PRIMITIVES = {
  "add, tiny": on((F, a, b) => F.add(a, b), [4, 4], [4, 4]),
  add: on((F, a, b) => F.add(a, b), SQUARE, SQUARE),
  "add, row broadcast": on((F, a, b) => F.add(a, b), SQUARE, [512]),
  "add, column broadcast": on((F, a, b) => F.add(a, b), SQUARE, [512, 1]),
  "add, transposed": on((F, a, b) => F.add(a, F.transpose(b)), SQUARE, SQUARE),
  exp: on((F, x) => F.exp(x), SQUARE),
  tanh: on((F, x) => F.tanh(x), SQUARE),
  sin: on((F, x) => F.sin(x), SQUARE),
  "sum, all": on((F, x) => F.sum(x), SQUARE),
  "sum, dim 0": on((F, x) => F.sum(x, 0), SQUARE),
  "sum, dim 1": on((F, x) => F.sum(x, 1), SQUARE),
  "max, dim 1": on((F, x) => F.max(x, 1), SQUARE),
  "argmax, dim 1": on((F, x) => F.argmax(x, 1), SQUARE),
  "cumsum, dim 0": on((F, x) => F.cumsum(x, 0), SQUARE),
  "cumsum, dim 1": on((F, x) => F.cumsum(x, 1), SQUARE),
  softmax: on((F, x) => F.softmax(x), SQUARE),
  "layer norm": on((F, x) => F.layerNorm(x), SQUARE),
  matmul: on((F, a, b) => F.matmul(a, b), [257, 251], [251, 263]),
  "matmul, batched": on((F, a, b) => F.matmul(a, b), [64, 32, 32], [64, 32, 32]),
  "matmul, one row": on((F, a, b) => F.matmul(a, b), [1, 1024], [1024, 1024]),
  convolution: convolution("infer", { kernel: 3 }, asItIs),
  "convolution, depthwise": convolution("infer", { kernel: 3, groups: 32 }, asItIs),
  "convolution, input gradient": convolution("gradient", { kernel: 3, fused: false }, meanSquare),
  "convolution, weight gradient": convolution("train", { kernel: 3 }, meanSquare),
  "max pool": on((F, x) => F.maxPool(x, { kernel: 2, stride: 2 }), IMAGES),
  "max pool, gradient": gradientOf(
    (F, x) => F.maxPool(x, { kernel: 2, stride: 2 }),
    () => [IMAGES],
  ),
  "gather rows": race(
    "infer",
    (F, x, rows) => F.gatherRows(x, rows),
    (data) => [SQUARE, data.indices([512], 512)],
  ),
  "scatter-add rows": gradientOf(
    (F, x, rows) => F.gatherRows(x, rows),
    (data) => [SQUARE, data.indices([512], 512)],
  ),
  "sort rows": on((F, x) => F.sortRows(x), SQUARE),
  "transposed copy": on((F, x) => F.transpose(x), SQUARE),
  "cat, dim 1": on((F, a, b) => F.cat([a, b], 1), SQUARE, SQUARE),
  // jax-js cannot compile an inverse.
  inverse: race(
    "eager",
    (F, x) => F.inverse(x),
    (data) => [data.positiveDefinite(128)],
  ),
  cholesky: race(
    "infer",
    (F, x) => F.cholesky(x),
    (data) => [data.positiveDefinite(128)],
  ),
  random: conversion(
    () => [1024, 1024],
    (F, shape) => F.random(shape),
  ),
  "from nested arrays": conversion(nestedRows, (F, rows) => F.fromNested(rows)),
  "from a typed array": conversion(
    (data) => data.uniform(SQUARE),
    (F, values) => F.fromValues(values),
  ),
  "to nested arrays": (data) => ({ ...race("eager", asItIs, () => [SQUARE])(data), nested: true }),
};
