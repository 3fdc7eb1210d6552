// What optimizers do besides following PyTorch: checkpoints, missing gradients, and mistakes.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as gl from "gradlens";

await gl.init();

const { nn, optim } = gl;
const refuses = (fn, message) => assert.throws(fn, { name: "TensorError", message });
const one = () => gl.ones([1], { requiresGrad: true });
const assertNear = (tensor, value) => assert.ok(Math.abs(tensor.item() - value) < 1e-6, `${tensor} is not ${value}`);

test("AdamW's first step is as long as the learning rate", () => {
  const p = one();
  p.sum().backward();
  new optim.AdamW([p], { lr: 0.1, weightDecay: 0 }).step();
  assertNear(p, 0.9);
});

test("a parameter with no gradient stays as it is, and its steps are counted apart", () => {
  const [early, late] = [one(), one()];
  const optimizer = new optim.AdamW([early, late, early], { lr: 0.1, weightDecay: 0 });
  for (const used of [early, early, late]) {
    optimizer.zeroGrad();
    used.sum().backward();
    optimizer.step();
  }
  assertNear(early, 0.8);
  assertNear(late, 0.9);
  assert.deepEqual(optimizer.stateDict().step.toArray(), [2, 1]);
  optimizer.zeroGrad({ setToNone: false });
  assert.deepEqual([early.grad, late.grad.item()], [null, 0]);
});

test("a step reaches neither a clone nor a value saved for backward", () => {
  const p = one();
  const optimizer = new optim.SGD([p], { lr: 1, momentum: 0.5 });
  const [pending, steps] = [p.square().sum(), optimizer.stateDict().step.clone()];
  p.sum().backward();
  optimizer.step();
  assert.deepEqual([p.item(), gl.grad(pending, p)[0].item(), steps.item()], [0, 2, 0]);
});

test("an optimizer that is made in a scope outlives it", () => {
  const p = one();
  let optimizer;
  gl.scope(() => {
    optimizer = new optim.Adam([p], { lr: 0.5 });
  });
  p.sum().backward();
  optimizer.step();
  assertNear(p, 0.5);
});

for (const [name, options] of [
  ["SGD", { momentum: 0.9, dampening: 0.5 }],
  ["Adam", { amsgrad: true }],
  ["RMSprop", { momentum: 0.5, centered: true }],
]) {
  test(`${name} resumes from a checkpoint with identical losses`, async () => {
    const [x, labels] = [gl.randn([16, 3]), gl.randint(0, 4, [16])];
    const start = () => {
      const model = new nn.Sequential(new nn.Linear(3, 4), new nn.BatchNorm1d(4));
      const optimizer = new optim[name](model.parameters(), { lr: 0.03, ...options });
      const parts = [new optim.LinearLR(optimizer), new optim.CosineAnnealingLR(optimizer, 9)];
      return [model, optimizer, new optim.SequentialLR(optimizer, parts, [3])];
    };
    const train = ([model, optimizer, schedule]) =>
      Array.from({ length: 5 }, () => {
        optimizer.zeroGrad();
        const loss = gl.crossEntropy(model.forward(x), labels);
        loss.backward();
        optimizer.step();
        schedule.step();
        return loss.item();
      });
    const [first, second] = [start(), start()];
    train(first);
    const files = await Promise.all(first.map((part) => gl.saveSafetensors(part.stateDict())));
    const expected = train(first);
    for (const [i, part] of second.entries()) part.loadStateDict(gl.loadSafetensors(files[i]));
    assert.deepEqual(train(second), expected);
  });
}

test("LambdaLR scales the first rate", () => {
  const optimizer = new optim.SGD([one()], { lr: 2 });
  const schedule = new optim.LambdaLR(optimizer, (epoch) => 1 / (epoch + 2));
  const first = optimizer.lr;
  schedule.step();
  assert.deepEqual([first, optimizer.lr], [1, 2 / 3]);
});

test("clipGradNorm returns the norm, and leaves small gradients alone", () => {
  const [a, b] = [one(), one()];
  a.mul(3).add(b.mul(4)).sum().backward();
  assertNear(optim.clipGradNorm([a, b, one()], 6), 5);
  assertNear(optim.clipGradNorm([a, b], 3.5, { normType: 1 }), 7);
  assertNear(b.grad, 2);
  assertNear(optim.clipGradNorm([one()], 1), 0);
});

test("cross-entropy takes three kernels, and its gradient one", () => {
  const step = gl.compile((x, labels) => {
    const loss = gl.crossEntropy(x, labels);
    return [loss, gl.grad(loss, x)[0]];
  });
  assert.equal(step.plan(gl.randn([8, 5], { requiresGrad: true }), gl.randint(0, 5, [8])).length, 4);
});

test("mistakes are refused with their cause, and change nothing", () => {
  const p = one();
  const optimizer = new optim.Adam([p], { lr: 0.25 });
  for (const [mistake, message] of [
    [() => new optim.Adam([]), /no parameters/],
    [() => new optim.Adam(new nn.Linear(1, 1)), /such as `model.parameters\(\)`/],
    [() => new optim.Adam([{ params: [p] }]), /an optimizer for each group/],
    [() => new optim.Adam([p.mul(2)]), /computed from other tensors/],
    [() => new optim.Adam([p], 0.1), /expected options such as/],
    [() => new optim.Adam([p], { learningRate: 0.1 }), /write `lr`/],
    [() => new optim.Adam([p], { betas: [0.9, 1] }), /`betas` must be less than 1/],
    [() => new optim.SGD([p], { nesterov: true }), /needs a `momentum`/],
    [() => new optim.RMSprop([p], { eps: NaN }), /`eps` must be finite/],
    [() => Object.assign(optimizer, { lr: -1 }), /`lr` must be finite and not negative/],
    [() => Object.assign(optimizer, { lr: undefined }), /`lr` must be finite/],
    [() => optimizer.loadStateDict(new optim.SGD([p]).stateDict()), /missing keys: 0.exp_avg, 0.exp_avg_sq/],
    [() => new optim.StepLR(optimizer, 0), /`stepSize` must be a positive integer/],
    [() => new optim.SequentialLR(optimizer, [new optim.StepLR(optimizer, 1)], [2]), /one fewer/],
    [() => optim.clipGradNorm([p], -1), /must not be negative/],
  ]) {
    refuses(mistake, message);
  }
  assert.equal(optimizer.lr, 0.25);
});

test("the examples in docs/training.md run, and the first one learns", async () => {
  const page = readFileSync(new URL("../../docs/training.md", import.meta.url), "utf8");
  const code = [...page.matchAll(/```js\n(.*?)```/gs)].map(([, block]) => block).join("");
  gl.manualSeed(0);
  const [loss, names] = await new Function("gl", `return (async () => { ${code} return [step(x, labels), names]; })()`)(
    gl,
  );
  assert.ok(loss.item() < 0.3, `the loss is ${loss}`);
  assert.deepEqual(names, ["gain", "layers.0.weight", "layers.0.bias"]);
});

test("an optimizer of many tensors goes on after its state has been copied", () => {
  const parameters = Array.from({ length: 600 }, () => gl.ones([2], { requiresGrad: true }));
  const optimizer = new gl.optim.Adam(parameters, { lr: 0.25 });
  gl.stack(parameters).sum().backward();
  optimizer.step();
  const copy = optimizer.stateDict().step.clone();
  optimizer.step();
  assert.deepEqual([copy.max().item(), optimizer.stateDict().step.max().item()], [1, 2]);
});
