// Fetches, compiles and instantiates the engine.

import { type Binary, bestBinary, binaryUrl } from "./binaries.ts";
import { nodeModule } from "./node.ts";
import { defaultThreads, sharesMemory, startThreads } from "./threads.ts";
import { type Exports, type Glue, glues } from "./wasm/glue.ts";

const MAX_THREADS = 128;

export interface LoadOptions {
  /** How many threads CPU kernels may use. The default is the cores, up to 8, where cross-origin isolated, or else 1. */
  threads?: number;
  /** The binary to run in place of the fastest one: its name, its URL, its bytes or its compiled module. */
  wasm?: Binary | (string & {}) | URL | BufferSource | WebAssembly.Module;
}

export interface Engine {
  /** The functions that wasm-bindgen wraps. */
  glue: Glue;
  /** The instance's own exports, for calls too hot for a wrapper. */
  exports: Exports;
  binary: Binary;
  /** The number of threads that did start. */
  threads: number;
}

/** Starts the engine. Call it once. */
export async function load({ threads = defaultThreads(), wasm }: LoadOptions = {}): Promise<Engine> {
  if (!Number.isInteger(threads) || threads < 1 || threads > MAX_THREADS) {
    throw new Error(`threads must be a whole number from 1 to ${MAX_THREADS}, got ${String(threads)}`);
  }
  const module = await compile(wasm ?? bestBinary({ threads: threads > 1 && sharesMemory() }));
  const binary = nameOf(module);
  const threaded = binary.endsWith("threads");
  if (threaded && !sharesMemory())
    throw new Error(`${binary} needs shared memory, and so a cross-origin-isolated page`);
  const glue = glues[binary] as Glue;
  const exports = await glue.default({ module_or_path: module });
  return { glue, exports, binary, threads: threaded ? await startThreads(module, exports, threads) : 1 };
}

async function compile(wasm: NonNullable<LoadOptions["wasm"]>): Promise<WebAssembly.Module> {
  if (typeof wasm === "string" && /^[\w-]+$/.test(wasm)) return compile(binaryUrl(wasm as Binary));
  if (wasm instanceof WebAssembly.Module && !(wasm instanceof URL)) return wasm;
  if (typeof wasm !== "string" && !(wasm instanceof URL)) return WebAssembly.compile(wasm as BufferSource);
  // Node's fetch refuses files, so there anything without a scheme is a path.
  const files = nodeModule("node:fs/promises");
  if (files && !/^(https?|data|blob):/.test(String(wasm))) {
    return WebAssembly.compile(await files.readFile(String(wasm).startsWith("file:") ? new URL(wasm) : wasm));
  }
  const response = await fetch(wasm);
  if (!response.ok) throw new Error(`fetching ${wasm} gave status ${response.status}`);
  const type = response.headers.get("Content-Type");
  // Compiling during the download needs this content type, which not every static server sends.
  if (type === "application/wasm") return WebAssembly.compileStreaming(response);
  if (type?.startsWith("text/html")) throw new Error(`fetching ${wasm} gave a page, not the engine's binary`);
  const body =
    type === "application/gzip" ? response.body?.pipeThrough(new DecompressionStream("gzip")) : response.body;
  return WebAssembly.compile(await new Response(body).arrayBuffer());
}

/** The build writes each binary's name into a section of its own. */
function nameOf(module: WebAssembly.Module): Binary {
  const name = new TextDecoder().decode(WebAssembly.Module.customSections(module, "gradlens")[0]);
  if (!Object.hasOwn(glues, name)) throw new Error("this WebAssembly module is not one of gradlens's binaries");
  return name as Binary;
}
