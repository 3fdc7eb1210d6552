// Writes the engine's events onto a tape, working out which recorded value each tensor holds.

import { TensorError } from "../errors.ts";
import * as internal from "../generated/internal.ts";
import type { Tensor } from "../tensor.ts";
import type { Listener, Primitive, Sighting } from "./events.ts";
import type { Source } from "./snapshot.ts";
import type { Call, Entry, Sweep, Tape } from "./tape.ts";

/** Formulas and derivative rules make several values for each op. This many is already unusual. */
const ENTRIES_PER_OP = 20;

const dataOf = ([, buffer, layout]: Sighting) => `${buffer} ${layout}`;
const detach = ([tensor]: unknown[]) => (tensor as Tensor).detach();

/** A backward pass, or the time outside any. */
interface Level {
  /** The ops that are running, outermost first, each with the length of the tape when it began. */
  open: { op: string; start: number }[];
  call?: Call;
  sweep?: Sweep;
  /** The entry that each autodiff node's latest flow went to. */
  reached: Map<number | undefined, number>;
  /** The entry whose rules are running. */
  deriving?: number;
}

export class Scribe implements Listener {
  readonly tape: Tape;
  /** The group that new ops go in. */
  group?: number;
  /** By entry: the user's own tensor, with its history. */
  readonly tensors: Tensor[] = [];
  readonly #locate: () => Source | undefined;
  readonly #maxOps: number;
  #ops = 0;
  readonly #levels: Level[] = [{ open: [], reached: new Map() }];

  /** By entry: what its tensor looked like. */
  readonly #seen: { data: string; node?: number }[] = [];
  readonly #byTensor = new WeakMap<Tensor, { data: string; node?: number; entry: number }>();
  readonly #byData = new Map<string, number>();
  readonly #byNode = new Map<number | undefined, number>();
  /** The entry that was last written into each buffer. */
  readonly #written = new Map<number, number>();

  constructor(tape: Tape, locate: () => Source | undefined, maxOps: number) {
    this.tape = tape;
    this.#locate = locate;
    this.#maxOps = maxOps;
  }

