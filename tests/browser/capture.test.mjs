// Capturing on WebGPU.

import assert from "node:assert/strict";
import { test } from "node:test";
import { useBrowser } from "../support/browser.mjs";

const { open } = await useBrowser();

test("a graph on the GPU gives the CPU's snapshot, and says how to read it", async () => {
  const { run } = await open({ init: { device: "webgpu" } });
  const [gpu, cpu] = await run(async (gl) => {
    const results = [];
    for (const device of ["webgpu", "cpu"]) {
      const w = gl.tensor(
        [
          [1, 2],
          [3, 4],
        ],
        { device, requiresGrad: true },
      );
      const graph = gl.capture((x) => x.matmul(w).mul(2).square().sum(), [gl.tensor([[1, -1]], { device })]);
      const refusal = await Promise.resolve()
        .then(() => graph.toJSON().version)
        .catch((error) => error.message);
      results.push({
        refusal,
        snapshot: await graph.snapshot(),
        rerun: await graph.run([[[2, 0]]]).snapshot(),
        feeds: await graph.explain(graph.nodeOf(w).id, 1),
        wide: (await graph.evaluate(graph.outputs[0].id)).item(),
      });
    }
    return results;
  });
  assert.match(gpu.refusal, /await graph.snapshot\(\)/);
  assert.deepEqual({ ...gpu, refusal: 1 }, cpu);
  assert.equal(gpu.wide, 32);
  await assert.rejects(
    run((gl) => gl.detectAnomaly(() => gl.tensor(1).exp())),
    /needs tensors on the CPU/,
  );
});
