// Makes the snapshot of a graph, by putting a summary in the place of each tensor.

import type { Tensor } from "../tensor.ts";
import type { Assembly, CapturedNode } from "./assemble.ts";
import { quietly } from "./events.ts";
import { Diagnosis } from "./problem.ts";
import { type GraphNode, type GraphSnapshot, SNAPSHOT_VERSION, type Step, type Summary } from "./snapshot.ts";
import { DEFAULT_MAX_VALUES, summaryOf } from "./summary.ts";

/** A large graph keeps fewer values of each tensor, so that its snapshot has about this many in all. */
const VALUE_BUDGET = 100_000;
const MIN_VALUES = 16;

export function tensorsOf(nodes: CapturedNode[]): Set<Tensor> {
  const tensors = new Set<Tensor>();
  for (const { value, contributions, update } of nodes) {
    if (value) tensors.add(value);
    if (update) tensors.add(update.value).add(update.change);
    for (const contribution of contributions) tensors.add(contribution.value).add(contribution.total);
  }
  return tensors;
}

/** Copies a record without the fields that are `undefined`, as JSON would. */
function defined<T extends object>(record: T): T {
  const kept: Partial<T> = {};
  for (const key in record) if (record[key] !== undefined) kept[key] = record[key];
  return kept as T;
}

function plainNode(node: CapturedNode, summaries: Map<Tensor | undefined, Summary>): GraphNode {
  const { id, kind, op, name, inputs, partOf, group, source, pass, shape, dtype, requiresGrad, step } = node;
  const [value, grad] = [summaries.get(node.value), summaries.get(node.grad)];
  const contributions = node.contributions.map(({ from, of, formula, value, total, step }) =>
    defined({ from, of, formula, value: summaries.get(value)!, total: summaries.get(total)!, step }),
  );
  const update = node.update && {
    ...node.update,
    value: summaries.get(node.update.value)!,
    change: summaries.get(node.update.change)!,
  };
  return defined({
    id,
    kind,
    op,
    name,
    inputs,
    partOf,
    group,
    source,
    pass,
    shape,
    dtype,
    requiresGrad,
    value,
    grad,
    contributions,
    update,
    step,
  });
}

/** `onCpu` gives the CPU's copy of each of the graph's tensors. */
export function snapshotOf(
  assembly: Assembly,
  steps: Step[],
  maxValues: number | undefined,
  onCpu: (tensor: Tensor) => Tensor,
): GraphSnapshot {
  const { tape, nodeOf } = assembly;
  const tensors = [...tensorsOf(assembly.nodes)];
  const share = Math.min(Math.max(Math.floor(VALUE_BUDGET / tensors.length), MIN_VALUES), DEFAULT_MAX_VALUES);
  const summaries = new Map(tensors.map((tensor) => [tensor, summaryOf(onCpu(tensor), maxValues ?? share)]));
  const nodes = assembly.nodes.map((node) => plainNode(node, summaries));
  const [inputs, outputs] = [tape.inputs, tape.outputs].map((list) => list.map((entry) => nodeOf[entry]!.id));
  const losses = nodes.filter((node) => node.contributions.some(({ of }) => of === node.id)).map((node) => node.id);
  const results = new Set([...outputs, ...losses]);
  const problem = quietly(() => new Diagnosis(assembly, nodes, onCpu).firstProblem(steps, results));
  return defined({
    version: SNAPSHOT_VERSION,
    nodes,
    groups: tape.groups.map(defined),
    inputs,
    outputs,
    steps: [...steps],
    problem,
  });
}
