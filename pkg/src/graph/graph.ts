// A captured computation: its nodes, its plain forms, and running it again.

import { jvp, noGrad } from "../autodiff.ts";
import { expectOptions, TensorError } from "../errors.ts";
import { Tensor, tensor } from "../tensor.ts";
import type { TensorLike } from "../types.ts";
import { Assembly, type CapturedNode, type Detail } from "./assemble.ts";
import { addGradients, timeParts } from "./contributions.ts";
import { toDot } from "./dot.ts";
import { quietly } from "./events.ts";
import { formatShape } from "./format.ts";
import { fusedKernels } from "./fusion.ts";
import { snapshotOf, tensorsOf } from "./plain.ts";
import { ancestry, asLeaf, replay } from "./replay.ts";
import { rerun } from "./rerun.ts";
import type { GraphSnapshot, Problem, Step } from "./snapshot.ts";
import { expectLimit } from "./summary.ts";
import type { Tape } from "./tape.ts";

const MAX_CELLS = 64;

export interface SnapshotOptions {
  /** How many elements of each tensor to keep. The default is 256, and fewer in a large graph. */
  maxValues?: number;
  /** Also list the `kernels` that `compile` would fuse the nodes into. */
  fusion?: boolean;
}

/** How one user of a node fed one element of its gradient: the sum of `upstream * local` over `count` cells. */
export interface Feed {
  from: number;
  count: number;
  /** The 64 that add the most. `index` is row-major in the user, and `local` is that cell's derivative. */
  cells: { index: number; upstream: number; local: number }[];
}

/** What `capture` returns. It holds ordinary tensors, and needs no freeing. */
export class Graph {
  /** Every node, inputs before their users. A node's `id` is its index. */
  readonly nodes: CapturedNode[];
  readonly inputs: CapturedNode[];
  readonly outputs: CapturedNode[];
  /** The order in which values, contributions to gradients, and updates came. */
  readonly steps: Step[];
  readonly #assembly: Assembly;
  readonly #detail: Detail;
  readonly #entries: WeakMap<Tensor, number>;
  /** By entry: its value on the CPU, with floats as `float64`. */
  readonly #widened = new Map<number, Promise<Tensor>>();

  /** @internal */
  constructor(tape: Tape, detail: Detail, entries = new WeakMap<Tensor, number>()) {
    const assembly = new Assembly(tape, detail);
    quietly(() => addGradients(assembly));
    this.steps = assembly.timeline();
    timeParts(assembly);
    this.nodes = assembly.nodes;
    this.inputs = tape.inputs.map((entry) => assembly.nodeOf[entry]!);
    this.outputs = tape.outputs.map((entry) => assembly.nodeOf[entry]!);
    this.#assembly = assembly;
    this.#detail = detail;
    this.#entries = entries;
  }

  /** The node of a tensor that the captured code made or used. */
  nodeOf(tensor: Tensor): CapturedNode | undefined {
    return this.#assembly.nodeOf[this.#entries.get(tensor) ?? -1];
  }

  /** The first op that threw, made a NaN, or made an infinity that did harm. The graph must be on the CPU. */
  get problem(): Problem | undefined {
    return this.#snapshotNow("problem", 1).problem;
  }

