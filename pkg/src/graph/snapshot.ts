// A captured graph as plain data, which survives `JSON.stringify` and `postMessage`.

/** The format that this release writes and reads. */
export const SNAPSHOT_VERSION = 1;

/** Groups nested deeper than this are merged into the one around them. */
export const MAX_GROUP_DEPTH = 32;

/** JSON has no NaN or infinity, so those are spelled out. `Number(element)` gives the number back. */
export type Element = number | "NaN" | "Infinity" | "-Infinity";

/** The parts of a training step. */
export type Pass = "forward" | "backward" | "update";

/** Some of a tensor's elements, and statistics of all of them. */
export interface Summary {
  /** The shape of the leading corner that `values` holds: the tensor's own shape if it was small enough. */
  corner: number[];
  /** That corner, in row-major order. */
  values: Element[];
  /** `min`, `max`, `mean` and `rms` are over the finite elements, and 0 if there are none. */
  min: number;
  max: number;
  mean: number;
  rms: number;
  /** The number of elements, and how many of them are zero, NaN and infinite. */
  count: number;
  zeros: number;
  nans: number;
  infinities: number;
}

/** A place in the caller's code. gradlens stores it and hands it back; the units are the caller's. */
export interface Source {
  line: number;
  from?: number;
  to?: number;
}

/** A piece of a derivative formula: text, the value of a node, or the gradient of a node. */
export type Term = string | { value: number } | { grad: number };

/** What one use of a value added to that value's gradient. `T` is a tensor, or a summary of one. */
export interface Contribution<T = Summary> {
  /** The node that used the value. It is absent from the seed that starts a backward pass. */
  from?: number;
  /** The node being differentiated: the L of ∂L/∂x. */
  of: number;
  /** The derivative rule. It is empty for a seed, and where the rule is too long to write out. */
  formula: Term[];
  /** What arrived, summed over any dims that were broadcast. */
  value: T;
  /** The gradient so far, this contribution included. */
  total: T;
  /** The position on the timeline from which it has arrived. */
  step: number;
}

/** What an optimizer, or an in-place write after the backward pass, did to a parameter. */
export interface Update<T = Summary> {
  /** The op that wrote. */
  op: string;
  /** The new value, and the new value minus the old. */
  value: T;
  change: T;
  /** The position on the timeline from which it has happened. */
  step: number;
}

/** A tensor in the graph, with the op that made it. */
export interface GraphNode<T = Summary> {
  /** Its index in `nodes`. Inputs come before their users, and parts before the op that they belong to. */
  id: number;
  /** A `parameter` is a leaf that wants a gradient, an `input` any other leaf, and a `constant` a plain number. */
  kind: "input" | "parameter" | "constant" | "op";
  /** The op that the user called, such as `softmax`. A leaf repeats its kind. */
  op: string;
  name?: string;
  inputs: number[];
  /** Set on the steps of an op's formula, whose last step has that op's value. */
  partOf?: number;
  /** The innermost group around it, as an index into `groups`. */
  group?: number;
  source?: Source;
  /** `backward` marks the ops of a gradient's own graph. */
  pass: Pass;
  shape: number[];
  dtype: string;
  requiresGrad: boolean;
  /** Absent from an op that threw. */
  value?: T;
  /** The last contribution's total. Absent where no gradient arrived. */
  grad?: T;
  /** In order of arrival. */
  contributions: Contribution<T>[];
  update?: Update<T>;
  /** The position on the timeline from which it has its value. Leaves have theirs from 0. */
  step: number;
}

/** A module, function call or loop whose nodes can be folded away. */
export interface Group {
  name: string;
  /** The group around it, which comes earlier in `groups`. */
  parent?: number;
  source?: Source;
}

/** One move on the timeline: `node` gets its value, a contribution to its gradient, or its update. */
export interface Step {
  pass: Pass;
  node: number;
}

/** The first thing that went wrong: an op threw, or made a NaN, or made an infinity that did harm. */
export interface Problem extends Step {
  kind: "error" | "nan" | "infinity";
  /** One sentence with the op, the pass and the operands. In the backward pass `node` is the op whose rule did it. */
  message: string;
  /** The position on the timeline from which it has happened. */
  step: number;
}

/** A kernel that `compile` would launch, with the nodes whose work it does. */
export interface FusedKernel {
  name: string;
  nodes: number[];
}

/** What `Graph.toJSON()` and `Graph.snapshot()` give, and `<gradlens-graph>` draws. */
export interface GraphSnapshot {
  version: typeof SNAPSHOT_VERSION;
  nodes: GraphNode[];
  groups: Group[];
  inputs: number[];
  outputs: number[];
  /** The timeline. At position `n`, from 0 to `steps.length`, the first `n` of these have happened. */
  steps: Step[];
  problem?: Problem;
  /** Present when the snapshot was taken with `fusion`. */
  kernels?: FusedKernel[];
}
