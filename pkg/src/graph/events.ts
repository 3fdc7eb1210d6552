// Hands the engine's events to whoever is listening. `src/inspect/relay.rs` is the other side.

import * as internal from "../generated/internal.ts";
import { unscoped } from "../scope.ts";
import type { Tensor } from "../tensor.ts";
import type { TensorLike } from "../types.ts";

/** A tensor at the moment of an event. Equal `buffer` and `layout` mean equal values. */
export type Sighting = [
  tensor: Tensor,
  buffer: number,
  layout: number,
  /** Its node in the autodiff graph, if gradients flow through it. */
  node: number | undefined,
  /** The value of every element, if it takes no memory. */
  constant: number | undefined,
  /** Whether it stands for a plain number. */
  isNumber: boolean,
];

/** An op with a derivative rule of its own. `code` applies it again: the engine's encoding, or a user's function. */
export type Primitive = [name: string, elementwise: boolean, code: Uint8Array | ((inputs: TensorLike[]) => Tensor)];

/** What a listener throws fails the op. Ops that a listener runs itself are not reported. */
export interface Listener {
  /** A user-level op begins. Those of its formula nest inside it. */
  enter(op: string, operands: Sighting[]): void;
  /** It ends, with no results if it threw. */
  leave(results: Sighting[] | undefined): void;
  applied(primitive: Primitive, inputs: Sighting[], output: Sighting): void;
  /** `targets` now hold values computed from `sources`, or if `copied` those of the one source. */
  wrote(targets: Sighting[], sources: Sighting[], copied: boolean): void;
  backward(running: boolean): void;
  seeded(node: number, seed: Sighting): void;
  /** A node's gradient is complete. `saved` has the `y`, `a` and `b` that its rules will read. */
  gradient(node: number, gradient: Sighting, saved: (Tensor | null)[]): void;
  /** The rule of the latest such node has sent something back to one of its inputs. */
  contributed(input: number, formula: string, contribution: Sighting): void;
}

const EVENTS = ["enter", "leave", "applied", "wrote", "backward", "seeded", "gradient", "contributed"] as const;

const listeners = new Set<Listener>();
let muted = false;

/** Runs the library's own work, which no listener hears of and no `scope` frees. */
export function quietly<T>(fn: () => T): T {
  const outer = muted;
  muted = true;
  try {
    return unscoped(fn);
  } finally {
    muted = outer;
  }
}

function emit<Name extends keyof Listener>(name: Name, details: Parameters<Listener[Name]>): void {
  if (muted) return;
  // All hear of it even if one objects, so that their `enter` and `leave` stay paired.
  const objections: unknown[] = [];
  for (const listener of listeners) {
    try {
      quietly(() => Reflect.apply(listener[name], listener, details));
    } catch (error) {
      objections.push(error);
    }
  }
  if (objections.length > 0) throw objections[0];
}

const relay = (event: number, details: never) => emit(EVENTS[event], details);

/** Starts reporting to `listener`, and returns the function that stops it. */
export function listen(listener: Listener): () => void {
  internal.watch(relay);
  listeners.add(listener);
  return () => {
    if (listeners.delete(listener) && listeners.size === 0) internal.watch(null);
  };
}

export const sight = (tensors: readonly TensorLike[]) => internal.sight(tensors) as Sighting[];

/** Applies an op of the user's, which listeners see as one primitive whatever it does inside. */
export function asPrimitive(name: string, inputs: TensorLike[], apply: (inputs: TensorLike[]) => Tensor): Tensor {
  if (listeners.size === 0 || muted) return apply(inputs);
  const operands = sight(inputs);
  let results: Sighting[] | undefined;
  try {
    emit("enter", [name, operands]);
    const [output] = sight([quietly(() => apply(inputs))]);
    emit("applied", [[name, false, apply], operands, output]);
    results = [output];
    return output[0];
  } finally {
    emit("leave", [results]);
  }
}

/** Runs an optimizer's step or other upkeep of training, which listeners see as one op that has no results. */
export function asUpdate<T>(name: string, operands: readonly Tensor[], update: () => T): T {
  if (listeners.size === 0) return update();
  try {
    emit("enter", [name, sight(operands)]);
    return update();
  } finally {
    emit("leave", [[]]);
  }
}
