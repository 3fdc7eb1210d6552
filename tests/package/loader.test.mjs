// Choosing and starting a binary in Node. A process starts the engine once, so each case has its own.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { bestBinary } from "gradlens/binaries";
import { ROOT } from "../../scripts/lib/shell.mjs";
import { countWrongResults } from "../support/kernels.mjs";

/** Returns what `fn(gl, argument)` does in a new process, which has to end by itself. */
async function inNewProcess(fn, argument) {
  const source = `import * as gl from "gradlens"; ${countWrongResults}
    console.log(JSON.stringify(await (${fn})(gl, ${JSON.stringify(argument)})));`;
  const options = { cwd: ROOT, timeout: 180_000 };
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", source], options);
  return JSON.parse(stdout);
}

async function startAndCheck(gl, options) {
  const { binary, threads } = await gl.init(options);
  return { binary, threads, wrong: countWrongResults(gl) };
}

test("Node runs on one thread unless asked for more", async () => {
  assert.deepEqual(await inNewProcess(startAndCheck), { binary: bestBinary(), threads: 1, wrong: 0 });
});

test("threads give the same results, and do not keep Node alive", async () => {
  const binary = bestBinary({ threads: true });
  assert.match(binary, /-threads$/);
  assert.deepEqual(await inNewProcess(startAndCheck, { threads: 3 }), { binary, threads: 3, wrong: 0 });
});

test("the binaries for engines without relaxed SIMD give the same results", async () => {
  for (const [binary, threads] of Object.entries({ simd128: 1, "simd128-threads": 2 })) {
    assert.deepEqual(await inNewProcess(startAndCheck, { wasm: binary, threads }), { binary, threads, wrong: 0 });
  }
});

test("an idle pool sleeps", async () => {
  const busyShare = await inNewProcess(async (gl) => {
    await gl.init({ threads: 3 });
    countWrongResults(gl);
    // V8 goes on optimising the binary in the background for a while, so this takes the quietest spell.
    const shares = [];
    while (shares.length < 100 && !(shares.at(-1) < 0.05)) {
      const before = process.cpuUsage();
      await new Promise((resolve) => setTimeout(resolve, 300));
      const { user, system } = process.cpuUsage(before);
      shares.push((user + system) / 300_000);
    }
    return shares.at(-1);
  });
  assert.ok(busyShare < 0.05, `the process used ${busyShare} of a core`);
});

test("with no workers to be had, the engine runs on one thread and says so", async () => {
  const started = await inNewProcess(async (gl) => {
    process.getBuiltinModule("node:worker_threads").Worker = class {
      constructor() {
        throw new Error("no workers here");
      }
    };
    return [(await gl.init({ threads: 2 })).threads, countWrongResults(gl)];
  });
  assert.deepEqual(started, [1, 0]);
});

for (const form of ["name", "url", "path", "bytes", "module"]) {
  test(`the binary can be given by ${form}`, async () => {
    const started = await inNewProcess(async (gl, form) => {
      const url = new URL(import.meta.resolve("gradlens/simd128-threads.wasm"));
      const bytes = (await import("node:fs")).readFileSync(url);
      const path = "pkg/dist/simd128-threads.wasm";
      const wasm = { name: "simd128-threads", url, path, bytes, module: new WebAssembly.Module(bytes) }[form];
      return [(await gl.init({ wasm })).binary, gl.ones([3]).sum().item()];
    }, form);
    assert.deepEqual(started, ["simd128-threads", 3]);
  });
}

test("a wrong option is a TensorError that names the cause, and init works afterwards", async () => {
  const messages = await inNewProcess(async (gl) => {
    const emptyModule = Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0);
    const messages = [];
    for (const options of [
      { threads: 0 },
      { threads: 1.5 },
      { wasm: "avx" },
      { wasm: emptyModule },
      { wasm: "no.wasm" },
    ]) {
      messages.push(await gl.init(options).catch((error) => error instanceof gl.TensorError && error.message));
    }
    await gl.init();
    return [...messages, String(gl.ones([3]).sum().item())];
  });
  const expected = [
    /threads must .* got 0/,
    /got 1\.5/,
    /no binary named avx/,
    /not one of gradlens's/,
    /no\.wasm/,
    /^3$/,
  ];
  for (const [i, pattern] of expected.entries()) assert.match(messages[i], pattern);
});
