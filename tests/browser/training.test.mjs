// Layers and optimizers on WebGPU: PyTorch's losses, and moving a model between devices.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { titleOf } from "../package/training/follow.mjs";
import { useBrowser } from "../support/browser.mjs";

const { open } = await useBrowser();
const { run } = await open({ init: { device: "webgpu" } });

for (const spec of JSON.parse(readFileSync(new URL("../package/fixtures/training.json", import.meta.url)))) {
  test(titleOf(spec), () =>
    run(async (gl, spec) => {
      const { follow } = await import("/tests/package/training/follow.mjs");
      await follow(gl, spec, { dtype: "float32", tolerance: 1e-4, steps: 3 });
      await follow(gl, spec, { dtype: "float32", tolerance: 1e-4, wrap: gl.compile });
    }, spec),
  );
}

test("a model that moves to the GPU in mid-training keeps its parameters and its optimizer, and can come back", async () => {
  const [stayed, moved] = await run(async (gl) => {
    await gl.init({ device: "cpu" });
    const train = async (device) => {
      gl.manualSeed(1);
      const model = new gl.nn.Sequential(new gl.nn.Linear(3, 4, { bias: false }), new gl.nn.BatchNorm1d(4));
      const [parameters, x, labels] = [model.parameters(), gl.randn([8, 3]), gl.randint(0, 4, [8])];
      const optimizer = new gl.optim.Adam(parameters, { lr: 0.1 });
      for (const place of ["cpu", "cpu", device, device]) {
        model.to(place);
        for (const [input, target] of gl.batches([x.to(place), labels.to(place)], 4)) {
          optimizer.zeroGrad();
          gl.crossEntropy(model.forward(input), target).backward();
          optimizer.step();
        }
      }
      await model.cpu();
      const areSame = model.parameters().every((p, i) => p === parameters[i] && p.grad.device === "cpu");
      return { areSame, values: Object.values(model.stateDict()).flatMap((tensor) => [...tensor.toTypedArray()]) };
    };
    return [await train("cpu"), await train("webgpu")];
  });
  assert.ok(moved.areSame);
  for (const [i, value] of stayed.values.entries()) assert.ok(Math.abs(value - moved.values[i]) < 1e-4);
});
