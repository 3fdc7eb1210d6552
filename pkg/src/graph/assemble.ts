// Turns a tape into the graph that a user sees: one node for each op that they called.

import type { Tensor } from "../tensor.ts";
import { ancestry } from "./replay.ts";
import type { GraphNode, Pass, Step } from "./snapshot.ts";
import { type Call, inputsOf, type Tape } from "./tape.ts";

/** A node of a `Graph`, whose values and gradients are tensors. */
export interface CapturedNode extends GraphNode<Tensor> {
  /** The names of the groups around it, outermost first. */
  scope: string[];
}

/** What a capture shows besides the ops that were called. */
export interface Detail {
  /** The steps inside ops such as `crossEntropy` become nodes too. The default is true. */
  parts?: boolean;
  /** The ops of every backward pass become nodes, as those of `createGraph` always do. */
  gradientGraph?: boolean;
}

/** Something that happens on the timeline, and the record that is to learn when. */
interface Moment extends Step {
  time: number;
  record: { step: number };
}

export class Assembly {
  readonly tape: Tape;
  readonly nodes: CapturedNode[] = [];
  /** By node: the entry of its value. */
  readonly entryOf: (number | undefined)[] = [];
  /** By entry: the node that has its value. */
  readonly nodeOf: (CapturedNode | undefined)[] = [];
  /** By entry: the node of the user-level op that it is a step of, and its own node among that op's parts. */
  readonly ownerOf: (CapturedNode | undefined)[] = [];
  readonly partOf: (CapturedNode | undefined)[] = [];
  readonly moments: Moment[] = [];

  constructor(tape: Tape, { parts = true, gradientGraph = false }: Detail) {
    this.tape = tape;
    const { shown, used } = select(tape, gradientGraph);
    const results = new Map(shown.flatMap((call) => (call.results ?? []).map((result) => [result, call])));
    for (const [id, entry] of tape.entries.entries()) {
      const call = results.get(id);
      if (call) this.#addOp(call, id, parts);
      else if (used.has(id)) this.nodeOf[id] = this.#addNode(id, { name: entry.name ?? (entry.op && "gradient") });
    }
    const last = shown.at(-1);
    if (last && !last.results) this.#addOp(last, undefined, false);
    this.#hoistLeaves();
  }

  /** Numbers the moments, and returns them as the timeline. */
  timeline(): Step[] {
    this.moments.sort((a, b) => a.time - b.time);
    for (const [position, { record }] of this.moments.entries()) record.step = position + 1;
    for (const node of this.nodes) if (node.partOf !== undefined) node.step = this.nodes[node.partOf].step;
    return this.moments.map(({ pass, node }) => ({ pass, node }));
  }

