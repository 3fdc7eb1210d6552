// Every layer, optimizer and schedule against PyTorch, over 20 steps from the same start.

import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as gl from "gradlens";
import { follow, titleOf } from "./training/follow.mjs";

await gl.init();

for (const spec of JSON.parse(readFileSync(new URL("fixtures/training.json", import.meta.url)))) {
  test(titleOf(spec), async () => {
    await follow(gl, spec, { dtype: "float64", tolerance: 1e-9 });
    await follow(gl, spec, { dtype: "float32", tolerance: 1e-4 });
    await follow(gl, spec, { dtype: "float32", tolerance: 1e-4, wrap: gl.compile });
  });
}
