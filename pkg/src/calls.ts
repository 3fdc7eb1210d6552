// Calls the engine's declared functions.

import { pushAll } from "./arguments.ts";
import { wasm } from "./engine.ts";
import { TensorError } from "./errors.ts";
import { handleOf } from "./handles.ts";
import { crashed, delivered, FAILED } from "./host.ts";

/** The function that the engine declares at `index`. */
export function bind<F>(index: number, name: string): F {
  return named(name, (...args: unknown[]) => call(index, name, args)) as F;
}

/** The same function, as a method of its first argument. */
export function bindMethod(index: number, name: string): unknown {
  return named(name, function (this: unknown, ...args: unknown[]) {
    return call(index, name, [this, ...args]);
  });
}

function named<F>(name: string, fn: F): F {
  return Object.defineProperty(fn, "name", { value: name });
}

function call(index: number, name: string, args: unknown[]): unknown {
  try {
    pushAll(args);
  } catch (error) {
    wasm.clearStack();
    throw error instanceof TensorError ? new TensorError(`${name}: ${error.message}`, error.kind) : error;
  }
  let status: number;
  try {
    status = wasm.call(index, args.length);
  } catch (trap) {
    throw crashed(trap);
  }
  if (status >= 0) return handleOf(status);
  if (status === FAILED) throw delivered();
  return delivered();
}
