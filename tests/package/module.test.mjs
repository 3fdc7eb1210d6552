// How a module finds, saves, loads and converts its tensors, how layers start, and what they refuse.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as gl from "gradlens";

await gl.init();

const { nn } = gl;
const refuses = (fn, message) => assert.throws(fn, { name: "TensorError", message });
const namesOf = (entries) => entries.map(([name]) => name);
const valuesOf = (module) => Object.values(module.stateDict()).map((tensor) => tensor.toArray());

class Net extends nn.Module {
  blocks = [new nn.Linear(2, 2), [new nn.BatchNorm1d(2, { affine: false })]];
  heads = { left: new nn.Linear(2, 1, { bias: false }) };
  scale = gl.ones([1], { requiresGrad: true });
  offset = gl.zeros([1]);

  forward(x) {
    this.hidden = this.blocks[1][0].forward(this.blocks[0].forward(x));
    return this.heads.left.forward(this.hidden).mul(this.scale).add(this.offset);
  }
}

const STATISTICS = ["running_mean", "running_var", "num_batches_tracked"].map((name) => `blocks.1.0.${name}`);
const LINEAR = ["blocks.0.weight", "blocks.0.bias"];

test("parameters, buffers and children come from fields, arrays and objects, and results do not count", () => {
  const net = new Net();
  net.forward(gl.randn([4, 2]));
  assert.deepEqual(namesOf(net.namedParameters()), ["scale", ...LINEAR, "heads.left.weight"]);
  assert.deepEqual(namesOf(net.namedBuffers()), ["offset", ...STATISTICS]);
  assert.deepEqual(namesOf(net.namedChildren()), ["blocks.0", "blocks.1.0", "heads.left"]);
  assert.deepEqual(Object.keys(net.stateDict()), ["scale", "offset", ...LINEAR, ...STATISTICS, "heads.left.weight"]);
});

test("a frozen parameter stays a parameter, and a buffer stays a buffer", () => {
  const net = new Net();
  net.scale.requiresGrad = false;
  net.fixed = nn.Parameter(gl.ones([1]), { requiresGrad: false });
  new gl.optim.SGD([net.offset]).zeroGrad();
  assert.deepEqual(namesOf(net.namedParameters()).slice(0, 3), ["scale", "fixed", LINEAR[0]]);
  assert.deepEqual(
    net
      .requiresGrad_(false)
      .parameters()
      .map((p) => p.requiresGrad),
    Array(5).fill(false),
  );
});

test("what is shared counts once but is saved under each name, and a field may point back up", () => {
  const [first, second] = [new nn.Linear(2, 2), new nn.Linear(2, 2, { bias: false })];
  second.weight = first.weight;
  const model = new nn.Sequential(first, second, first);
  second.owner = model;
  assert.deepEqual(namesOf(model.namedParameters()), ["0.weight", "0.bias"]);
  assert.deepEqual(Object.keys(model.stateDict()), ["0.weight", "0.bias", "1.weight", "2.weight", "2.bias"]);
  assert.deepEqual(
    model
      .eval()
      .modules()
      .map((module) => module.training),
    [false, false, false],
  );
});

test("a buffer that is not persistent is converted but not saved", () => {
  const module = new nn.Module();
  module.registerBuffer("mask", gl.ones([2]), { persistent: false });
  assert.deepEqual([module.to("float64").mask.dtype, module.stateDict()], ["float64", {}]);
});

test("Sequential takes layers, functions, an array or names", () => {
  const layer = new nn.Linear(1, 1);
  const model = new nn.Sequential({ first: layer, double: (x) => x.mul(2) }).append(new nn.Identity());
  assert.deepEqual([model.length, model.first, model.at(0), new nn.Sequential([layer])[0]], [3, layer, layer, layer]);
  assert.equal(model.forward(gl.zeros([1])).item(), 2 * layer.bias.item());
  refuses(() => new nn.Sequential(nn.ReLU), /layer 0 must be a module, made with `new`/);
});

test("loadStateDict copies values into the same parameters, converting them", () => {
  const [net, other] = [new Net(), new Net().to("float64")];
  const { scale } = net;
  assert.deepEqual(net.loadStateDict(other.stateDict()), { missingKeys: [], unexpectedKeys: [] });
  assert.deepEqual([valuesOf(net), net.scale, scale.dtype], [valuesOf(other), scale, "float32"]);

  net.loadStateDict({ ...net.stateDict(), scale: net.offset, offset: net.scale });
  assert.deepEqual([net.scale.item(), net.offset.item()], [0, 1]);
});

