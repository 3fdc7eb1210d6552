// What `capture` records: nodes, names, groups, gradients and their contributions, and the plain forms of a graph.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as gl from "gradlens";
import { chainRule, gradientAt, parseSnapshot, valueAt } from "gradlens/viewer";

await gl.init();

const param = (values, name) => gl.tensor(values, { requiresGrad: true, name });
const opsOf = (graph) => graph.nodes.filter((node) => node.kind === "op" && node.partOf === undefined).map((n) => n.op);
const named = (graph, name) => graph.nodes.find((node) => node.name === name);

function neuron(x, w) {
  const z = gl.label(w.mul(x).add(6.88), "z");
  const y = gl.label(z.tanh(), "y");
  return gl.label(y.sub(1).pow(2), "L");
}

test("a function that returns a loss gets gradients, and no `grad` changes", () => {
  const [x, w] = [param(2, "x"), param(-3, "w")];
  const graph = gl.capture(neuron, [x, w]);
  assert.deepEqual(opsOf(graph), ["mul", "add", "tanh", "sub", "pow"]);
  assert.deepEqual(
    [...graph.inputs, ...graph.outputs].map((node) => node.name),
    ["x", "w", "L"],
  );
  assert.deepEqual([x.grad, w.grad], [null, null]);
  neuron(x, w).backward();
  assert.deepEqual(
    graph.inputs.map((node) => node.grad.item()),
    [x.grad.item(), w.grad.item()],
  );
  assert.equal(graph.nodeOf(w), graph.inputs[1]);
});

test("a function that calls `backward` has its usual effect, and one pass is recorded", () => {
  const x = param([1, 2, 3], "x");
  const graph = gl.capture(() => {
    const loss = x.square().sum();
    loss.backward();
    return loss;
  });
  assert.deepEqual(x.grad.toArray(), [2, 4, 6]);
  assert.deepEqual(
    named(graph, "x").contributions.map((each) => each.value.toArray()),
    [[2, 4, 6]],
  );
});

test("a rule is written out with its numbers", () => {
  const snapshot = gl.capture(neuron, [param(2, "x"), param(-3, "w")]).toJSON();
  const z = named(snapshot, "z");
  assert.deepEqual(chainRule(snapshot, z.id, z.contributions[0]), {
    target: "∂L/∂z",
    symbols: "∂L/∂y · (1 − y²)",
    numbers: "−0.587 · (1 − 0.706²)",
    result: "−0.294",
  });
});

test("contributions to a value used twice arrive one by one and add up", () => {
  const snapshot = gl.capture((x) => x.mul(3).add(x.mul(x)), [param(5, "x")]).toJSON();
  const [x] = snapshot.nodes;
  assert.deepEqual(
    x.contributions.map((each) => each.value.values[0]),
    [5, 5, 3],
  );
  assert.deepEqual(
    x.contributions.map((each) => gradientAt(x, each.step).values[0]),
    [5, 10, 13],
  );
  assert.equal(gradientAt(x, x.contributions[0].step - 1), "pending");
  assert.equal(valueAt(snapshot.nodes.at(-1), 0), "pending");
});

test("no gradient differs from a gradient of zero", () => {
  const graph = gl.capture((x, k) => x.relu().mul(k).add(x.detach()), [param(-1, "x"), gl.tensor(2)]);
  const [x, k] = graph.toJSON().nodes;
  assert.equal(x.grad.zeros, 1);
  assert.equal(gradientAt(k, null), "none");
  assert.deepEqual(opsOf(graph), ["relu", "mul", "detach", "add"]);
});

test("an op is one node, with its formula as parts", () => {
  const graph = gl.capture((x) => x.mean(), [param([1, 3], "x")]);
  const [mean] = graph.outputs;
  assert.deepEqual(mean.inputs, [0]);
  const parts = graph.nodes.filter((node) => node.partOf === mean.id && node.kind === "op");
  assert.deepEqual(
    parts.map((node) => [node.op, node.value.item(), node.grad.item()]),
    [
      ["sum", 4, 0.5],
      ["div", 2, 1],
    ],
  );
  assert.equal(graph.inputs[0].contributions[0].from, mean.id);
  assert.equal(gl.capture((x) => x.mean(), [param([1, 3])], { parts: false }).nodes.length, 2);
});

