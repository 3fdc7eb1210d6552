// Checks that data from a worker, a file or a stranger is a snapshot that is safe to draw.

import * as v from "valibot";
import {
  type Element,
  type GraphSnapshot,
  MAX_GROUP_DEPTH,
  SNAPSHOT_VERSION,
  type Summary,
} from "../graph/snapshot.ts";

const MAX_ITEMS = 1_000_000;
const MAX_RANK = 32;

const text = v.pipe(v.string(), v.maxLength(10_000));
const natural = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const list = <Item extends v.GenericSchema>(item: Item, limit = MAX_ITEMS) =>
  v.pipe(
    v.custom<unknown[]>(
      (input) => Array.isArray(input) && input.length <= limit,
      `expected a list of at most ${limit}`,
    ),
    v.array(item),
  );

const isNatural = (input: unknown) => Number.isSafeInteger(input) && (input as number) >= 0;
const isElement = (input: unknown): input is Element =>
  typeof input === "number" || input === "NaN" || input === "Infinity" || input === "-Infinity";

/** Summaries are most of a snapshot, so they are checked in place instead of copied field by field. */
function isSummary(input: unknown): boolean {
  const { corner, values, min, max, mean, rms, count, zeros, nans, infinities } = (input ?? {}) as Summary;
  if (!Array.isArray(corner) || corner.length > MAX_RANK || !Array.isArray(values)) return false;
  return (
    [min, max, mean, rms].every(Number.isFinite) &&
    [...corner, count, zeros, nans, infinities].every(isNatural) &&
    values.length === corner.reduce((product, size) => product * size, 1) &&
    values.findIndex((value) => !isElement(value)) < 0
  );
}

const summary = v.custom<Summary>(isSummary, "expected the summary of a tensor");
const pass = v.picklist(["forward", "backward", "update"]);
const source = v.optional(v.object({ line: natural, from: v.optional(natural), to: v.optional(natural) }));

const contribution = v.object({
  from: v.optional(natural),
  of: natural,
  formula: list(v.union([text, v.object({ value: natural }), v.object({ grad: natural })]), 1000),
  value: summary,
  total: summary,
  step: natural,
});

const node = v.object({
  id: natural,
  kind: v.picklist(["input", "parameter", "constant", "op"]),
  op: text,
  name: v.optional(text),
  inputs: list(natural),
  partOf: v.optional(natural),
  group: v.optional(natural),
  source,
  pass,
  shape: list(natural, MAX_RANK),
  dtype: text,
  requiresGrad: v.boolean(),
  value: v.optional(summary),
  grad: v.optional(summary),
  contributions: list(contribution),
  update: v.optional(v.object({ op: text, value: summary, change: summary, step: natural })),
  step: natural,
});

const schema = v.object({
  version: v.literal(SNAPSHOT_VERSION),
  nodes: list(node),
  groups: list(v.object({ name: text, parent: v.optional(natural), source })),
  inputs: list(natural),
  outputs: list(natural),
  steps: list(v.object({ pass, node: natural })),
  problem: v.optional(
    v.object({ kind: v.picklist(["error", "nan", "infinity"]), message: text, pass, node: natural, step: natural }),
  ),
  kernels: v.optional(list(v.object({ name: text, nodes: list(natural) }))),
});

/** Says which reference, if any, is dangling or could form a cycle. */
function brokenReference({ nodes, groups, inputs, outputs, steps, problem, kernels }: GraphSnapshot) {
  const exists = (id: number | undefined) => id === undefined || id < nodes.length;
  const depths: number[] = [];
  for (const [id, { parent }] of groups.entries()) {
    if (parent !== undefined && parent >= id) return `group ${id} comes before its parent`;
    depths[id] = parent === undefined ? 1 : depths[parent] + 1;
    if (depths[id] > MAX_GROUP_DEPTH) return `groups nest more than ${MAX_GROUP_DEPTH} deep`;
  }
  for (const [position, { id, inputs, partOf, group, contributions }] of nodes.entries()) {
    if (id !== position) return `node ${position} has the id ${id}`;
    if (inputs.some((input) => input >= id)) return `node ${id} comes before one of its inputs`;
    if (group !== undefined && group >= groups.length) return `node ${id} is in a missing group`;
    if (partOf !== undefined && (!exists(partOf) || partOf <= id || nodes[partOf].partOf !== undefined)) {
      return `node ${id} cannot be part of node ${partOf}`;
    }
    for (const { from, of, formula } of contributions) {
      const operands = formula.map((term) => (typeof term === "string" ? 0 : "value" in term ? term.value : term.grad));
      if (![from, of, ...operands].every(exists)) return `the gradient of node ${id} refers to a missing node`;
    }
  }
  const lists = [
    inputs,
    outputs,
    steps.map((step) => step.node),
    [problem?.node],
    ...(kernels ?? []).map((k) => k.nodes),
  ];
  return lists.every((ids) => ids.every(exists)) ? undefined : "it lists a missing node";
}

const checked = new WeakSet<object>();

/** Returns `input` as a snapshot, or throws a `TypeError` that says why it is not one. */
export function parseSnapshot(input: unknown): GraphSnapshot {
  if (checked.has(input as object)) return input as GraphSnapshot;
  const result = v.safeParse(schema, input, { abortEarly: true });
  const fault = result.success
    ? brokenReference(result.output)
    : `${v.getDotPath(result.issues[0]) ?? "snapshot"}: ${result.issues[0].message.slice(0, 200)}`;
  if (fault || !result.success) throw new TypeError(`Not a version ${SNAPSHOT_VERSION} graph snapshot: ${fault}`);
  checked.add(result.output);
  return result.output;
}
