// Computing with a captured graph: `run`, `evaluate` and `explain`.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as gl from "gradlens";

await gl.init();

const param = (values) => gl.tensor(values, { requiresGrad: true });

test("`run` gives what the function would, without calling it", () => {
  const w = param([
    [1, -2],
    [0.5, 3],
  ]);
  let calls = 0;
  const loss = (x) => {
    calls++;
    const scaled = gl.noGrad(() => x.mul(0.1));
    return x.matmul(w).add(scaled).softmax(1).mul(x.detach()).mean();
  };
  const graph = gl.capture(loss, [param([[1, 2]])]);
  const again = graph.run([[[0.3, -0.2]]]);
  assert.equal(calls, 1);
  const valuesOf = ({ nodes }) => nodes.map((node) => [node.op, node.value.toArray(), node.grad?.toArray()]);
  assert.deepEqual(valuesOf(again), valuesOf(gl.capture(loss, [param([[0.3, -0.2]])])));
  assert.deepEqual(valuesOf(again.run([[[1, 2]]])), valuesOf(graph));
  assert.equal(w.grad, null);
});

test("a constant that shares its data with an input stays constant", () => {
  const x = gl.tensor([1, 2]);
  const target = x.detach();
  assert.deepEqual(
    gl
      .capture((x) => x.sub(target), [x])
      .run([[5, 5]])
      .outputs[0].value.toArray(),
    [4, 3],
  );
});

test("`run` follows a gradient that later ops read, and keeps the seed", () => {
  const descend = (x) => x.sub(gl.grad(x.square(), x)[0].mul(0.25));
  assert.equal(
    gl
      .capture(descend, [param(2)])
      .run([8])
      .outputs[0].value.item(),
    4,
  );
  const weighted = gl.capture((x) => x.square().backward({ gradient: [1, 10] }), [param([1, 1])]);
  assert.deepEqual(weighted.run([[2, 3]]).inputs[0].grad.toArray(), [4, 60]);
});

test("`run` refuses inputs unlike the captured ones", () => {
  const graph = gl.capture((x) => x.sum(), [param([1, 2])]);
  assert.throws(() => graph.run([]), /array of 1 inputs/);
  assert.throws(() => graph.run([[1, 2, 3]]), /shape \[2\], got \[3\]/);
  assert.throws(() => graph.run([gl.tensor([1, 2], { dtype: "float64" })]), /dtype float32, got float64/);
});

test("`evaluate` works in float64, from any node", async () => {
  const graph = gl.capture((x) => gl.label(x.exp(), "e").mul(gl.tensor(3, { dtype: "int32" })), [param(1)]);
  const [x, e, y] = [graph.inputs[0], graph.nodes.find((node) => node.name === "e"), graph.outputs[0]];
  const at = async (node, value) => (await graph.evaluate(y.id, new Map([[node.id, value]]))).item();
  assert.ok(Math.abs(((await at(x, 1 + 1e-6)) - (await at(x, 1 - 1e-6))) / 2e-6 - 3 * Math.E) < 1e-8);
  assert.equal(await at(e, 0.1), 0.1 * 3);
  await assert.rejects(graph.evaluate(99), /no value with the id 99/);
});

test("`explain` finds the cells that fed one cell of a gradient", async () => {
  const x = gl.tensor([
    [1, 2],
    [3, 4],
    [5, 6],
  ]);
  const weights = gl.tensor([
    [1, 2],
    [3, 4],
    [5, 6],
  ]);
  const graph = gl.capture(
    (w) => x.matmul(w).mul(weights).sum(),
    [
      param([
        [0, 0],
        [0, 0],
      ]),
    ],
  );
  // Element [1, 0] of w reaches column 0 of the product, through column 1 of x.
  const [feed] = await graph.explain(graph.inputs[0].id, 2);
  assert.equal(graph.nodes[feed.from].op, "matmul");
  assert.deepEqual(feed.cells, [
    { index: 4, upstream: 5, local: 6 },
    { index: 2, upstream: 3, local: 4 },
    { index: 0, upstream: 1, local: 2 },
  ]);
  assert.equal(graph.inputs[0].grad.toArray()[1][0], 30 + 12 + 2);
  await assert.rejects(graph.explain(graph.inputs[0].id, 4), /no element 4/);
});

test("a snapshot says which nodes `compile` would fuse", async () => {
  const graph = gl.capture((x, w) => x.matmul(w).add(1).relu().softmax(1), [gl.randn([4, 4]), gl.randn([4, 4])]);
  const { nodes, kernels } = await graph.snapshot({ fusion: true });
  assert.deepEqual(
    kernels.map((kernel) => [kernel.name, kernel.nodes.map((id) => nodes[id].op)]),
    [
      ["matmul", ["matmul", "add", "relu"]],
      ["softmax", ["softmax"]],
    ],
  );
});

test("writes in place are captured as they were, and replayed or refused", () => {
  const doubled = gl.capture((x) => x.mul(1).mul_(x).add_(1).sum(), [param([1, 2])]);
  assert.deepEqual(doubled.nodes.find((node) => node.op === "mul").value.toArray(), [1, 2]);
  assert.deepEqual(doubled.run([[3, 4]]).inputs[0].grad.toArray(), [6, 8]);
  const throughView = (x) => {
    const base = gl.zeros([2, 2]);
    base.reshape([4]).add_(x);
    return base.sum();
  };
  assert.throws(() => gl.capture(throughView, [gl.tensor(1)]).run([2]), /depends on a write in place/);
});

test("a compiled function runs eagerly inside a capture, and random draws are kept", () => {
  const graph = gl.capture(
    gl.compile((x) => x.dropout(0.5).sum()),
    [param(new Float32Array(64).fill(1))],
  );
  assert.equal(graph.run([new Float32Array(64).fill(2)]).outputs[0].value.item(), 2 * graph.outputs[0].value.item());
});
