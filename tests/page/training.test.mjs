// Live training: its controls, its faithfulness to eager code, its weights, and the GPU.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as gl from "gradlens";
import { assertClose, exampleCode, linkTo, startPlayground } from "./driver.mjs";

const { open, close } = await startPlayground();
after(close);
await gl.init();

const lossOf = async (lab) => Number((await lab.node("loss")).value.values[0]);

async function useDevice(lab, device) {
  await lab.page.getByLabel("Device").selectOption(device);
  await lab.settle();
}

test("the graph and its gradients follow a running CNN, and the editor takes keys meanwhile", async () => {
  const lab = await open(linkTo(exampleCode("mnist").replace("steps: 1000", "steps: 1e6")), { wait: false });
  const gradients = new Set();
  await lab.page.locator(".counter").waitFor();
  while (gradients.size < 3) {
    gradients.add((await lab.node("scores")).grad.rms);
    await lab.nextFrame();
  }
  await lab.page.locator(".token-call", { hasText: "crossEntropy" }).click();
  await lab.page.locator(".inspector h2", { hasText: "loss" }).waitFor();
  await lab.click("Stop");
  await lab.settle();
  const step = await lab.step();
  await lab.click("+1: train one step");
  await lab.settle();
  assert.equal(await lab.step(), step + 1);
  await lab.click("Reset training");
  await lab.settle();
  assert.equal(await lab.step(), 1);
});

test("the CNN's first steps give the same losses on WebGPU", async () => {
  const lab = await open(linkTo(exampleCode("mnist").replace(/^const read[\s\S]*/m, ""), { step: 1 }));
  await lab.click("Reset training");
  const losses = {};
  for (const device of ["webgpu", "cpu"]) {
    await useDevice(lab, device);
    assert.equal(await lab.page.getByLabel("Device").inputValue(), device);
    losses[device] = [await lossOf(lab)];
    while (losses[device].length < 4) {
      await lab.click("+1: train one step");
      await lab.settle();
      losses[device].push(await lossOf(lab));
    }
  }
  for (const [step, loss] of losses.cpu.entries()) assertClose(losses.webgpu[step], loss, 1e-3);
});

const descent = (before, inside) => `const w = param(0.0);
const sgd = new optim.SGD([w], { lr: 1 });
${before}
train(() => {
  sgd.zeroGrad();
  const loss = ${inside};
  loss.backward();
  sgd.step();
  return loss;
}, { steps: 100 });`;

test("JavaScript in a step runs at every step", async () => {
  const lab = await open();
  for (const [before, inside, total, mode] of [
    ["", "w * 2", 200, /compiled/],
    ["let count = 0;", "w * ++count", 5050, /eagerly, because line 6/],
    ["const list = Array.from({ length: 100 }, (_, i) => i);", "w * list.pop()", 4950, /eagerly/],
    ["", "(console.log(1), w * 2)", 200, /eagerly/],
    ["", "w * (w.item() > -50 ? 2 : 1)", 125, /eagerly/],
  ]) {
    await lab.type(descent(before, inside));
    assert.equal((await lab.node("w")).update.value.values[0], -total);
    assert.match(await lab.page.locator(".counter").getAttribute("title"), mode);
  }
});

test("downloaded weights have PyTorch's keys, and load again when dropped on the page", async () => {
  const lab = await open(linkTo(exampleCode("spiral"), { step: 300 }));
  const trained = await lossOf(lab);
  const bytes = await lab.download("Download weights");
  const keys = [0, 2, 4].flatMap((layer) => [`${layer}.bias`, `${layer}.weight`]);
  assert.deepEqual(Object.keys(gl.loadSafetensors(bytes)).sort(), keys);
  await lab.addFile("weights.safetensors", bytes);
  await lab.type(
    exampleCode("spiral").replace(
      /^const adam[\s\S]*/m,
      "model.loadStateDict(data.weights);\nconst loss = crossEntropy(model.forward(x), y);",
    ),
  );
  assertClose(await lossOf(lab), trained, 0.1);
});

test("a lost GPU falls back to the CPU, and says so", async () => {
  const lab = await open();
  await useDevice(lab, "webgpu");
  await lab.type(`const { createBuffer } = GPUDevice.prototype;
GPUDevice.prototype.createBuffer = function (options) {
  this.destroy();
  return createBuffer.call(this, options);
};
const loss = sum(ones([100000]) * param(2));`);
  assert.match(await lab.text(".messages"), /^The GPU was lost/);
  assert.equal(await lab.page.getByLabel("Device").inputValue(), "cpu");
  assert.equal(await lossOf(lab), 200_000);
});

test("without WebGPU, the switch says why and stays on the CPU", async (t) => {
  const plain = await startPlayground({ gpu: "none" });
  t.after(plain.close);
  const lab = await plain.open();
  await useDevice(lab, "webgpu");
  assert.match(await lab.text(".messages"), /GPU.*Running on the CPU/);
  assert.equal(await lab.page.getByLabel("Device").inputValue(), "cpu");
});
