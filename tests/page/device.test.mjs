// The device switch: WebGPU gives the CPU's numbers, and the CPU takes over when it fails.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertClose, exampleCode, linkTo, startPlayground } from "./driver.mjs";

const { open, close } = await startPlayground({ gpu: "software" });
after(close);

async function useDevice(lab, device) {
  await lab.page.getByLabel("Device").selectOption(device);
  await lab.settle();
}

test("the CNN's first steps give the same losses on WebGPU", async () => {
  const lab = await open(linkTo(exampleCode("mnist").replace(/^const read[\s\S]*/m, ""), { step: 1 }));
  await lab.click("Reset training");
  const losses = {};
  for (const device of ["webgpu", "cpu"]) {
    await useDevice(lab, device);
    assert.equal(await lab.page.getByLabel("Device").inputValue(), device);
    losses[device] = [await lab.scalar("loss")];
    while (losses[device].length < 4) {
      await lab.click("+1: train one step");
      await lab.settle();
      losses[device].push(await lab.scalar("loss"));
    }
  }
  for (const [step, loss] of losses.cpu.entries()) assertClose(losses.webgpu[step], loss, 1e-3);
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
  assert.equal(await lab.scalar("loss"), 200_000);
});

test("without WebGPU, the switch says why and stays on the CPU", async (t) => {
  const plain = await startPlayground();
  t.after(plain.close);
  const lab = await plain.open();
  await useDevice(lab, "webgpu");
  assert.match(await lab.text(".messages"), /GPU.*Running on the CPU/);
  assert.equal(await lab.page.getByLabel("Device").inputValue(), "cpu");
});