test("loadStateDict lists what does not fit, and changes nothing", () => {
  const net = new Net();
  const before = valuesOf(net);
  const { scale: _, ...state } = { ...new Net().stateDict(), extra: gl.ones([1]) };
  const misshapen = { ...state, offset: gl.ones([2]) };
  const message = "missing keys: scale; unexpected keys: extra; wrong shapes: offset (expected [1], got [2])";
  refuses(() => net.loadStateDict(misshapen), `loadStateDict: ${message}`);
  refuses(() => net.loadStateDict(misshapen, { strict: false }), /^loadStateDict: wrong shapes/);
  assert.deepEqual(valuesOf(net), before);
  assert.deepEqual(net.loadStateDict(state, { strict: false }), { missingKeys: ["scale"], unexpectedKeys: ["extra"] });
});

test("to() converts floats and gradients, and the optimizer follows", () => {
  const net = new Net();
  const optimizer = new gl.optim.Adam(net.parameters(), { lr: 0.5 });
  net.scale.sum().backward();
  net.to("float64");
  optimizer.step();
  assert.deepEqual(
    net.buffers().map(({ dtype }) => dtype),
    ["float64", "float64", "float64", "int32"],
  );
  assert.ok(Math.abs(net.scale.item() - 0.5) < 1e-8);
});

test("batch norm keeps the unbiased variance, and only in training", () => {
  const norm = new nn.BatchNorm1d(1);
  norm.forward(gl.tensor([[1], [3]]));
  norm.eval().forward(gl.tensor([[5], [9]]));
  assert.ok(gl.allclose(gl.cat([norm.runningMean, norm.runningVar]), gl.tensor([0.2, 1.1])));
  assert.equal(norm.numBatchesTracked.item(), 1);
});

test("dropout acts in training only", () => {
  const [x, layer] = [gl.ones([1000]), new nn.Dropout(0.75)];
  assert.deepEqual(new Set(layer.forward(x).toTypedArray()), new Set([0, 4]));
  assert.ok(layer.eval().forward(x).equal(x));
  const sequence = gl.ones([5, 1, 8]);
  for (const module of [
    new nn.GRU(8, 8, { numLayers: 2, dropout: 0.5 }),
    new nn.MultiheadAttention(8, 2, { dropout: 0.5 }),
  ]) {
    const run = () => module.forward(...Array(module instanceof nn.GRU ? 1 : 3).fill(sequence))[0];
    assert.ok(!run().equal(run()));
    module.eval();
    assert.ok(run().equal(run()));
  }
});

test("layers start from PyTorch's distributions", () => {
  gl.manualSeed(0);
  const attention = new nn.MultiheadAttention(24, 2);
  for (const [weight, bound] of [
    [new nn.Linear(25, 400).bias, 1 / 5],
    [new nn.Conv2d(8, 16, 3, { groups: 2 }).weight, 1 / 6],
    [new nn.ConvTranspose2d(8, 16, 2).weight, 1 / 8],
    [new nn.LSTM(9, 16).weight_ih_l0, 1 / 4],
    [attention.in_proj_weight, 1 / 4],
  ]) {
    const reach = [-weight.min().item(), weight.max().item()];
    assert.ok(
      reach.every((end) => end > 0.95 * bound && end < 1.00001 * bound),
      `${reach} against ${bound}`,
    );
  }
  const { weight: table } = new nn.Embedding(100, 100, { paddingIdx: 3 });
  assert.ok(Math.abs(table.std().item() - 1) < 0.05);
  for (const zeros of [table.slice(3), attention.in_proj_bias, attention.out_proj.bias]) assert.ok(!zeros.any().item());
});

test("every parameter around a layer norm gets a gradient", () => {
  const model = new nn.Sequential(new nn.Linear(3, 4), new nn.LayerNorm(4), new nn.Linear(4, 2));
  model
    .forward(gl.randn([5, 3]))
    .square()
    .sum()
    .backward();
  assert.ok(model.parameters().every(({ grad }) => grad.any().item()));
  model.zeroGrad();
  assert.ok(model.parameters().every(({ grad }) => grad === null));
});

test("max pooling sends a tie's gradient to the first element", () => {
  const x = gl.ones([1, 2, 2], { requiresGrad: true });
  gl.maxPool2d(x, 2).sum().backward();
  assert.deepEqual([...x.grad.toTypedArray()], [1, 0, 0, 0]);
});

test("a captured module is a group, named as its parent knows it, with named parameters", () => {
  const model = new nn.Sequential({ encoder: new nn.Sequential(new nn.Linear(2, 2)), mix: new nn.LSTM(2, 2) });
  const { nodes } = gl.capture((x) => model.forward(x)[0].sum(), [gl.ones([3, 2])]);
  assert.deepEqual(nodes.find(({ op }) => op === "linear").scope, ["Sequential", "encoder", "0 Linear"]);
  assert.ok(["weight", "bias", "weight_hh_l0"].every((name) => nodes.some((node) => node.name === name)));
});

