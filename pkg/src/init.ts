// Starting the library.

import type { Binary } from "./binaries.ts";
import { attach, glue } from "./engine.ts";
import { expectOptions, TensorError } from "./errors.ts";
import * as internal from "./generated/internal.ts";
import { freezer } from "./handles.ts";
import { host } from "./host.ts";
import { type Engine, type LoadOptions, load } from "./loader.ts";
import type { Device } from "./types.ts";

export interface InitOptions extends LoadOptions {
  /** Where new tensors go. `"auto"` takes WebGPU if there is one, and otherwise the CPU. The default is `"cpu"`. */
  device?: Device | "auto";
}

/** What `init` settled on. */
export interface Runtime {
  device: Device;
  binary: Binary;
  /** The number of threads that did start. */
  threads: number;
}

let starting: Promise<Engine> | undefined;

/**
 * Loads the engine, and picks the device for new tensors.
 *
 * Calling it again is cheap, and may change that device. `threads` and `wasm` count on the first call only.
 */
export async function init(options: InitOptions = {}): Promise<Runtime> {
  expectOptions("init", options, ["device", "threads", "wasm"]);
  const { device: wanted = "cpu", ...loading } = options;
  if (!["cpu", "webgpu", "auto"].includes(wanted)) {
    throw new TensorError(`init: \`device\` must be "cpu", "webgpu" or "auto", got ${String(wanted)}`);
  }
  starting ??= start(loading);
  const { binary, threads } = await starting;
  const device = wanted === "cpu" ? wanted : await startGpu(wanted === "auto");
  internal.setDefaultDevice(device);
  return { device, binary, threads };
}

async function start(options: LoadOptions): Promise<Engine> {
  const engine = await load(options).catch((cause: Error) => {
    starting = undefined;
    throw new TensorError(`init: ${cause.message}`, "device", { cause });
  });
  attach(engine);
  glue.connect({ ...host, ...freezer });
  return engine;
}

async function startGpu(isOptional: boolean): Promise<Device> {
  try {
    await glue.initGpu();
    return "webgpu";
  } catch (error) {
    if (isOptional) return "cpu";
    throw error;
  }
}
