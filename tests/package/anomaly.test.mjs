// The first NaN, as `detectAnomaly` throws it and as a captured graph reports it.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as gl from "gradlens";

await gl.init();

const param = (values, name) => gl.tensor(values, { requiresGrad: true, name });
const unusedBranch = (a) => gl.where(a.le(0), gl.label(a.exp(), "e"), a.add(1));
const masked = (x) => x.maskedFill([false, true], -Infinity).softmax(0).mul([1, 2]).sum();

function anomalyOf(fn) {
  try {
    gl.detectAnomaly(fn);
  } catch (error) {
    assert.ok(error instanceof gl.AnomalyError && error instanceof gl.TensorError, error);
    return error;
  }
  assert.fail("no anomaly");
}

test("a NaN in the forward pass names the op, the element and the operands", () => {
  const error = anomalyOf(() => param([4, -1], "x").log().exp());
  assert.equal(error.message, "log made a NaN in the forward pass at [1], from x = −1.");
  assert.deepEqual([error.op, error.pass, error.operands[0].toArray()], ["log", "forward", [4, -1]]);
  assert.ok(Number.isNaN(gl.tensor(-1).log().item()), "it stops watching afterwards");
});

test("a NaN in the backward pass names the op whose rule made it", () => {
  const error = anomalyOf(() => unusedBranch(param(100)).backward());
  assert.equal(error.message, "The derivative of exp, g · y, made a NaN in the backward pass, from g = 0 and y = ∞.");
  const graph = gl.capture(unusedBranch, [param(100, "a")]);
  assert.deepEqual(
    [graph.problem.kind, graph.problem.pass, graph.nodes[graph.problem.node].op],
    ["nan", "backward", "exp"],
  );
  assert.match(graph.problem.message, /from ∂L\/∂e = 0 and e = ∞\.$/);
});

test("a -Infinity mask raises no alarm, nor does NaN that is masked away", () => {
  gl.detectAnomaly(() => masked(param([1, 2])).backward());
  assert.equal(gl.capture(masked, [param([1, 2])]).problem, undefined);
  const clean = (data) => gl.where(data.eq(data), data.mul(2), 0).sum();
  assert.equal(
    gl.detectAnomaly(() => clean(gl.tensor([1, NaN])).item()),
    2,
  );
  assert.equal(gl.capture(clean, [gl.tensor([1, NaN])]).problem, undefined);
});

test("a graph traces a NaN back to the overflow or the data that caused it", () => {
  const softmax = (x) => x.exp().div(x.exp().sum());
  assert.equal(
    gl.capture(softmax, [param([1, 1000], "x")]).problem.message,
    "exp made an infinity in the forward pass at [1], from x = 1000, which div then turned into NaN.",
  );
  assert.match(
    gl.capture((x) => x.mul(2).sum(), [param([NaN, 1], "data")]).problem.message,
    /^data already held a NaN/,
  );
  assert.equal(gl.capture((x) => x.sqrt(), [param(0)]).problem.kind, "infinity");
});

test("it returns the function's result, and waits for an async one", async () => {
  assert.equal(
    gl.detectAnomaly(() => 7),
    7,
  );
  const later = async () => {
    await null;
    gl.tensor(0).div(0);
  };
  await assert.rejects(gl.detectAnomaly(later), /^TensorError: div made a NaN in the forward pass, from 0 and 0\.$/);
});

test("it works inside a capture", () => {
  const recording = gl.startCapture();
  anomalyOf(() => param(-1).abs().neg().sqrt());
  assert.equal(recording.stop().problem.kind, "nan");
});

test("a NaN that an optimizer makes is blamed on it", () => {
  const step = (w) => {
    w.mul(0).sum().backward();
    new gl.optim.Adam([w], { eps: 0 }).step();
  };
  const error = anomalyOf(() => step(param([1, 2], "w")));
  assert.equal(error.message, "Adam made a NaN in the optimizer's update at [0], from w = 1 and its gradient = 0.");
  assert.equal(gl.capture(step, [param([1, 2], "w")]).problem.message, error.message);
});
