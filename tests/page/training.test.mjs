// Live training: its controls, its faithfulness to eager code, and its weights.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as gl from "gradlens";
import { assertClose, exampleCode, linkTo, startPlayground } from "./driver.mjs";

const { open, close } = await startPlayground();
after(close);
await gl.init();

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
  const trained = await lab.scalar("loss");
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
  assertClose(await lab.scalar("loss"), trained, 0.1);
});
