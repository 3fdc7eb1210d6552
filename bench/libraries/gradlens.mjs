// gradlens as a user would write it: nothing is freed, and nothing is folded or fused by hand.

import * as gl from "/pkg/dist/index.js";
import { EPSILON, LEARNING_RATE } from "../in-page/data.mjs";

let compile;

export async function start({ device, eager }) {
  await gl.init({ device });
  compile = eager ? (fn) => fn : gl.compile;
}

export const load = ({ values, shape }, requiresGrad = false) => gl.tensor(values, { shape, requiresGrad });

export function loadLayer({ weight, bias, norm }, trained) {
  const statistics = norm ? [norm.mean, norm.variance, norm.scale, norm.shift] : [];
  return [weight, bias, ...statistics].map((values) => values && load(values, trained));
}

export async function read(result, nested) {
  const onCpu = await result.cpu();
  return nested ? onCpu.toArray() : onCpu.toTypedArray();
}

const reluIf = (relu, x) => (relu ? x.relu() : x);

export const ops = {
  keep: (x) => x,
  scalar: (value) => value,
  fromNested: (rows) => gl.tensor(rows),
  fromValues: load,
  random: (shape) => gl.rand(shape),
  add: (a, b) => a.add(b),
  mul: (a, b) => a.mul(b),
  neg: (x) => x.neg(),
  square: (x) => x.square(),
  exp: (x) => x.exp(),
  sin: (x) => x.sin(),
  tanh: (x) => x.tanh(),
  sigmoid: (x) => x.sigmoid(),
  relu: (x) => x.relu(),
  softmax: (x) => x.softmax(),
  sum: (x, dim) => x.sum({ dim }),
  mean: (x) => x.mean(),
  max: (x, dim) => x.max(dim),
  argmax: (x, dim) => x.argmax(dim),
  cumsum: (x, dim) => x.cumsum(dim),
  sortRows: (x) => x.sort()[0],
  gatherRows: (x, rows) => x.indexSelect(0, rows),
  reshape: (x, shape) => x.reshape(shape),
  flatten: (x) => x.flatten({ startDim: 1 }),
  transpose: (x) => x.t(),
  cat: (tensors, dim) => gl.cat(tensors, { dim }),
  matmul: (a, b) => a.matmul(b),
  inverse: (x) => gl.inv(x),
  cholesky: (x) => gl.cholesky(x),
  dense: (x, [weight, bias], { relu }) => reluIf(relu, x.matmul(weight).add(bias)),
  conv(x, [weight, bias, mean, variance, scale, shift], { kernel, stride = 1, groups = 1, relu }) {
    const y = gl.conv2d(x, weight, { bias, stride, padding: kernel >> 1, groups });
    return reluIf(relu, mean ? gl.batchNorm(y, mean, variance, { weight: scale, bias: shift, eps: EPSILON }) : y);
  },
  maxPool: (x, { kernel, stride, padding = 0 }) => gl.maxPool2d(x, kernel, { stride, padding }),
  averageImage: (x) => x.mean([2, 3]),
  layerNorm: (x) => gl.layerNorm(x, x.shape.slice(-1), { eps: EPSILON }),
  attention: (...heads) => gl.scaledDotProductAttention(...heads.map((h) => h.transpose(1, 2))).transpose(1, 2),
  crossEntropy: (logits, labels) => gl.crossEntropy(logits, labels),
};

function infer(run, layers, inputs) {
  const compiled = compile((...inputs) => run(layers, ...inputs));
  return () => compiled(...inputs);
}

export const modes = {
  eager: (run, layers, inputs) => () => run(layers, ...inputs),
  infer,
  gradient: (run, layers, inputs) =>
    infer((_, x, ...rest) => gl.grad([run(layers, x, ...rest)], [x])[0], layers, inputs),
  train(run, layers, inputs) {
    const optimizer = new gl.optim.Adam(layers.flat(), { lr: LEARNING_RATE });
    const step = (...args) => {
      optimizer.zeroGrad();
      const loss = run(...args);
      loss.backward();
      optimizer.step();
      return loss.detach();
    };
    return infer(step, layers, inputs);
  },
};