  get #level(): Level {
    return this.#levels.at(-1)!;
  }

  /** Declares that a tensor holds the value of an entry. */
  identify(sighting: Sighting, entry: number): number {
    const [tensor, , , node] = sighting;
    const data = dataOf(sighting);
    this.#byTensor.set(tensor, { data, node, entry });
    this.#byData.set(data, entry);
    if (!this.#seen[entry]) {
      this.#seen[entry] = { data, node };
      this.tensors[entry] = tensor;
      if (node !== undefined) this.#byNode.set(node, entry);
    }
    return entry;
  }

  /** The entry of a tensor that has been met before, in the same state. */
  find(sighting: Sighting): number | undefined {
    const [tensor, , , node] = sighting;
    const [data, known] = [dataOf(sighting), this.#byTensor.get(tensor)];
    if (known?.data === data && (known.node === node || this.#seen[known.entry].node === node)) return known.entry;
    const entry = this.#byNode.get(node);
    return entry !== undefined && this.#seen[entry].data === data ? entry : undefined;
  }

  /** The entry of a tensor that the user holds, which becomes a leaf if it is new. */
  resolve(sighting: Sighting): number {
    return this.identify(sighting, this.find(sighting) ?? this.#addLeaf(sighting));
  }

  /** Formulas and rules make their own aliases of the values that they read, so for them the same data is enough. */
  #resolveAlias(sighting: Sighting): number {
    const alias =
      sighting[3] === undefined && sighting[4] === undefined ? this.#byData.get(dataOf(sighting)) : undefined;
    return this.find(sighting) ?? alias ?? this.#addLeaf(sighting);
  }

  #add(sighting: Sighting, details: Omit<Entry, "value" | "tracked">): number {
    const { entries } = this.tape;
    const value = internal.preserve(sighting[0], true);
    entries.push({ value, tracked: sighting[3] !== undefined, call: this.#level.call, ...details });
    return this.identify(sighting, entries.length - 1);
  }

  #addLeaf(sighting: Sighting): number {
    const [tensor, buffer, , node, constant, isNumber] = sighting;
    const { call, sweep, deriving } = this.#level;
    if (constant !== undefined && node === undefined && (isNumber || call || sweep)) {
      return this.#add(sighting, { inputs: [], constant });
    }
    const known = this.#byTensor.get(tensor);
    const { source, group, labelled } = known ? this.tape.entries[known.entry] : ({} as Partial<Entry>);
    if (known?.data === dataOf(sighting)) {
      // The same values, but `requiresGrad` has been switched.
      return this.#add(sighting, { inputs: [known.entry], code: detach, source, group, labelled });
    }
    // It may show a write made through another view, or be something that the forward pass saved for a rule.
    const origin = this.#written.get(buffer) ?? deriving;
    return this.#add(sighting, { inputs: origin === undefined ? [] : [origin], source, group });
  }

  enter(op: string, operands: Sighting[]): void {
    const level = this.#level;
    const { entries } = this.tape;
    if (level.open.push({ op, start: entries.length }) > 1) return;
    const ids = operands.map((operand) => (level.sweep ? this.#resolveAlias(operand) : this.resolve(operand)));
    const [start, time] = [entries.length, this.tape.clock++];
    level.call = { op, pass: level.sweep ? "backward" : "forward", operands: ids, start, end: start, time };
    // A rule's ops belong where the op that they differentiate was written.
    const source = level.sweep ? entries[level.deriving ?? -1]?.call?.source : this.#locate();
    Object.assign(level.call, { source, group: this.group });
  }

  leave(results: Sighting[] | undefined): void {
    const level = this.#level;
    const { entries, calls } = this.tape;
    const [left, call] = [level.open.pop(), level.call];
    if (!left || !call) return;
    if (level.open.length > 0) {
      // A step of a formula reads better under the name of the op that asked for it.
      const steps = entries.slice(left.start).filter((entry) => entry.op);
      if (steps.length === 1 && !left.op.endsWith("_")) steps[0].op = left.op;
      return;
    }
    const made = results?.map((result) => this.#resolveResult(result)).filter((entry) => entry >= call.start);
    level.call = undefined;
    call.end = entries.length;
    const isCreation = call.operands.every((operand) => entries[operand].constant !== undefined) && !level.sweep;
    for (const id of made ?? []) {
      if (entries[id].op && !isCreation) continue;
      const { value, tracked, inputs, op } = entries[id];
      const constant = level.sweep && entries[id].constant;
      entries[id] = { value, tracked, constant, inputs: op ? [] : inputs, source: call.source, group: call.group };
    }
    call.results = made && [...new Set(made.filter((id) => entries[id].op))].sort((a, b) => a - b);
    const isFinishedGradient = ({ call, tracked }: Entry) => call && call.pass !== "forward" && !tracked;
    const readsGradient = call.operands.some((operand) => isFinishedGradient(entries[operand]));
    const isUpdate = results?.length === 0 || (readsGradient && call.results?.every((id) => !entries[id].tracked));
    if (isUpdate && !level.sweep) call.pass = "update";
    // `grad` hands out a copy of each gradient.
    if (call.op === "clone" && !level.sweep && entries[call.operands[0]].call?.pass === "backward") call.op = "grad";
    calls.push(call);
    if (call.pass === "forward" && call.results?.length) this.#ops++;
    if (results && (this.#ops > this.#maxOps || entries.length > this.#maxOps * ENTRIES_PER_OP)) {
      throw new TensorError(`capture: the graph has passed the limit of ${this.#maxOps} ops (\`maxOps\`)`, "memory");
    }
  }

  /** A result that no primitive made is an operand handed back, one partly overwritten, an alias, or new data. */
  #resolveResult(result: Sighting): number {
    const found = this.find(result);
    if (found !== undefined) return this.identify(result, found);
    const alias = this.#byData.get(dataOf(result));
    const written = this.#written.get(result[1]) ?? -1;
    const call = this.#level.call!;
    if (result[3] === undefined && written >= call.start) {
      return this.#add(result, { op: call.op, inputs: [...call.operands, written] });
    }
    if (alias === undefined || result[3] !== undefined) return this.#addLeaf(result);
    return this.#add(result, { op: "detach", elementwise: true, inputs: [alias], code: detach });
  }

  applied(primitive: Primitive, inputs: Sighting[], output: Sighting): void {
    const [name, elementwise, code] = primitive;
    const op = name.charAt(0).toLowerCase() + name.slice(1);
    if (this.#level.call) {
      const cut = inputs.map((input) => input[3] === undefined || output[3] === undefined);
      this.#add(output, { op, elementwise, code, cut, inputs: inputs.map((input) => this.#resolveAlias(input)) });
    } else if (this.#level.sweep || inputs.some((input) => this.#byData.has(dataOf(input)))) {
      // Outside any op it counts as one, unless it only shapes new data, as `tensor` does.
      this.enter(op, inputs);
      this.applied(primitive, inputs, output);
      this.leave([output]);
    }
  }

  wrote(targets: Sighting[], sources: Sighting[], copied: boolean): void {
    const { entries, writes, sweeps } = this.tape;
    const before = ([tensor]: Sighting) => this.#byTensor.get(tensor)?.entry;
    const isTarget = (source: Sighting) => targets.some(([tensor]) => tensor === source[0]);
    const inputs = sources.flatMap((source) =>
      isTarget(source) ? (before(source) ?? []) : this.#resolveAlias(source),
    );
    const op = this.#level.call?.op ?? "update";
    for (const target of targets) {
      const [tensor, buffer, , node] = target;
      const old = this.#byNode.get(node) ?? before(target);
      const value = internal.preserve(tensor, true);
      const isParameter = node !== undefined && !(copied && entries[inputs[0]]?.tracked);
      if (isParameter) {
        // Its next use finds a new leaf, which depends on this unnamed record of the write.
        entries.push({ value, tracked: false, inputs, call: this.#level.call });
        this.#written.set(buffer, entries.length - 1);
        if (old !== undefined && sweeps.length > 0) writes.push({ op, target: old, value, time: this.tape.clock++ });
      } else {
        const { shape } = tensor;
        const source = copied ? entries[inputs[0]] : undefined;
        const isResult = source?.op && source.call === this.#level.call && String(source.value.shape) === String(shape);
        const code = source && (([value]: unknown[]) => (value as Tensor).expand(shape));
        const entry = isResult
          ? this.identify(target, inputs[0])
          : this.#add(target, { op, elementwise: true, inputs, code });
        this.#written.set(buffer, entry);
        this.tensors[entry] = tensor;
      }
    }
  }

  backward(running: boolean): void {
    if (running) {
      const sweep = { flows: [], gradients: new Map() };
      this.tape.sweeps.push(sweep);
      this.#levels.push({ open: [], sweep, reached: new Map() });
    } else if (this.#level.sweep) this.#levels.pop();
  }

  seeded(node: number, seed: Sighting): void {
    this.#flow(undefined, this.#byNode.get(node), "", seed);
  }

  gradient(node: number, gradient: Sighting): void {
    const level = this.#level;
    level.deriving = level.reached.get(node);
    if (level.deriving !== undefined) level.sweep?.gradients.set(level.deriving, this.#resolveAlias(gradient));
  }

  contributed(input: number, formula: string, contribution: Sighting): void {
    const from = this.#level.deriving;
    const entry = this.tape.entries[from ?? -1];
    // The pass may run on, through a leaf, into history from before the capture.
    if (entry?.op) this.#flow(from, entry.inputs[input], formula, contribution);
  }

  #flow(from: number | undefined, to: number | undefined, formula: string, value: Sighting): void {
    const { sweep, reached } = this.#level;
    if (!sweep || to === undefined) return;
    reached.set(this.#seen[to]?.node, to);
    sweep.flows.push({ from, to, formula, value: this.#resolveAlias(value), time: this.tape.clock++ });
  }
}
