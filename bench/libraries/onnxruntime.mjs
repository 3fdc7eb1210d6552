// ONNX Runtime Web, on a graph that the ops below write and its optimiser then folds and fuses. It cannot train.

import { EPSILON } from "../in-page/data.mjs";
import schema from "../node_modules/onnxruntime-web/lib/onnxjs/ort-schema/protobuf/onnx.js";

const { ModelProto, AttributeProto, TensorProto } = schema.onnx;
const { AttributeType } = AttributeProto;
const DIST = "/bench/node_modules/onnxruntime-web/dist/";

let ort;
let provider;

export async function start({ device }) {
  provider = device === "cpu" ? "wasm" : "webgpu";
  ort = await import(`${DIST}ort.${provider}.min.mjs`);
  ort.env.wasm.wasmPaths = DIST;
  ort.env.wasm.numThreads = crossOriginIsolated ? navigator.hardwareConcurrency : 1;
}

/** The graph being written. Its values are `{ name }`, and those that hold data have `shape` and `values` too. */
let graph = { node: [], initializer: [] };
let names = 0;

export const load = (input) => ({ ...input, name: `value${names++}` });

export const loadLayer = ({ weight, bias, norm }) =>
  [weight, bias, ...(norm ? [norm.scale, norm.shift, norm.mean, norm.variance] : [])].map(
    (values) => values && constant(values),
  );

export const read = async (running) => Object.values(await running)[0].data;

function typeOf(values) {
  if (values instanceof Float32Array) return TensorProto.DataType.FLOAT;
  return values instanceof Int32Array ? TensorProto.DataType.INT32 : TensorProto.DataType.INT64;
}

function constant(input) {
  const value = load(input);
  const { name, shape, values } = value;
  graph.initializer.push({ name, dims: shape, dataType: typeOf(values), rawData: new Uint8Array(values.buffer) });
  return value;
}

const integers = (values, shape = [values.length]) => constant({ shape, values: BigInt64Array.from(values, BigInt) });

function attribute([name, value]) {
  if (Array.isArray(value)) return { name, ints: value, type: AttributeType.INTS };
  return Number.isInteger(value)
    ? { name, i: value, type: AttributeType.INT }
    : { name, f: value, type: AttributeType.FLOAT };
}

function node(opType, inputs, attributes = {}, outputCount = 1) {
  const outputs = Array.from({ length: outputCount }, () => load({}));
  const namesOf = (values) => values.filter(Boolean).map(({ name }) => name);
  graph.node.push({
    opType,
    input: namesOf(inputs),
    output: namesOf(outputs),
    attribute: Object.entries(attributes).map(attribute),
  });
  return outputs[0];
}

const plain =
  (opType) =>
  (...inputs) =>
    node(opType, inputs);
const reluIf = (relu, x) => (relu ? node("Relu", [x]) : x);
const windowOf = (kernel, stride, padding) => ({
  kernel_shape: [kernel, kernel],
  strides: [stride, stride],
  pads: Array(4).fill(padding),
});

export const ops = {
  keep: (x) => x,
  add: plain("Add"),
  exp: plain("Exp"),
  sin: plain("Sin"),
  tanh: plain("Tanh"),
  relu: plain("Relu"),
  softmax: plain("Softmax"),
  sum: (x, dim) => node("ReduceSum", [x, dim !== undefined && integers([dim])]),
  max: (x, dim) => node("ReduceMax", [x], { axes: [dim] }),
  argmax: (x, axis) => node("ArgMax", [x], { axis }),
  cumsum: (x, dim) => node("CumSum", [x, integers([dim], [])]),
  sortRows: (x) => node("TopK", [x, integers(x.shape.slice(-1))], {}, 2),
  gatherRows: plain("Gather"),
  transpose: plain("Transpose"),
  cat: (tensors, axis) => node("Concat", tensors, { axis }),
  matmul: plain("MatMul"),
  dense: (x, layer, { relu }) => reluIf(relu, node("Gemm", [x, ...layer])),
  conv(x, [weight, bias, ...norm], { kernel, stride = 1, groups = 1, relu }) {
    const y = node("Conv", [x, weight, bias], { ...windowOf(kernel, stride, kernel >> 1), group: groups });
    return reluIf(relu, norm.length > 0 ? node("BatchNormalization", [y, ...norm], { epsilon: EPSILON }) : y);
  },
  maxPool: (x, { kernel, stride, padding = 0 }) => node("MaxPool", [x], windowOf(kernel, stride, padding)),
  averageImage: (x) => node("Flatten", [node("GlobalAveragePool", [x])]),
  layerNorm({ name, shape }) {
    const ones = constant({ shape: shape.slice(-1), values: new Float32Array(shape.at(-1)).fill(1) });
    return node("LayerNormalization", [{ name }, ones], { epsilon: EPSILON });
  },
};

export const modes = {
  async infer(run, layers, inputs) {
    const written = graph;
    try {
      written.output = [{ name: run(layers, ...inputs).name }];
    } finally {
      graph = { node: [], initializer: [] };
    }
    written.input = inputs.map(({ name, shape, values }) => ({
      name,
      type: { tensorType: { elemType: typeOf(values), shape: { dim: shape.map((dimValue) => ({ dimValue })) } } },
    }));
    const model = ModelProto.encode({ irVersion: 8, opsetImport: [{ version: 17 }], graph: written }).finish();
    const session = await ort.InferenceSession.create(model, { executionProviders: [provider] });
    const feeds = Object.fromEntries(inputs.map(({ name, shape, values }) => [name, new ort.Tensor(values, shape)]));
    return () => session.run(feeds);
  },
};
