// Calls the engine's declared functions.

import { pushAll } from "./arguments.ts";
import { wasm } from "./engine.ts";
import { TensorError } from "./errors.ts";
import { handleOf } from "./handles.ts";
import { crashed, delivered, FAILED } from "./host.ts";
import { findShortcut, tryShortcut } from "./shortcut.ts";
import type { Tensor } from "./tensor.ts";

/** A function that the engine declares, and its shortcuts for one and for two operands once they are known. */
interface Callee {
  index: number;
  name: string;
  shortcuts: number[];
}

/** The function that the engine declares at `index`. */
export function bind<F>(index: number, name: string): F {
  const callee: Callee = { index, name, shortcuts: [] };
  return named(name, (...args: unknown[]) => quickly(callee, args.length, args[0], args[1]) ?? call(callee, args)) as F;
}

/** The same function, as a method of its first argument. */
export function bindMethod(index: number, name: string): unknown {
  const callee: Callee = { index, name, shortcuts: [] };
  return named(name, function (this: unknown, ...args: unknown[]) {
    return quickly(callee, args.length + 1, this, args[0]) ?? call(callee, [this, ...args]);
  });
}

function quickly(callee: Callee, operands: number, first: unknown, second: unknown): Tensor | undefined {
  if (operands < 1 || operands > 2) return undefined;
  if (callee.shortcuts.length === 0) callee.shortcuts = [findShortcut(callee.name, 1), findShortcut(callee.name, 2)];
  const shortcut = callee.shortcuts[operands - 1] as number;
  return shortcut < 0 ? undefined : tryShortcut(shortcut, first, second);
}

function named<F>(name: string, fn: F): F {
  return Object.defineProperty(fn, "name", { value: name });
}

function call({ index, name }: Callee, args: unknown[]): unknown {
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
