// Writes a snapshot in Graphviz's DOT language.

import { formatShape, formatSummary } from "./format.ts";
import type { GraphNode, GraphSnapshot } from "./snapshot.ts";

/** Lines as one quoted string, in which nothing is an escape, an entity or the closing quote. */
function quote(...lines: string[]): string {
  const plain = (line: string) =>
    line
      .replace(/\p{Cc}/gu, " ")
      .replace(/["\\]/g, "\\$&")
      .replaceAll("&", "&amp;");
  return `"${lines.map(plain).join("\\n")}"`;
}

function statement({ id, kind, op, name, shape, value, grad }: GraphNode): string {
  if (kind === "constant" && value) return `n${id} [label=${quote(formatSummary(value))}, shape=plain];`;
  const lines = [name ? `${name} = ${op}` : op, `shape ${formatShape(shape)}`];
  if (value) lines.push(`value ${formatSummary(value)}`);
  if (grad) lines.push(`grad ${formatSummary(grad)}`);
  return `n${id} [label=${quote(...lines)}];`;
}

export function toDot({ nodes, groups }: GraphSnapshot): string {
  const shown = nodes.filter((node) => node.partOf === undefined);
  const top: string[] = [];
  const bodies = groups.map((): string[] => []);
  for (const node of shown) (bodies[node.group ?? -1] ?? top).push(statement(node));
  // Children come after their parents, so going backwards closes each cluster before the one around it.
  for (const [id, { name, parent }] of [...groups.entries()].reverse()) {
    const cluster = [`subgraph cluster_${id} {`, `label=${quote(name)};`, bodies[id].join("\n"), "}"];
    if (bodies[id].length > 0) (bodies[parent ?? -1] ?? top).push(cluster.join("\n"));
  }
  const edges = shown.flatMap(({ id, inputs }) => inputs.map((input) => `n${input} -> n${id};`));
  return ["digraph {", "rankdir=LR;", "node [shape=box, style=rounded];", ...top, ...edges, "}", ""].join("\n");
}
