// The raw record of a capture: every value, the primitive that made it, and what flowed back to it.

import type { Tensor } from "../tensor.ts";
import type { Primitive } from "./events.ts";
import type { Group, Pass, Source } from "./snapshot.ts";

/** One value. Entries refer to each other by their index on the tape, and only ever to earlier ones. */
export interface Entry {
  /** The values as they were, safe from later writes. */
  value: Tensor;
  /** Whether gradients flow through it. */
  tracked: boolean;
  /** The primitive that made it. A leaf has none. */
  op?: string;
  elementwise?: boolean;
  /** What it was computed from. A leaf has inputs if it is an earlier value in a new role. */
  inputs: number[];
  /** The inputs that no gradient flows back to. */
  cut?: boolean[];
  /** How to compute it again. Without this, a change in its inputs cannot be followed. */
  code?: Primitive[2];
  /** The user-level op that made it. */
  call?: Call;
  /** The number that it stands for, if it is an operand such as the 2 of `x.mul(2)`. */
  constant?: number;
  name?: string;
  source?: Source;
  group?: number;
  /** Whether the user has pointed it out, so that it gets a node even if nothing uses it. */
  labelled?: boolean;
}

/** One user-level op. */
export interface Call {
  op: string;
  /** `update` is an optimizer's step or other arithmetic on finished gradients, which gets no nodes. */
  pass: Pass;
  operands: number[];
  /** The range of the entries that it made. */
  start: number;
  end: number;
  /** Those of them that it returned. Absent if it threw. */
  results?: number[];
  source?: Source;
  group?: number;
  time: number;
}

/** What the rule of the primitive `from` sent back to its input `to`. A seed comes from nowhere. */
export interface Flow {
  from?: number;
  to: number;
  formula: string;
  value: number;
  time: number;
}

/** One backward pass. */
export interface Sweep {
  flows: Flow[];
  /** For each entry that it reached, the entry of its whole gradient, after any hooks. */
  gradients: Map<number, number>;
}

/** A write to a parameter. */
export interface Write {
  op: string;
  target: number;
  value: Tensor;
  time: number;
}

export interface Tape {
  entries: Entry[];
  calls: Call[];
  sweeps: Sweep[];
  writes: Write[];
  groups: Group[];
  inputs: number[];
  outputs: number[];
  /** Orders calls, flows and writes among each other. */
  clock: number;
}

export function emptyTape(): Tape {
  return { entries: [], calls: [], sweeps: [], writes: [], groups: [], inputs: [], outputs: [], clock: 0 };
}

/** A call's operands, followed by any other values from outside it that it read. */
export function inputsOf({ entries }: Tape, call: Call): number[] {
  const read = entries.slice(call.start, call.end).flatMap((entry) => (entry.op ? entry.inputs : []));
  const operands = new Set(call.operands);
  return [...call.operands, ...new Set(read.filter((input) => input < call.start && !operands.has(input)))];
}