test("a custom op is one node under its own name", () => {
  const cube = gl.defineOp({
    name: "cube",
    forward: (x) => x.mul(x).mul(x),
    backward: (g, [x]) => g.mul(x.mul(x)).mul(3),
  });
  const graph = gl.capture(cube, [param(2)]);
  assert.deepEqual(opsOf(graph), ["cube"]);
  assert.equal(graph.inputs[0].grad.item(), 12);
  assert.equal(graph.run([3]).inputs[0].grad.item(), 27);
});

test("a hook's result is the gradient", () => {
  const x = param(1);
  x.registerHook((gradient) => gradient.mul(10));
  assert.equal(gl.capture((x) => x.mul(2), [x]).inputs[0].grad.item(), 20);
});

test("the ops that initialise a parameter are left out", () => {
  const graph = gl.capture(() => {
    const w = gl.label(gl.full([2], 3).mul(0.5), "w");
    w.requiresGrad = true;
    return w.sum();
  });
  assert.deepEqual(
    graph.nodes.map((node) => [node.kind, node.name]),
    [
      ["parameter", "w"],
      ["op", undefined],
    ],
  );
});

test("groups give nodes their scope, and a shared leaf sits outside its users' groups", () => {
  const w = param(2);
  let line = 0;
  const layer = (x) => {
    const leave = gl.enterGroup("layer");
    line++;
    const y = x.mul(gl.label(w, "w"));
    leave();
    return y;
  };
  const model = (x) => {
    const leave = gl.enterGroup("model");
    gl.enterGroup("empty")();
    const y = layer(layer(x));
    leave();
    return y;
  };
  const graph = gl.capture(model, [gl.tensor(1)], { source: () => ({ line }) });
  assert.deepEqual(
    graph.nodes.map((node) => [node.scope.join("/"), node.source?.line]),
    [
      ["", undefined],
      ["model", undefined],
      ["model/layer", 1],
      ["model/layer", 2],
    ],
  );
  assert.equal(graph.toJSON().groups.length, 3);
});

test("the gradient's own graph shows when it is differentiated, or on request", () => {
  const slope = (x) => gl.grad(x.pow(3), x, { createGraph: true })[0];
  const second = gl.capture(slope, [param(2)]);
  assert.ok(second.nodes.some((node) => node.pass === "backward"));
  assert.equal(second.inputs[0].grad.item(), 12);
  assert.equal(second.run([5]).inputs[0].grad.item(), 30);

  const loss = (x) => gl.label(x.expm1(), "L");
  assert.deepEqual(opsOf(gl.capture(loss, [param(0, "x")])), ["expm1"]);
  const shown = gl.capture(loss, [param(0, "x")], { gradientGraph: true });
  assert.deepEqual(opsOf(shown), ["expm1", "add", "mul"]);
  assert.equal(named(shown, "∂L/∂x").value.item(), 1);
});

test("a recording keeps the graph up to an op that threw", async () => {
  const recording = gl.startCapture();
  const hidden = gl.label(gl.zeros([2, 3]).exp(), "hidden");
  await null;
  assert.throws(() => hidden.matmul(hidden), gl.TensorError);
  const graph = recording.stop();
  assert.deepEqual(opsOf(graph), ["exp", "matmul"]);
  assert.equal(graph.problem.message, "matmul failed on hidden [2, 3] and hidden [2, 3].");
  assert.equal(gl.isCapturing(), false);
  parseSnapshot(graph.toJSON());
});

test("a capture that throws or passes its limit leaves nothing behind", () => {
  const endless = (x) => {
    for (;;) x = x.add(1);
  };
  assert.throws(() => gl.capture(endless, [param(0)], { maxOps: 50 }), /limit of 50 ops/);
  assert.throws(() => gl.capture(() => gl.capture(() => JSON.parse("{"))), SyntaxError);
  assert.throws(() => gl.capture(async () => {}), /startCapture/);
  assert.throws(() => gl.capture(neuron, param(1)), /as an array/);
  assert.throws(() => gl.capture(neuron, [], { maxNodes: 1 }), /unknown option/);
  assert.equal(gl.isCapturing(), false);
});

