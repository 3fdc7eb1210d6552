// Files to and from the GPU.

import assert from "node:assert/strict";
import { test } from "node:test";
import { useBrowser } from "../support/browser.mjs";

const { open } = await useBrowser();
const { run } = await open({ init: { device: "webgpu" } });

test("a file loads to the default device, but for float64, and saves from there to the same bytes", async () => {
  const { onCpu, fromGpu, fromCpu } = await run(async (gl) => {
    const bytes = await (await fetch("/tests/package/fixtures/files/kinds.safetensors")).arrayBuffer();
    const tensors = gl.loadSafetensors(bytes);
    return {
      onCpu: Object.keys(tensors).filter((name) => tensors[name].device === "cpu"),
      fromGpu: await gl.saveSafetensors(tensors),
      fromCpu: await gl.saveSafetensors(gl.loadSafetensors(bytes, { device: "cpu" })),
    };
  });
  assert.deepEqual(onCpu, ["float64"]);
  assert.deepEqual(fromGpu, fromCpu);
});

test("Fortran order loads to the GPU, and a view saves with the values from the time of the call", async () => {
  const result = await run(async (gl) => {
    const cube = gl.loadNpy(await (await fetch("/tests/package/fixtures/files/cube-fortran.npy")).arrayBuffer());
    const file = gl.saveNpy(cube.slice(1, [0, 2]).transpose(0, 1));
    cube.zero_();
    return [cube.device, gl.loadNpy(await file, { device: "cpu" }).toArray()];
  });
  assert.deepEqual(result, ["webgpu", [12, 13, 14, 15].map((value) => [value, value + 4])]);
});

test("a fault on the GPU fails the save", async () => {
  await assert.rejects(
    run((gl) => gl.saveSafetensors({ x: gl.zeros([2, 2]).inv() })),
    /singular/,
  );
});
