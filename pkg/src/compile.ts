// `compile`: takes a call's arguments and result apart into tensors and the rest. The engine does the tracing.

import { expectFunction, TensorError } from "./errors.ts";
import * as internal from "./generated/internal.ts";
import { Tensor } from "./tensor.ts";
import { withTracedState } from "./traced-state.ts";

/** One kernel of a compiled function. */
export interface KernelSummary {
  /** The primitive, such as `"conv"` or `"elementwise"`. */
  kernel: string;
  /** The ops whose work it does, in order, such as `"relu"` or `"relu backward"`. */
  ops: string[];
  /** The shape of its result. */
  shape: number[];
}

export interface Compiled<A extends unknown[], R> {
  (...args: A): R;
  /** The kernels that a call with these arguments runs. It traces if it has to, and runs nothing. */
  plan(...args: A): KernelSummary[];
}

/** Puts a value together again around other tensors. */
type Rebuild = (tensors: Tensor[]) => unknown;

const MAX_DEPTH = 32;

const functions = new FinalizationRegistry((id: number) => internal.forgetCompiled(id));
const identities = new WeakMap<object, number>();
const symbols = new Map<symbol, number>();
let lastIdentity = 0;

/**
 * `fn`, traced once for each signature and then replayed as fused kernels.
 *
 * Plain JavaScript in `fn` (counters, logging, numbers from a closure) runs only while tracing. In all else a call
 * gives what `fn` would: results, writes to tensors, `grad`, random state and optimizer state.
 */
export function compile<A extends unknown[] = Tensor[], R = unknown>(fn: (...args: A) => R): Compiled<A, R> {
  expectFunction("compile", fn);
  let id: number | undefined;

  function send<T>(
    to: (id: number, key: string, body: () => unknown, ...tensors: Tensor[]) => T,
    self: unknown,
    args: A,
  ): T {
    if (id === undefined) {
      id = internal.newCompiled();
      functions.register(compiled, id);
    }
    const tensors: Tensor[] = [];
    const key = keyOf(args, tensors, 0) + (self === undefined ? "" : identityOf(Object(self)));
    const body = (...standIns: Tensor[]): unknown =>
      run(() => {
        // Without a trace of its own, the engine hands back the caller's tensors.
        if (standIns.every((standIn, i) => standIn === tensors[i])) return fn.apply(self, args);
        return withCopiedArguments(args, standIns, (copies) => fn.apply(self, copies));
      });
    return to(id, key, body, ...tensors);
  }

  function compiled(this: unknown, ...args: A): R {
    const result = send(internal.compile, this, args);
    return (result instanceof Tensor ? result : result[1](result[0])) as R;
  }

  return Object.assign(compiled, {
    plan: (...args: A) => send(internal.plan, undefined, args) as KernelSummary[],
  });
}

/** Calls the function for the engine, and gives it the result in the form that it keeps. */
function run(call: () => unknown): Tensor | [Tensor[], Rebuild] {
  const [result, applyWrites] = withTracedState(call);
  if (result instanceof Promise) throw new TensorError("compile: the function must not be async", "trace");
  if (result instanceof Tensor && !applyWrites) return result;
  const tensors: Tensor[] = [];
  return [tensors, finisher(takeApart(result, tensors, 0), applyWrites)];
}

/** Calls `fn` with stand-ins in copies of the arguments, and refuses a change to those, which the caller would miss. */
function withCopiedArguments<A extends unknown[]>(args: A, standIns: Tensor[], fn: (args: A) => unknown): unknown {
  const copies = takeApart(args, [], 0)(standIns) as A;
  const [before, result, after] = [keyOf(copies, [], 0), fn(copies), [] as Tensor[]];
  if (keyOf(copies, after, 0) === before && after.every((tensor, i) => tensor === standIns[i])) return result;
  throw new TensorError(
    "compile: the function changes an array or object that it is given; return the new tensor, or write with `copy_`",
    "trace",
  );
}

/** Apart from `run`, so that the plan does not keep that call's arguments alive through a closure. */
function finisher(rebuild: Rebuild, applyWrites: (() => void) | undefined): Rebuild {
  return (tensors) => {
    applyWrites?.();
    return rebuild(tensors);
  };
}

/** The entries of an array or plain object. Anything else is opaque. */
function entriesOf(value: unknown, depth: number): [string, unknown][] | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  if (value instanceof Map || value instanceof Set)
    throw new TensorError("compile: pass and return arrays and plain objects, not a Map or Set");
  if (depth > MAX_DEPTH)
    throw new TensorError("compile: an argument or result contains itself, or is nested too deeply");
  const isPlain = Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return isPlain ? Object.entries(value) : undefined;
}

/** Moves the tensors in `value` to `tensors`. */
function takeApart(value: unknown, tensors: Tensor[], depth: number): Rebuild {
  if (value instanceof Tensor) return pick(tensors.push(value) - 1);
  const before = tensors.length;
  const parts = entriesOf(value, depth)?.map(([name, item]) => [name, takeApart(item, tensors, depth + 1)] as const);
  // A call's own arguments go through as they are where they can; a result is new on every call.
  return parts && (tensors.length > before || depth === 0) ? assemble(parts, Array.isArray(value)) : constant(value);
}

const pick =
  (index: number): Rebuild =>
  (tensors) =>
    tensors[index];

const constant =
  (value: unknown): Rebuild =>
  () =>
    value;

const assemble =
  (parts: (readonly [string, Rebuild])[], isArray: boolean): Rebuild =>
  (tensors) => {
    const fields = Object.fromEntries(parts.map(([name, rebuild]) => [name, rebuild(tensors)]));
    return isArray ? Object.assign([], fields) : fields;
  };

/** Moves the tensors in `value` to `tensors`, and describes the rest: data by value, and other objects by identity. */
function keyOf(value: unknown, tensors: Tensor[], depth: number): string {
  if (value instanceof Tensor) {
    tensors.push(value);
    return "t";
  }
  if (Array.isArray(value) && depth <= MAX_DEPTH) return `[${value.map((item) => keyOf(item, tensors, depth + 1))}]`;
  if (ArrayBuffer.isView(value) && "length" in value) return `${value.constructor.name}(${value})`;
  const entries = entriesOf(value, depth);
  if (entries) return `{${entries.map(([name, item]) => JSON.stringify(name) + keyOf(item, tensors, depth + 1))}}`;
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "symbol" || Object(value) === value) return identityOf(value as object);
  return Object.is(value, -0) ? "-0" : typeof value + value;
}

function identityOf(value: object | symbol): string {
  const known = (typeof value === "symbol" ? symbols : identities) as Map<unknown, number>;
  if (!known.has(value)) known.set(value, ++lastIdentity);
  return `#${known.get(value)}`;
}
