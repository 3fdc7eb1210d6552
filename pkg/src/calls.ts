// Calls the engine's declared functions.

import { pushAll } from "./arguments.ts";
import { wasm } from "./engine.ts";
import { TensorError } from "./errors.ts";
import { handleOf } from "./handles.ts";
import { crashed, delivered, FAILED } from "./host.ts";
import { Tensor } from "./tensor.ts";

/** What follows the tensor in a call that needs no stack, as the engine numbers it. */
const [NOTHING, NUMBER, SLOT] = [0, 1, 2];
const STACKED = -1;

/** The function that the engine declares at `index`. */
export function bind<F>(index: number, name: string): F {
  return named(name, (...args: unknown[]) => call(index, name, args)) as F;
}

/** The same function, as a method of its first argument. */
export function bindMethod(index: number, name: string): unknown {
  return named(name, function (this: unknown, ...args: unknown[]) {
    const other = args[0];
    if (isResident(this) && args.length <= 1) {
      if (args.length === 0) return enter(index, this.slot, NOTHING, 0);
      if (typeof other === "number") return enter(index, this.slot, NUMBER, other);
      if (isResident(other)) return enter(index, this.slot, SLOT, other.slot);
    }
    return call(index, name, [this, ...args]);
  });
}

function named<F>(name: string, fn: F): F {
  return Object.defineProperty(fn, "name", { value: name });
}

function isResident(value: unknown): value is Tensor {
  return value instanceof Tensor && value.slot >= 0;
}

function call(index: number, name: string, args: unknown[]): unknown {
  try {
    pushAll(args);
  } catch (error) {
    wasm.clearStack();
    throw error instanceof TensorError ? new TensorError(`${name}: ${error.message}`, error.kind) : error;
  }
  return enter(index, args.length, STACKED, 0);
}

/** `first` is a tensor's slot, or for a `STACKED` call the number of arguments. */
function enter(index: number, first: number, kind: number, second: number): unknown {
  let status: number;
  try {
    status = kind === STACKED ? wasm.call(index, first) : wasm.callOnTensor(index, first, kind, second);
  } catch (trap) {
    throw trap instanceof TensorError ? trap : crashed(trap);
  }
  if (status >= 0) return handleOf(status);
  if (status === FAILED) throw delivered();
  return delivered();
}
