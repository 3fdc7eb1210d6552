// Checks the real weights against PyTorch, on the CPU and on WebGPU in Chromium. PYTHON names the interpreter.
//
//   node examples/resnet/check/run.mjs PICTURE [NAME|FOLDER]

import { execFileSync } from "node:child_process";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import * as gl from "gradlens";
import { launchChromium } from "../../../scripts/lib/chromium.mjs";
import { serve } from "../../../scripts/lib/server.mjs";
import { fail, ROOT } from "../../../scripts/lib/shell.mjs";
import { load, WEIGHTS } from "../hub.mjs";
import { readImage } from "../images.mjs";
import { compare } from "./compare.mjs";

const TOLERANCE = 1e-3;

async function compareOnGpu(url) {
  const [browser, site] = await Promise.all([launchChromium(), serve(ROOT)]);
  try {
    const page = await browser.newPage();
    await page.goto(`${site.url}tests/support/blank.html`, { timeout: 0 });
    await page.addScriptTag({ type: "importmap", content: '{ "imports": { "gradlens": "/pkg/dist/index.js" } }' });
    return await page.evaluate(async (url) => {
      await (await import("gradlens")).init({ device: "webgpu" });
      return (await import("/examples/resnet/check/compare.mjs")).compare(url);
    }, url);
  } finally {
    site.close();
    await browser.close();
  }
}

const [picture, source = WEIGHTS] = process.argv.slice(2);
if (!picture) fail("usage: node examples/resnet/check/run.mjs PICTURE [NAME|FOLDER]");
await gl.init();
using scratch = mkdtempDisposableSync(path.join(tmpdir(), "resnet-"));
const folder = scratch.path;
const files = await serve(folder, { headers: { "Access-Control-Allow-Origin": "*" } });
try {
  // PyTorch gets files that gradlens wrote, which checks those too.
  const weights = await load(source, "model.safetensors", gl.loadSafetensors);
  writeFileSync(path.join(folder, "model.safetensors"), await gl.saveSafetensors(weights));
  writeFileSync(path.join(folder, "input.npy"), await gl.saveNpy(await readImage(picture)));
  execFileSync(process.env.PYTHON ?? "python3", [path.join(import.meta.dirname, "reference.py"), folder]);

  for (const compareOn of [compare, compareOnGpu]) {
    for (const { device, mode, errors } of await compareOn(files.url)) {
      const isClose = Object.values(errors).every((error) => error <= TOLERANCE);
      const listed = Object.entries(errors).map(([name, error]) => `${name} ${error.toExponential(1)}`);
      console.log(`${isClose ? "ok" : "FAILED"}: ${device}, ${mode}: ${listed.join(", ")}`);
      if (!isClose) process.exitCode = 1;
    }
  }
} finally {
  files.close();
}
