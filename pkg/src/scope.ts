// Freeing memory early, which no program has to do.

import { glue } from "./engine.ts";
import { expectFunction, TensorError } from "./errors.ts";
import { Tensor } from "./tensor.ts";

/** The tensors that the innermost open scope will free. */
let members: Tensor[] | undefined;

/** Puts a new tensor in the open scope, if there is one. */
export function adopt(tensor: Tensor): void {
  members?.push(tensor);
}

/** Runs `fn` as if no scope were open, for tensors that the library itself keeps. */
export function unscoped<T>(fn: () => T): T {
  const outer = members;
  members = undefined;
  try {
    return fn();
  } finally {
    members = outer;
  }
}

/** Runs `fn`, then frees the tensors that it made, except those in its result: alone, or in arrays and objects. */
export function scope<T>(fn: () => T): T {
  expectFunction("scope", fn);
  const outer = members;
  const made: Tensor[] = [];
  let result: T | undefined;
  if (!outer) glue.pauseSweeps(true);
  members = made;
  try {
    result = fn();
    if (result instanceof Promise) throw new TensorError("scope: the function must not be async");
    return result;
  } finally {
    members = outer;
    const kept = reachableFrom(result);
    for (const tensor of made) {
      if (kept.has(tensor)) adopt(tensor);
      else tensor.dispose();
    }
    if (!outer) glue.pauseSweeps(false);
  }
}

function reachableFrom(root: unknown): Set<unknown> {
  const found = new Set([root]);
  // A set's iterator also visits what is added meanwhile.
  for (const value of found) {
    if (typeof value !== "object" || value === null || value instanceof Tensor || ArrayBuffer.isView(value)) continue;
    for (const child of value instanceof Map || value instanceof Set ? value.values() : Object.values(value)) {
      found.add(child);
    }
  }
  return found;
}

/**
 * The bytes that the engine holds on each device. Tensors that lie unused move to JavaScript's own heap, and do not
 * count until they are used again.
 */
export function memory(): { cpuBytes: number; gpuBytes: number } {
  return { cpuBytes: glue.allocatedBytes(false), gpuBytes: glue.allocatedBytes(true) };
}
