// What the engine asks of JavaScript. `src/bindings/host.rs` is the other side.

import { pushAll, TYPED_ARRAYS } from "./arguments.ts";
import { detach, view, wasm } from "./engine.ts";
import { ERROR_KINDS, TensorError } from "./errors.ts";
import { handleOf } from "./handles.ts";
import type { TypedArray } from "./types.ts";

/** The status of a call that has delivered an error. */
export const FAILED = -2;

let delivery: unknown;
let thrown: unknown;
let panic: string | undefined;

/** Takes the result or error that the last call delivered. */
export function delivered(): unknown {
  const value = delivery;
  delivery = undefined;
  return value;
}

/** Shuts the engine down after an exception has torn through it, and returns the error to throw. */
export function crashed(cause: unknown): TensorError {
  const reason = `the gradlens engine has crashed, which is a bug in it: ${panic ?? String(cause)}`;
  detach(reason);
  return new TensorError(reason, "device", { cause });
}

export const host = {
  handle: handleOf,

  deliver(value: unknown): void {
    delivery = value;
  },

  /** A callback's own exception comes out as it is. */
  error(kind: number, message: string): unknown {
    if (ERROR_KINDS[kind] !== "callback") return new TensorError(message, ERROR_KINDS[kind]);
    const error = thrown;
    thrown = undefined;
    return error;
  },

  panicked(message: string): void {
    panic = message;
  },

  /** Calls `fn` and pushes its result. Returns false if it threw. */
  invoke(fn: (...args: unknown[]) => unknown, args: unknown[]): boolean {
    try {
      pushAll([fn(...args)]);
      return true;
    } catch (error) {
      wasm.clearStack();
      thrown = error;
      return false;
    }
  },

  /** A copy of some of the engine's memory, or nothing if there is no room for one. */
  typedArray(kind: number, address: number, bytes: number): TypedArray | undefined {
    try {
      const source = view(address, bytes);
      const Type = (TYPED_ARRAYS[kind] ?? Float64Array) as Float32ArrayConstructor;
      // Copying from a typed array spares the zeroing that `slice` does first.
      return new Type(new Uint8Array(source).buffer);
    } catch {
      return undefined;
    }
  },
};
