// Choosing and starting a binary in Chromium, on the page's main thread.

import assert from "node:assert/strict";
import { test } from "node:test";
import { BINARIES } from "../../scripts/lib/binaries.mjs";
import { ISOLATED, useBrowser } from "../support/browser.mjs";
import { countWrongResults } from "../support/kernels.mjs";

const { open } = await useBrowser();

/** What `init(options)` reports in a page served with `headers`, once its kernels are found right. */
async function start(options, headers) {
  const { run, page } = await open({ init: null, headers });
  const { binary, threads } = await run((gl, options) => gl.init(options), options);
  assert.equal(await run(countWrongResults), 0);
  await page.close();
  return { binary, threads };
}

test("an ordinary page gets relaxed SIMD on one thread, even if it asks for more", async () => {
  assert.deepEqual(await start({}), { binary: "relaxed", threads: 1 });
  assert.deepEqual(await start({ threads: 4 }), { binary: "relaxed", threads: 1 });
});

test("an isolated page gets a thread per core, unless it asks for one", async () => {
  const { run } = await open({ init: null, headers: ISOLATED });
  const { binary, threads } = await run((gl) => {
    Object.defineProperty(navigator, "hardwareConcurrency", { value: 3 });
    return gl.init();
  });
  assert.deepEqual({ binary, threads }, { binary: "relaxed-threads", threads: 3 });
  assert.deepEqual(await start({ threads: 1 }, ISOLATED), { binary: "relaxed", threads: 1 });
});

for (const binary of BINARIES) {
  test(`${binary} can be forced`, async () => {
    const threads = binary.endsWith("threads") ? 2 : 1;
    assert.deepEqual(await start({ wasm: binary, threads: 2 }, ISOLATED), { binary, threads });
  });
}

test("a page that forbids workers runs on one thread and says so", async () => {
  const headers = { ...ISOLATED, "Content-Security-Policy": "worker-src 'none'" };
  assert.equal((await start({ threads: 2 }, headers)).threads, 1);
});

test("forcing a threaded binary on an ordinary page says what it needs", async () => {
  await assert.rejects(start({ wasm: "relaxed-threads" }), /cross-origin-isolated/);
});

test("a missing binary is reported with its address", async () => {
  await assert.rejects(start({ wasm: "/missing.wasm" }), /missing\.wasm gave status 404/);
});

test("WebGPU works from shared memory", async () => {
  const { run } = await open({ init: { device: "webgpu", threads: 2 }, headers: ISOLATED });
  const gradient = await run(async (gl) => {
    const x = gl.tensor([1, 2, 3], { requiresGrad: true });
    x.mul(x).sum().backward();
    return [x.grad.device, (await x.grad.cpu()).toArray()];
  });
  assert.deepEqual(gradient, ["webgpu", [2, 4, 6]]);
});