test("a graph outlives a `scope` inside the capture", () => {
  const graph = gl.capture((x) => gl.scope(() => x.exp().log().mul(2)), [param(0)]);
  assert.deepEqual(
    graph.nodes.filter((node) => node.kind === "op").map((node) => node.value.item()),
    [1, 0, 0],
  );
  assert.equal(graph.inputs[0].grad.item(), 2);
});

test("a snapshot survives JSON with its NaN, and keeps a corner of a large tensor", async () => {
  const wide = gl.tensor(
    Float32Array.from({ length: 4000 }, (_, i) => i - 1),
    { shape: [40, 100] },
  );
  const graph = gl.capture((x) => x.log(), [wide]);
  const snapshot = graph.toJSON();
  assert.deepEqual(JSON.parse(JSON.stringify(graph)), snapshot);
  const [input, log] = parseSnapshot(snapshot).nodes.map((node) => node.value);
  assert.deepEqual(
    [input.corner, input.values[16], input.min, input.max, input.mean],
    [[16, 16], 99, -1, 3998, 1998.5],
  );
  assert.deepEqual([log.values.slice(0, 3), log.nans, log.infinities, log.zeros], [["NaN", "-Infinity", 0], 1, 1, 1]);
  assert.deepEqual((await graph.snapshot({ maxValues: 4000 })).nodes[0].value.corner, [40, 100]);
  assert.equal((await gl.summarize(gl.tensor([3e-30, -3e-30]))).rms, Math.fround(3e-30));
});

test("names stay text in DOT", () => {
  const dot = gl.capture((x) => x.exp(), [param(0, 'a"];\n\\N &lt;')]).toDot();
  assert.ok(dot.includes(String.raw`n0 [label="a\"]; \\N &amp;lt; = parameter\nshape []\nvalue 0\ngrad 1"];`), dot);
  assert.ok(dot.includes("n0 -> n1;"));
});

test("a long chain is captured and run again", () => {
  const chain = (x) => Array.from({ length: 2000 }).reduce((y) => y.neg(), x);
  const graph = gl.capture(chain, [param(1)]);
  assert.equal(graph.toJSON().steps.length, 4001);
  assert.equal(graph.run([7]).outputs[0].value.item(), 7);
});

test("captures that are dropped do not pile up in the engine", () => {
  const x = param(new Float32Array(1 << 18));
  let most = 0;
  for (let i = 0; i < 150; i++) {
    gl.capture((x) => x.add(i).square().sum(), [x]);
    most = Math.max(most, gl.memory().cpuBytes);
  }
  assert.ok(most < 120 << 20, `${most} bytes, of more than 600 MB made`);
});

test("a training step shows modules as groups and updates on parameters, and trains as it would uncaptured", () => {
  const train = (wrap) => {
    gl.manualSeed(1);
    const model = new gl.nn.Sequential(new gl.nn.Linear(2, 3), new gl.nn.BatchNorm1d(3), new gl.nn.Linear(3, 2));
    const optimizer = new gl.optim.Adam(model.parameters(), { lr: 0.5 });
    const step = (x) => {
      optimizer.zeroGrad();
      gl.crossEntropy(model.forward(x), [0, 1, 1]).backward();
      gl.optim.clipGradNorm(model.parameters(), 0.1);
      optimizer.step();
    };
    const graph = [0, 1].map(() => wrap(step, [gl.randn([3, 2])])).at(-1);
    return { graph, model, state: JSON.stringify(model.stateDict()) };
  };
  const { graph, model, state } = train(gl.capture);
  assert.equal(state, train((step, [x]) => step(x)).state);
  assert.deepEqual(opsOf(graph), ["linear", "batchNorm", "linear", "crossEntropy"]);
  const [weight] = model.parameters();
  const { scope, value, update } = graph.nodeOf(weight);
  assert.deepEqual(scope, ["Sequential", "0 Linear"]);
  assert.deepEqual([update.op, update.value.toArray()], ["Adam", weight.toArray()]);
  assert.ok(value.add(update.change).allclose(weight));
  assert.equal(graph.steps.filter((step) => step.pass === "update").length, 6);
});
