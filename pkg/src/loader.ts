// Fetches, compiles and instantiates the engine.

import { type Binary, bestBinary, binaryUrl } from "./binaries.ts";
import { type Exports, type Glue, glues } from "./wasm/glue.ts";

export interface LoadOptions {
  /** How many threads CPU kernels may use. The default is every core on a cross-origin-isolated page, or else 1. */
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
export async function load({ threads = 1, wasm }: LoadOptions = {}): Promise<Engine> {
  const module = await compile(wasm ?? bestBinary({ threads: threads > 1 }));
  const binary = nameOf(module);
  const glue = glues[binary] as Glue;
  const exports = await glue.default({ module_or_path: module });
  return { glue, exports, binary, threads: 1 };
}

async function compile(wasm: NonNullable<LoadOptions["wasm"]>): Promise<WebAssembly.Module> {
  if (typeof wasm === "string" && /^[\w-]+$/.test(wasm)) return compile(binaryUrl(wasm as Binary));
  if (wasm instanceof WebAssembly.Module && !(wasm instanceof URL)) return wasm;
  if (typeof wasm !== "string" && !(wasm instanceof URL)) return WebAssembly.compile(wasm as BufferSource);
  if (String(wasm).startsWith("file:") && "process" in globalThis) {
    // Node's fetch refuses files. Bundlers do not follow getBuiltinModule, as they would an import.
    const files = (globalThis as unknown as NodeGlobals).process.getBuiltinModule("node:fs/promises");
    return WebAssembly.compile(await files.readFile(new URL(wasm)));
  }
  const response = await fetch(wasm);
  if (!response.ok) throw new Error(`fetching ${wasm} gave status ${response.status}`);
  // Compiling during the download needs the right content type, which not every static server sends.
  return response.headers.get("Content-Type") === "application/wasm"
    ? WebAssembly.compileStreaming(response)
    : WebAssembly.compile(await response.arrayBuffer());
}

/** The build writes each binary's name into a section of its own. */
function nameOf(module: WebAssembly.Module): Binary {
  const name = new TextDecoder().decode(WebAssembly.Module.customSections(module, "gradlens")[0]);
  if (!Object.hasOwn(glues, name)) throw new Error("this WebAssembly module is not one of gradlens's binaries");
  return name as Binary;
}

interface NodeGlobals {
  process: { getBuiltinModule(name: "node:fs/promises"): { readFile(file: URL): Promise<BufferSource> } };
}
