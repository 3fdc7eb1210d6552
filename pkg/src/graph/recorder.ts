// Starts and stops captures, and lets the code inside one name its tensors and group its ops.

import { expectFunction, expectOptions, TensorError } from "../errors.ts";
import { Tensor } from "../tensor.ts";
import type { Detail } from "./assemble.ts";
import { quietly, sight } from "./events.ts";
import { Graph } from "./graph.ts";
import { Scribe } from "./scribe.ts";
import { differentiate, open, scribes } from "./session.ts";
import { MAX_GROUP_DEPTH, type Source } from "./snapshot.ts";
import { expectLimit } from "./summary.ts";
import { emptyTape } from "./tape.ts";

const DEFAULT_MAX_OPS = 100_000;
const MAX_NAME_LENGTH = 200;

export interface CaptureOptions extends Detail {
  /** Asked as each op begins, for the place in your code that called it. */
  source?: () => Source | undefined;
  /** One op more than this throws. The default is 100,000. */
  maxOps?: number;
}

/** A capture that is under way. */
export interface Recording {
  /**
   * Ends it and returns the graph, up to the op that threw if one did. If no backward pass has run, the first scalar
   * among `outputs` that wants a gradient is differentiated, without touching any `grad`.
   */
  stop(outputs?: unknown): Graph;
  /** Ends it and keeps nothing. */
  discard(): void;
}

/** Where each tensor was labelled, which outlasts any one capture. */
const sources = new WeakMap<Tensor, Source>();

const shorten = (name: unknown) => String(name).slice(0, MAX_NAME_LENGTH);

/** The tensors in a value: itself, or its items or fields to any depth. */
function tensorsIn(root: unknown): Tensor[] {
  const seen = new Set();
  const visit = (value: unknown): Tensor[] => {
    if (value instanceof Tensor) return [value];
    if (typeof value !== "object" || !value || ArrayBuffer.isView(value) || seen.has(value)) return [];
    seen.add(value);
    return Object.values(value).flatMap(visit);
  };
  return visit(root);
}

function finish(scribe: Scribe, outputs: Tensor[]): WeakMap<Tensor, number> {
  const { tape } = scribe;
  tape.outputs = quietly(() => sight(outputs).map((output) => scribe.resolve(output)));
  // A pass that built a differentiable gradient was only a step on the way to the loss.
  const isFinal = (gradients: Map<number, number>) => [...gradients.values()].every((id) => !tape.entries[id].tracked);
  const loss = outputs.findIndex((output) => output.numel === 1 && output.requiresGrad);
  const isDone = tape.sweeps.some(({ flows, gradients }) => flows[0]?.to === tape.outputs[loss] || isFinal(gradients));
  if (loss >= 0 && !isDone) differentiate(scribe, [outputs[loss]]);
  const entries = new WeakMap<Tensor, number>();
  for (const [id, entry] of tape.entries.entries()) {
    const tensor = scribe.tensors[id];
    if (!tensor) continue;
    if (tensor.name !== undefined) entry.name ??= shorten(tensor.name);
    entry.source = sources.get(tensor) ?? entry.source;
    if (!entries.has(tensor) || entry.op || entry.code) entries.set(tensor, id);
  }
  return entries;
}

function begin(op: string, options: CaptureOptions, inputs: Tensor[]): Recording {
  expectOptions(op, options, ["source", "parts", "gradientGraph", "maxOps"]);
  const { source = () => undefined, maxOps = DEFAULT_MAX_OPS, ...detail } = options;
  expectFunction(`${op}'s \`source\``, source);
  expectLimit(op, "maxOps", maxOps);
  const sightings = sight(inputs);
  const scribe = new Scribe(emptyTape(), source, maxOps);
  const discard = open(scribe);
  scribe.tape.inputs = quietly(() => sightings.map((input) => scribe.resolve(input)));
  const stop = (outputs?: unknown) => {
    if (!scribes.has(scribe)) throw new TensorError("stop: this capture has already ended");
    let entries: WeakMap<Tensor, number>;
    try {
      entries = finish(scribe, tensorsIn(outputs));
    } finally {
      discard();
    }
    return new Graph(scribe.tape, detail, entries);
  };
  return { stop, discard };
}

/** Records every op from now until `stop`, across any `await`. Results are the same as without it. */
export function startCapture(options: CaptureOptions = {}): Recording {
  return begin("startCapture", options, []);
}

/**
 * Calls `fn(...inputs)` once and returns what it did as a graph, with a value and a gradient on every node. `fn` may
 * call `backward` itself, or just return a loss, in which case no `grad` changes.
 */
export function capture<Inputs extends readonly unknown[] | []>(
  fn: (...inputs: Inputs) => unknown,
  inputs?: Inputs,
  options: CaptureOptions = {},
): Graph {
  expectFunction("capture", fn);
  const given = inputs ?? [];
  if (!Array.isArray(given)) throw new TensorError("capture: expected the inputs as an array, such as `[x]`");
  const tensors = given.filter((input) => input instanceof Tensor);
  const recording = begin("capture", options, tensors);
  try {
    const result = fn(...(given as unknown as Inputs));
    if (result instanceof Promise) throw new TensorError("capture: the function must not be async; use `startCapture`");
    return recording.stop(result);
  } finally {
    recording.discard();
  }
}

/** Whether ops are being captured. */
export function isCapturing(): boolean {
  return scribes.size > 0;
}

function nameTensor(tensor: Tensor, name: string, labelled: boolean): void {
  tensor.name ??= name;
  for (const scribe of scribes) {
    const entry = scribe.tape.entries[quietly(() => scribe.resolve(sight([tensor])[0]))];
    entry.name ??= shorten(tensor.name);
    entry.labelled ||= labelled;
    entry.group = scribe.group;
    scribe.tape.clock++;
  }
}

/** Gives a tensor a name for captured graphs, unless it has one, and returns it. Anything else passes through. */
export function label<T>(value: T, name: string, source?: Source): T {
  if (!(value instanceof Tensor)) return value;
  if (source && !sources.has(value)) sources.set(value, source);
  nameTensor(value, name, true);
  return value;
}

/** Names a module's own tensor and puts it in the open group. It gets a node only if an op uses it. */
export function labelMember(member: unknown, name: string): void {
  if (member instanceof Tensor) nameTensor(member, name, false);
}

/** Puts the ops that follow in a group, which a viewer can fold, until the returned function is called. */
export function enterGroup(name: string, source?: Source): () => void {
  const outer = [...scribes].map((scribe) => {
    const { group: parent, tape } = scribe;
    let depth = 0;
    for (let at = parent; at !== undefined; at = tape.groups[at].parent) depth++;
    // Groups in which nothing happened are taken back, so that a long loop of plain JavaScript leaves no trace.
    const [groups, entered] = [tape.groups.length, tape.clock];
    if (depth < MAX_GROUP_DEPTH) scribe.group = tape.groups.push({ name: shorten(name), parent, source }) - 1;
    return () => {
      if (!scribes.has(scribe)) return;
      if (entered === tape.clock) tape.groups.length = Math.min(groups, tape.groups.length);
      scribe.group = parent;
    };
  });
  return () => {
    for (const leave of outer.splice(0)) leave();
  };
}