  /** Adds a leaf, unless `details` say otherwise. */
  #addNode(id: number | undefined, details: Partial<CapturedNode>): CapturedNode {
    const { value, tracked = false, constant, name, source, group } = this.tape.entries[id ?? -1] ?? {};
    const kind = constant !== undefined ? "constant" : tracked ? "parameter" : "input";
    const node: CapturedNode = {
      id: this.nodes.length,
      kind,
      op: kind,
      name,
      inputs: [],
      group,
      scope: [],
      source,
      pass: "forward",
      shape: value?.shape ?? [],
      dtype: value?.dtype ?? "",
      requiresGrad: tracked,
      value,
      grad: undefined,
      contributions: [],
      step: 0,
    };
    this.nodes.push(Object.assign(node, details));
    this.entryOf.push(id);
    return node;
  }

  /** Adds the node for one result of a call, or without `result` for a call that threw. */
  #addOp(call: Call, result: number | undefined, withParts: boolean): void {
    const { op, pass, source, group, time } = call;
    const steps: number[] = [];
    for (let id = result ?? -1; id >= call.start && !this.ownerOf[id]; id--) if (!this.nodeOf[id]) steps.push(id);
    steps.reverse();
    if (withParts) this.#addParts(call, steps);
    const inputs = this.#idsOf(call.results?.length === 1 ? inputsOf(this.tape, call) : call.operands);
    const node = this.#addNode(result, { kind: "op", op, inputs, pass, source, group });
    for (const id of steps) {
      this.ownerOf[id] = node;
      if (this.partOf[id]) this.partOf[id].partOf = node.id;
    }
    if (result !== undefined) this.nodeOf[result] = node;
    this.moments.push({ time, pass, node: node.id, record: node });
  }

  /** Adds the steps of an op's formula, if it has several. A side computation that no gradient enters is one step. */
  #addParts({ start, pass, source, group }: Call, steps: number[]): void {
    const { entries } = this.tape;
    const isMain = (id: number) => entries[id].tracked || !entries[steps.at(-1)!].tracked;
    const read = new Set(steps.filter(isMain).flatMap((id) => entries[id].inputs));
    const shown = steps.filter((id) => isMain(id) || read.has(id) || entries[id].constant !== undefined);
    if (shown.filter((id) => entries[id].op).length < 2) return;
    const isOutside = (id: number) => id < start || this.partOf[id] !== undefined;
    for (const id of shown) {
      let { op, inputs, value } = entries[id];
      if (op && !inputs.every(isOutside)) {
        op = value.dtype === "bool" ? "mask" : "f";
        inputs = ancestry(entries, inputs, isOutside).filter(
          (each) => isOutside(each) && entries[each].constant === undefined,
        );
      }
      const details = op && { kind: "op" as const, op, inputs: this.#idsOf(op === "square" ? [inputs[0]] : inputs) };
      this.partOf[id] = this.#addNode(id, { ...details, name: undefined, pass, source, group });
    }
  }

  #idsOf(entries: number[]): number[] {
    return entries.flatMap((entry) => (this.nodeOf[entry] ?? this.partOf[entry])?.id ?? []);
  }

  /** Moves each leaf out to a group that holds all its users, and fills in every node's scope. */
  #hoistLeaves(): void {
    const { groups } = this.tape;
    for (const user of this.nodes) {
      for (const leaf of user.inputs.map((id) => this.nodes[id]).filter((input) => input.kind !== "op")) {
        // A parent comes before its children, so the later of two groups cannot contain the other.
        for (let other = user.group; leaf.group !== undefined && leaf.group !== other;) {
          if (other === undefined || leaf.group > other) leaf.group = groups[leaf.group].parent;
          else other = groups[other].parent;
        }
      }
    }
    const scopes: string[][] = [];
    for (const { name, parent } of groups) scopes.push([...(scopes[parent ?? -1] ?? []), name]);
    for (const node of this.nodes) node.scope = scopes[node.group ?? -1] ?? [];
  }
}

/** Picks the calls that get nodes, and the entries that they and the user need to see. */
function select(tape: Tape, gradientGraph: boolean): { shown: Call[]; used: Set<number> } {
  const { entries, calls, sweeps } = tape;
  const used = new Set([...tape.inputs, ...tape.outputs]);
  const gradients = new Set(sweeps.flatMap((sweep) => [...sweep.gradients.values()]));
  /** Values that only served to initialise a parameter. */
  const absorbed = new Set(entries.flatMap((entry) => (!entry.op && entry.tracked && entry.code ? entry.inputs : [])));
  const isShown: Record<Pass, (result: number) => boolean> = {
    forward: (result) => used.has(result) || !absorbed.has(result),
    backward: (result) => (gradientGraph || entries[result].tracked) && (used.has(result) || gradients.has(result)),
    update: () => false,
  };
  const shown: Call[] = [];
  for (const call of calls.slice().reverse()) {
    // A detached copy that nothing uses was only made to look at the values.
    if (call.op === "detach" && !call.results?.some((id) => used.has(id) || entries[id].name)) continue;
    // An op that threw matters only if the program stopped there.
    const shows = call.results?.some(isShown[call.pass]) ?? (call === calls.at(-1) && call.pass === "forward");
    if (shows) shown.push(call);
    if (!shows && (call.pass !== "forward" || !call.results?.length)) continue;
    for (const input of inputsOf(tape, call)) (shows ? used : absorbed).add(input);
  }
  for (const [id, entry] of entries.entries()) if (entry.labelled && !entry.op && !absorbed.has(id)) used.add(id);
  return { shown: shown.reverse(), used };
}
