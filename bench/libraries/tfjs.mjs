// TensorFlow.js at its fastest: fused ops, images with their channels last, and batch norm folded beforehand.

import * as tf from "@tensorflow/tfjs";
import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
import "@tensorflow/tfjs-backend-webgpu";
import { EPSILON, foldNorm, LEARNING_RATE } from "../in-page/data.mjs";

export async function start({ device }) {
  tf.enableProdMode();
  setWasmPaths("/bench/node_modules/@tensorflow/tfjs-backend-wasm/dist/");
  const backend = device === "cpu" ? "wasm" : "webgpu";
  if (!(await tf.setBackend(backend))) throw new Error(`no ${backend} back end`);
}

const fromValues = ({ values, shape }) => tf.tensor(values, shape);

export function load(input) {
  const tensor = fromValues(input);
  if (input.classes) return tf.oneHot(tensor, input.classes);
  return tensor.rank === 4 ? tf.transpose(tensor, [0, 2, 3, 1]) : tensor;
}

export function loadLayer(layer, trained) {
  const [weight, bias] = foldNorm(layer).map(fromValues);
  const filter = weight.rank === 4 ? tf.transpose(weight, layer.groups > 1 ? [2, 3, 0, 1] : [2, 3, 1, 0]) : weight;
  return [filter, bias].map((tensor) => (trained ? tf.variable(tensor) : tensor));
}

export async function read(result, nested) {
  const values = await (nested ? result.array() : result.data());
  result.dispose();
  return values;
}

const activation = (relu) => (relu ? "relu" : "linear");

export const ops = {
  keep: (x) => x,
  scalar: (value) => tf.scalar(value),
  fromNested: (rows) => tf.tensor(rows),
  fromValues,
  random: (shape) => tf.randomUniform(shape),
  add: tf.add,
  mul: tf.mul,
  neg: tf.neg,
  square: tf.square,
  exp: tf.exp,
  sin: tf.sin,
  tanh: tf.tanh,
  sigmoid: tf.sigmoid,
  relu: tf.relu,
  softmax: tf.softmax,
  sum: tf.sum,
  mean: tf.mean,
  max: tf.max,
  argmax: tf.argMax,
  cumsum: tf.cumsum,
  sortRows: (x) => tf.topk(x, x.shape.at(-1)).values,
  gatherRows: tf.gather,
  reshape: tf.reshape,
  flatten: (x) => tf.reshape(tf.transpose(x, [0, 3, 1, 2]), [x.shape[0], -1]),
  transpose: tf.transpose,
  cat: tf.concat,
  matmul: tf.matMul,
  dense: (a, [b, bias], { relu }) => tf.fused.matMul({ a, b, bias, activation: activation(relu) }),
  conv(x, [filter, bias], { kernel, stride = 1, groups = 1, relu, fused = true }) {
    const pad = stride === 1 ? "same" : kernel >> 1;
    // The fused op always computes its weight's gradient too, for which the wasm back end has no kernel.
    if (!fused) return tf.add(tf.conv2d(x, filter, stride, pad), bias);
    const conv = groups > 1 ? tf.fused.depthwiseConv2d : tf.fused.conv2d;
    return conv({ x, filter, bias, strides: stride, pad, activation: activation(relu) });
  },
  maxPool: (x, { kernel, stride, padding }) => tf.maxPool(x, kernel, stride, padding ?? "valid"),
  averageImage: (x) => tf.mean(x, [1, 2]),
  layerNorm(x) {
    const deviation = tf.sub(x, tf.mean(x, -1, true));
    return tf.mul(deviation, tf.rsqrt(tf.add(tf.mean(tf.square(deviation), -1, true), EPSILON)));
  },
  attention(...heads) {
    const swap = (h) => tf.transpose(h, [0, 2, 1, 3]);
    const [query, key, value] = heads.map(swap);
    const scores = tf.mul(tf.matMul(query, key, false, true), query.shape[3] ** -0.5);
    return swap(tf.matMul(tf.softmax(scores), value));
  },
  crossEntropy: (logits, oneHot) => tf.losses.softmaxCrossEntropy(oneHot, logits),
};

/** `read` frees the result, so one that is itself an input is cloned, which copies nothing. */
const eager = (run, layers, inputs) => () =>
  tf.tidy(() => {
    const result = run(layers, ...inputs);
    return inputs.includes(result) ? tf.clone(result) : result;
  });

export const modes = {
  eager,
  infer: eager,
  gradient: (run, layers, inputs) =>
    eager((_, x, ...rest) => tf.grad((x) => run(layers, x, ...rest))(x), layers, inputs),
  train(run, layers, inputs) {
    const adam = tf.train.adam(LEARNING_RATE, 0.9, 0.999, 1e-8);
    return eager((...args) => adam.minimize(() => run(...args), true, layers.flat()), layers, inputs);
  },
};
