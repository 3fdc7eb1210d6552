// State on the JavaScript side that a compiled function has to respect: `train`/`eval` modes, and schedules.

import { TensorError } from "./errors.ts";
import * as internal from "./generated/internal.ts";

/** What the function that is being traced has done to flags. */
interface FlagLog {
  /** The value that each flag had when it was read, unless it had been set first. */
  read: Map<Flag, boolean>;
  set: Map<Flag, boolean>;
}

let log: FlagLog | undefined;

/** A boolean that is part of the signature of any compiled function that reads it. */
export class Flag {
  #value: boolean;

  constructor(value: boolean) {
    this.#value = value;
  }

  get value(): boolean {
    const set = log?.set.get(this);
    if (set === undefined) log?.read.set(this, this.#value);
    return set ?? this.#value;
  }

  set value(value: boolean) {
    if (log) log.set.set(this, value);
    else this.#value = value;
  }
}

/** Calls `fn`. If that traces it, this guards the trace by the flags it read, and also returns what sets those it set. */
export function withTracedState<T>(fn: () => T): [T, (() => void)?] {
  if (log || !internal.isTracing()) return [fn()];
  const { read, set }: FlagLog = { read: new Map(), set: new Map() };
  log = { read, set };
  try {
    const result = fn();
    if (read.size > 0) internal.guardTrace(guard([...read]));
    return set.size > 0 ? [result, writer([...set])] : [result];
  } finally {
    log = undefined;
  }
}

const guard = (read: [Flag, boolean][]) => (): boolean => read.every(([flag, value]) => flag.value === value);

const writer = (set: [Flag, boolean][]) => (): void => {
  for (const [flag, value] of set) flag.value = value;
};

/** Runs `change` now, or while tracing, has every call of the compiled function run it at this point. */
export function effect(change: () => void): void {
  if (log) internal.deferInTrace(() => void change());
  else change();
}

/** Refuses to hand a traced function a number that would be baked into its plan. */
export function forbidWhileTracing(what: string): void {
  if (log)
    throw new TensorError(`cannot read ${what} inside a compiled function, since it changes between calls`, "trace");
}