test("batches cover every row once, in a new order each time, and keep rows together", () => {
  const [x, labels] = [gl.arange(20).reshape([10, 2]), gl.arange(10)];
  const epoch = (batches) =>
    [...batches].map(([rows, ids]) => (rows.slice([], 0).equal(ids.mul(2)) ? ids.toArray() : []));
  const shuffled = gl.batches([x, labels], 4);
  const [first, second] = [epoch(shuffled), epoch(shuffled)];
  assert.deepEqual([shuffled.length, first.map((ids) => ids.length)], [3, [4, 4, 2]]);
  assert.deepEqual(first.flat().sort(), labels.toArray());
  assert.notDeepEqual(first, second);
  assert.deepEqual(
    epoch(gl.batches([x, labels], 4, { shuffle: false, dropLast: true })).flat(),
    [0, 1, 2, 3, 4, 5, 6, 7],
  );
});

test("mistakes are refused with their cause", () => {
  const x = gl.ones([2, 3, 4]);
  for (const [mistake, message] of [
    [() => new nn.Linear(2), /`outFeatures` must be a positive integer, got undefined/],
    [() => new nn.Linear(2, 3, false), /the options are \{ bias, device, dtype \}/],
    [() => new nn.Linear(2, 3, { bias: 0 }), /`bias` must be true or false/],
    [() => new nn.Linear(1e9, 1e9), /at most \d+ elements/],
    [() => new nn.Conv2d(3, 4, 3, { groups: 2 }), /do not make 2 equal groups/],
    [() => new nn.Conv2d(3, 4, [1, 2, 3]), /`kernelSize` must have 2 sizes/],
    [() => new nn.MaxPool2d(2, { strides: 2 }), /unknown option `strides`/],
    [() => new nn.Embedding(3, 2, { paddingIdx: 3 }), /one of the 3 rows/],
    [() => new nn.BatchNorm2d(3).forward(x), /expected an input with 4 dims, got 3/],
    [() => new nn.LSTM(4, 2).forward(x, [x, x]), /expected a state of shape \[1,3,2\]/],
    [() => new nn.GRU(4, 2).forward(gl.ones([0, 3, 4])), /at least one step/],
    [() => new nn.GRU(4, 2, { numLayers: 1e9 }), /at most \d+ layers/],
    [() => new nn.MultiheadAttention(4, 2).forward(x, x, x, { attnMask: gl.ones([3, 3]) }), /of shape \[2,2\]/],
    [() => new nn.Module().forward(x), /no `forward`/],
    [() => new Net().to("int32"), /cannot hold int32/],
    [() => gl.batches([x, gl.ones([3])], 2), /equally many rows, got 2, 3/],
  ]) {
    refuses(mistake, message);
  }
});

test("huge sizes in the options of an op give a result or an error, never a trap", () => {
  const x = gl.ones([2, 2, 5, 5], { requiresGrad: true });
  const weight = gl.ones([2, 2, 3, 3], { requiresGrad: true });
  const sizes = [1, 2, 2 ** 16, 2 ** 30, 2 ** 31 - 1];
  const calls = [
    (a, b) => gl.conv2d(x, weight, { stride: a, dilation: b }),
    (a, b) => gl.conv2d(x, weight, { padding: "same", dilation: [a, b] }),
    (a, b) => gl.conv2d(x, weight, { stride: a, padding: a, groups: b }),
    (a, b) => gl.conv2d(x, weight, { stride: [a, b], padding: [a, 0], dilation: [a, 1] }),
    (a, b) => gl.convTranspose2d(x, weight, { stride: a, padding: b, dilation: b }),
    (a, b) => gl.maxPool2d(x, a, { stride: b, padding: a >> 1, ceilMode: true }),
    (a, b) => gl.maxPool2d(x, 2, { stride: a, dilation: b, ceilMode: true }),
    (a, b) => gl.avgPool2d(x, a, { stride: b, ceilMode: true }),
    (a) => gl.adaptiveAvgPool2d(x, a),
    (a) => gl.interpolate(x, { scaleFactor: a }),
    (a) => gl.groupNorm(x, a),
  ];
  for (const [call, a, b] of calls.flatMap((call) => sizes.flatMap((a) => sizes.map((b) => [call, a, b])))) {
    try {
      gl.scope(() => call(a, b).sum().backward());
    } catch (error) {
      assert.ok(
        error instanceof gl.TensorError && ["shape", "argument", "memory"].includes(error.kind),
        `${call} of ${a}, ${b}: ${error}`,
      );
    }
  }
});
