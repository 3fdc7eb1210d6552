// The running WebAssembly instance, and its memory.

import { TensorError } from "./errors.ts";
import type { Engine } from "./loader.ts";

/** The instance's own exports, which take and give plain numbers. */
export let wasm = absent<Engine["exports"]>("call `await init()` before using gradlens");
/** The exports that pass strings and objects. */
export let glue = wasm as unknown as Engine["glue"];

let heap: Uint8Array = new Uint8Array();

/** Stands in for an engine that cannot be called, so that no call has to ask whether it can. */
function absent<T extends object>(reason: string): T {
  return new Proxy({} as T, {
    get() {
      throw new TensorError(reason);
    },
  });
}

export function attach(engine: Engine): void {
  // A plain copy, since V8 looks up the properties of an exports object slowly.
  wasm = { ...engine.exports };
  glue = engine.glue;
}

/** Refuses all further calls, since a trap leaves the engine's state broken. */
export function detach(reason: string): void {
  wasm = absent(reason);
  glue = absent(reason);
}

/** A view of the engine's memory, valid until the next call into it. */
export function view(address: number, length: number): Uint8Array {
  const start = address >>> 0;
  const end = start + (length >>> 0);
  // Growth empties the old view, or if memory is shared leaves it short.
  if (heap.length <= end) heap = new Uint8Array(wasm.memory.buffer);
  return heap.subarray(start, end);
}
