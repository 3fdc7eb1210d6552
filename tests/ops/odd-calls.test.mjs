// No argument, however wrong, traps or hangs the engine, or gives any error but a `TensorError`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { TABLES } from "./suite.mjs";

const CALLS = 60;
/** Far longer than any of these calls takes on a busy machine. */
const HANG_MS = 120_000;

test("every export survives odd arguments", async (t) => {
  const workerData = { files: TABLES.map(([file]) => file), seed: 1, calls: CALLS };
  const worker = new Worker(new URL("odd-calls.mjs", import.meta.url), { workerData });
  let [latest, watchdog] = [];
  t.after(() => {
    clearTimeout(watchdog);
    return worker.terminate();
  });
  const { failures, made } = await new Promise((resolve, reject) => {
    watchdog = setTimeout(() => reject(new Error(`this call hangs: ${latest}`)), HANG_MS);
    worker.on("error", reject).on("message", (message) => {
      latest = message.description;
      watchdog.refresh();
      if (message.failures) resolve(message);
    });
  });
  assert.deepEqual(failures, []);
  assert.ok(made > 200 * CALLS);
});
