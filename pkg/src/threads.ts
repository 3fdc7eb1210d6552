// Starts the workers that lend their threads to the engine's pool (src/bindings/threads.rs).

import { nodeModule } from "./node.ts";

/** Past this, further cores are mostly hyperthreads and efficiency cores, which hold a kernel back. */
const MOST_THREADS_BY_DEFAULT = 8;
const START_TIMEOUT_MS = 10_000;

/**
 * What a worker runs. It is text, so that it needs no file of its own and no bundler rewrites it. Kernels never call
 * JavaScript, so in place of the glue every import is a function that does nothing.
 */
const JOIN_POOL = `({ module, memory }, port) => {
  const imports = {};
  for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
    (imports[from] ??= {})[name] = kind === "memory" ? memory : () => {};
  }
  const { exports } = new WebAssembly.Instance(module, imports);
  exports.__wbindgen_start();
  port.postMessage("ready");
  try {
    exports.run_pool_thread();
  } finally {
    exports.report_pool_failure();
  }
}`;

interface PoolExports {
  memory: WebAssembly.Memory;
  create_pool(helpers: number): void;
  use_pool(helpers: number): void;
}

interface Instantiation {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
}

/** A page gets threads without asking. In Node, which may be serving others, they are asked for. */
export function defaultThreads(): number {
  return globalThis.crossOriginIsolated ? Math.min(navigator.hardwareConcurrency, MOST_THREADS_BY_DEFAULT) : 1;
}

/** Whether the memory that a threaded binary asks for can be had, and sent to workers. */
export function sharesMemory(): boolean {
  if (globalThis.crossOriginIsolated === false) return false;
  try {
    // Phones may refuse to reserve so large an address range.
    return Boolean(new WebAssembly.Memory({ initial: 1, maximum: 65536, shared: true }));
  } catch {
    return false;
  }
}

/** Starts a worker for each thread but the caller's, and returns how many threads there then are. */
export async function startThreads(module: WebAssembly.Module, exports: object, threads: number): Promise<number> {
  if (threads === 1) return 1;
  const { memory, create_pool, use_pool } = exports as PoolExports;
  create_pool(threads - 1);
  const starts = await Promise.allSettled(Array.from({ length: threads - 1 }, () => startWorker({ module, memory })));
  const helpers = starts.filter(({ status }) => status === "fulfilled").length;
  use_pool(helpers);
  return helpers + 1;
}

async function startWorker(instantiation: Instantiation): Promise<void> {
  const node = nodeModule("node:worker_threads");
  let timer: number | undefined;
  await new Promise<void>((resolve, reject) => {
    // Until the worker is ready, this timer is also what keeps Node running.
    timer = setTimeout(reject, START_TIMEOUT_MS);
    if (node) {
      const source = `const port = require("node:worker_threads").parentPort;
        port.once("message", (data) => (${JOIN_POOL})(data, port));`;
      const worker = new node.Worker(source, { eval: true, execArgv: [] });
      worker.on("message", resolve);
      worker.on("error", reject);
      worker.postMessage(instantiation);
      worker.unref();
    } else {
      const source = `onmessage = ({ data }) => (${JOIN_POOL})(data, self);`;
      const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
      const worker = Object.assign(new Worker(url), { onmessage: resolve, onerror: reject });
      worker.postMessage(instantiation);
      URL.revokeObjectURL(url);
    }
  }).finally(() => clearTimeout(timer));
}
