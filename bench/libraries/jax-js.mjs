// jax-js at its fastest: each whole step under `jit`, Adam included, and batch norm folded beforehand.

import { defaultDevice, grad, init, jit, lax, nn, numpy as np, random, tree, valueAndGrad } from "@jax-js/jax";
import { EPSILON, foldNorm, LEARNING_RATE } from "../in-page/data.mjs";

const BETAS = [0.9, 0.999];

export async function start({ device }) {
  const backend = device === "cpu" ? "wasm" : "webgpu";
  if (!(await init(backend)).includes(backend)) throw new Error(`no ${backend} back end`);
  defaultDevice(backend);
}

export function load({ values, shape, classes }) {
  const array = np.array(values, { shape });
  return classes ? nn.oneHot(array, classes) : array;
}

export const loadLayer = (layer) => foldNorm(layer).map(load);

export const read = (result, nested) => (nested ? result.jsAsync() : result.data());

const reluIf = (relu, x) => (relu ? nn.relu(x) : x);
const around = (size) => [size, size];

export const ops = {
  keep: (x) => x.ref,
  scalar: (value) => value,
  fromNested: (rows) => np.array(rows),
  fromValues: load,
  random: (shape) => random.uniform(random.key(0), shape),
  add: np.add,
  mul: np.multiply,
  neg: np.negative,
  square: np.square,
  exp: np.exp,
  sin: np.sin,
  tanh: np.tanh,
  sigmoid: nn.sigmoid,
  relu: nn.relu,
  softmax: nn.softmax,
  sum: np.sum,
  mean: np.mean,
  max: np.max,
  argmax: np.argmax,
  cumsum: np.cumsum,
  sortRows: np.sort,
  gatherRows: (x, rows) => np.take(x, rows, 0),
  reshape: np.reshape,
  flatten: (x) => np.reshape(x, [x.shape[0], -1]),
  transpose: np.transpose,
  cat: np.concatenate,
  matmul: np.matmul,
  inverse: np.linalg.inv,
  cholesky: np.linalg.cholesky,
  dense: (x, [weight, bias], { relu }) => reluIf(relu, np.add(np.matmul(x, weight), bias)),
  conv(x, [weight, bias], { kernel, stride = 1, groups = 1, relu }) {
    const padding = around(around(kernel >> 1));
    const y = lax.convGeneralDilated(x, weight, around(stride), padding, { featureGroupCount: groups });
    return reluIf(relu, np.add(y, np.reshape(bias, [-1, 1, 1])));
  },
  maxPool(x, { kernel, stride, padding }) {
    // The one padded pool follows a relu, so zeros pad it as well as negative infinity would.
    const padded = padding ? np.pad(x, [...around([0, 0]), ...around(around(padding))]) : x;
    return lax.reduceWindow(padded, np.max, around(kernel), around(stride));
  },
  averageImage: (x) => np.mean(x, [2, 3]),
  layerNorm: (x) => nn.standardize(x, -1, { epsilon: EPSILON }),
  attention: nn.dotProductAttention,
  crossEntropy: (logits, oneHot) => np.negative(np.mean(np.sum(np.multiply(nn.logSoftmax(logits), oneHot), -1))),
};

const eager = (run, layers, inputs) => () => run(...tree.ref([layers, ...inputs]));

export const modes = {
  eager,
  infer: (run, layers, inputs) => eager(jit(run), layers, inputs),
  gradient: (run, layers, inputs) =>
    modes.infer((layers, x, ...rest) => grad((x) => run(layers, x, ...rest))(x), layers, inputs),
  train(run, layers, inputs) {
    const step = jit(([weights, means, squares], [meanScale, squareScale], inputs) => {
      const [loss, gradients] = valueAndGrad(run)(tree.ref(weights), ...inputs);
      const blend = (beta) => (average, latest) => np.add(average.mul(beta), latest.mul(1 - beta));
      means = tree.map(blend(BETAS[0]), means, tree.ref(gradients));
      squares = tree.map(blend(BETAS[1]), squares, tree.map(np.square, gradients));
      const update = (weight, mean, square) =>
        weight.sub(mean.mul(meanScale.ref).div(np.sqrt(square.mul(squareScale.ref)).add(1e-8)));
      weights = tree.map(update, weights, tree.ref(means), tree.ref(squares));
      tree.dispose([meanScale, squareScale]);
      return [loss, [weights, means, squares]];
    });
    const zeros = () => tree.map((weight) => np.zeros(weight.shape), layers);
    let state = [layers, zeros(), zeros()];
    let steps = 0;
    return () => {
      steps++;
      const scales = [LEARNING_RATE / (1 - BETAS[0] ** steps), 1 / (1 - BETAS[1] ** steps)].map((x) => np.array(x));
      const [loss, next] = step(state, scales, tree.ref(inputs));
      state = next;
      return loss;
    };
  },
};
