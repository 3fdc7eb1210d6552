// What the inspector shows of one node, beyond what a snapshot holds.
import type * as gl from "gradlens";
import { LIMITS } from "../sandbox/limits.ts";
import type { Detail, Feed, Focus, Spread } from "../sandbox/protocol.ts";
import { readHistogram, readPlanes } from "./planes.ts";

const MAX_CELLS = 128 * 128;

export async function detailOf(graph: gl.Graph, { id, arrived, cell }: Focus): Promise<Detail | undefined> {
  const node = graph.nodes[id];
  if (!node) return undefined;
  const contributions = node.contributions.slice(0, arrived);
  const gradient = contributions.at(-1)?.total;
  const detail: Detail = { id, value: await spreadOf(node.value), gradient: await spreadOf(gradient) };
  if (!gradient || cell === undefined || cell >= gradient.numel) return detail;

  const feeds: Feed[] = [];
  for (const { from, count, cells } of await graph.explain(id, cell)) {
    if (feeds.length === LIMITS.feeds || !contributions.some((contribution) => contribution.from === from)) continue;
    const { grad } = graph.nodes[from];
    feeds.push({ from, count, cells, upstream: grad && (await readPlanes(grad, MAX_CELLS)) });
  }
  return { ...detail, feeds };
}

async function spreadOf(tensor?: gl.Tensor): Promise<Spread | undefined> {
  return tensor && { planes: await readPlanes(tensor, MAX_CELLS), histogram: await readHistogram(tensor) };
}