  /**
   * Runs the recorded ops on new inputs, of the same shapes as before, and returns the graph of that run with its
   * gradients. Other tensors and random draws keep their captured values, and nothing outside the graph changes.
   */
  run(inputs: readonly TensorLike[]): Graph {
    const { tape } = this.#assembly;
    if (!Array.isArray(inputs) || inputs.length !== tape.inputs.length) {
      throw new TensorError(`run: expected an array of ${tape.inputs.length} inputs, as the graph was captured with`);
    }
    const values = inputs.map((input, i) => quietly(() => likeNode("run", `input ${i}`, input, this.inputs[i])));
    const wanted = this.#assembly.entryOf.filter((entry) => entry !== undefined);
    return new Graph(rerun(tape, values, wanted), this.#detail);
  }

  /**
   * The value of node `id` if the nodes in `replacements` had other values. It is computed on the CPU with every float
   * as `float64`, which makes it fit for finite differences.
   */
  async evaluate(id: number, replacements: ReadonlyMap<number, TensorLike> = new Map()): Promise<Tensor> {
    const { entries } = this.#assembly.tape;
    const wanted = this.#entryOf("evaluate", id);
    const replaced = new Map<number, Tensor>();
    for (const [node, value] of replacements) {
      const entry = this.#entryOf("evaluate", node);
      const given = value instanceof Tensor ? await value.cpu() : value;
      const like = { dtype: wideType(entries[entry].value), device: "cpu" } as const;
      replaced.set(
        entry,
        quietly(() => expectShape("evaluate", `node ${node}`, tensor(given, like), this.nodes[node])),
      );
    }
    const leaves = new Map<number, Tensor>();
    for (const entry of ancestry(entries, [wanted], (entry) => replaced.has(entry))) {
      if (!entries[entry].code && !replaced.has(entry)) leaves.set(entry, await this.#widen(entry));
    }
    const leaf = (entry: number, value: Tensor) => leaves.get(entry) ?? value;
    return quietly(() => noGrad(() => replay(entries, [wanted], { replaced, leaf, wide: true }).get(wanted)!.clone()));
  }

  /** The cells that fed the element at the row-major `index` of the gradient of node `id`, for each of its users. */
  async explain(id: number, index: number): Promise<Feed[]> {
    const { entries } = this.#assembly.tape;
    const entry = this.#entryOf("explain", id);
    const { value, contributions, shape } = this.nodes[id];
    if (!Number.isInteger(index) || index < 0 || index >= value!.numel) {
      throw new TensorError(`explain: node ${id} has ${value!.numel} elements, and no element ${index}`);
    }
    const feeds: Feed[] = [];
    const latest = contributions.filter(({ of }) => of === contributions.at(-1)!.of);
    for (const from of new Set(latest.flatMap((contribution) => contribution.from ?? []))) {
      const user = this.#entryOf("explain", from);
      const first = this.nodes[from].partOf === undefined ? entries[user].call!.start : user;
      // The user's other operands are held still, even those that depend on this node.
      const outside = ancestry(entries, [user], (each) => each < first).filter((each) => each < first);
      const column = quietly(() => {
        const oneHot = new Float32Array(value!.numel).fill(1, index, index + 1);
        const tangent = tensor(oneHot, { shape, dtype: value!.dtype, device: value!.device });
        const apply = (moved: Tensor) => {
          const replaced = new Map(outside.map((each) => [each, each === entry ? moved : entries[each].value]));
          return replay(entries, [user], { replaced, leaf: (leaf) => entries[leaf].value }).get(user)!;
        };
        return jvp(apply, [value!], [tangent])[1];
      });
      const [locals, upstreams] = await Promise.all(
        [column, this.nodes[from].grad!].map(async (t) => (await t.cpu()).toTypedArray()),
      );
      const cells: Feed["cells"] = [];
      for (const [index, local] of locals.entries())
        if (local !== 0) cells.push({ index, upstream: upstreams[index], local });
      cells.sort((a, b) => Math.abs(b.upstream * b.local) - Math.abs(a.upstream * a.local));
      feeds.push({ from, count: cells.length, cells: cells.slice(0, MAX_CELLS) });
    }
    return feeds;
  }

  /** The graph as plain data, on any device. */
  async snapshot(options: SnapshotOptions = {}): Promise<GraphSnapshot> {
    expectOptions("snapshot", options, ["maxValues", "fusion"]);
    expectLimit("snapshot", "maxValues", options.maxValues);
    const remote = [...tensorsOf(this.nodes)].filter((tensor) => tensor.device !== "cpu");
    const copies = new Map(await Promise.all(remote.map(async (tensor) => [tensor, await tensor.cpu()] as const)));
    const snapshot = snapshotOf(
      this.#assembly,
      this.steps,
      options.maxValues,
      (tensor) => copies.get(tensor) ?? tensor,
    );
    return options.fusion ? { ...snapshot, kernels: quietly(() => fusedKernels(this.#assembly)) } : snapshot;
  }

  /** The same as `snapshot()`, without waiting. The graph must be on the CPU. */
  toJSON(): GraphSnapshot {
    return this.#snapshotNow("toJSON");
  }

  /** The graph in Graphviz's DOT language. It must be on the CPU. */
  toDot(): string {
    return toDot(this.#snapshotNow("toDot", 1));
  }

  #snapshotNow(op: string, maxValues?: number): GraphSnapshot {
    if (this.nodes.some((node) => node.kind !== "constant" && node.value?.device === "webgpu")) {
      throw new TensorError(`${op}: the graph's values are on the GPU; use \`await graph.snapshot()\``, "device");
    }
    return snapshotOf(this.#assembly, this.steps, maxValues, (tensor) => tensor);
  }

  #entryOf(op: string, id: number): number {
    const entry = Number.isInteger(id) ? this.#assembly.entryOf[id] : undefined;
    if (entry === undefined) throw new TensorError(`${op}: the graph has no value with the id ${String(id)}`);
    return entry;
  }

  #widen(entry: number): Promise<Tensor> {
    const { value } = this.#assembly.tape.entries[entry];
    const widen = async () => {
      const local = await value.cpu();
      return quietly(() => local.to(wideType(local)));
    };
    if (!this.#widened.has(entry)) this.#widened.set(entry, widen());
    return this.#widened.get(entry)!;
  }
}

const wideType = ({ dtype }: Tensor) => (dtype === "float32" ? "float64" : dtype);

function expectShape(op: string, role: string, value: Tensor, node: CapturedNode): Tensor {
  const [expected, actual] = [formatShape(node.shape), formatShape(value.shape)];
  if (expected !== actual)
    throw new TensorError(`${op}: ${role} was captured with shape ${expected}, got ${actual}`, "shape");
  return value;
}

/** A new value for a node, as a leaf that wants a gradient if the node did. */
function likeNode(op: string, role: string, input: TensorLike, node: CapturedNode): Tensor {
  const { dtype, device } = node.value!;
  const value = input instanceof Tensor ? input : tensor(input, { dtype, device });
  for (const [kind, expected, actual] of [
    ["dtype", dtype, value.dtype],
    ["device", device, value.device],
  ] as const) {
    if (expected !== actual)
      throw new TensorError(`${op}: ${role} was captured with ${kind} ${expected}, got ${actual}`, kind);
  }
  return asLeaf(expectShape(op, role, value, node), node.requiresGrad);
}
