// What a node holds at a position on the timeline.

import type { GraphNode, Summary } from "../graph/snapshot.ts";

/** A value or gradient, or `pending` if it comes later, or `none` if it never does. */
export type Reading = Summary | "pending" | "none";

/** The node's value after `step` steps. `null` is the end of the timeline. */
export function valueAt(node: GraphNode, step: number | null): Reading {
  return node.step > (step ?? Infinity) ? "pending" : (node.value ?? "none");
}

/** The sum of the contributions that have reached the node after `step` steps. */
export function gradientAt(node: GraphNode, step: number | null): Reading {
  const latest = node.contributions.findLast((contribution) => contribution.step <= (step ?? Infinity));
  return latest?.total ?? (node.contributions.length > 0 ? "pending" : "none");
}
