// Finds which nodes `compile` would fuse, by tracing the recorded primitives.

import * as internal from "../generated/internal.ts";
import type { Tensor } from "../tensor.ts";
import type { Assembly } from "./assemble.ts";
import { ancestry, replay } from "./replay.ts";
import type { FusedKernel } from "./snapshot.ts";

/** The kernels that compute the graph's results and its parameters' gradients, each with the nodes that end in it. */
export function fusedKernels({ tape, nodes, entryOf, ownerOf }: Assembly): FusedKernel[] {
  const { entries } = tape;
  const used = new Set(nodes.flatMap((node) => node.inputs));
  const ends = nodes.filter((node) => node.kind === "op" && node.partOf === undefined && !used.has(node.id));
  const gradients = [...(tape.sweeps.at(-1)?.gradients ?? [])].filter(([of]) => !entries[of].op);
  const wanted = [
    ...tape.outputs,
    ...ends.flatMap(({ id }) => entryOf[id] ?? []),
    ...gradients.map(([, entry]) => entry),
  ];
  const isGiven = (id: number) => !entries[id].op || !entries[id].code;
  const given = ancestry(entries, wanted, isGiven).filter((id) => isGiven(id) && entries[id].constant === undefined);

  /** For each node, the position in the trace of its last launch. */
  const lastLaunches = new Map<number, number>();
  const body = (standIns: Tensor[]) => {
    let position = internal.tracePosition();
    const visit = (id: number) => {
      const before = position;
      position = internal.tracePosition();
      if (position > before && ownerOf[id]) lastLaunches.set(ownerOf[id].id, position - 1);
    };
    const replaced = new Map(given.map((id, i) => [id, standIns[i]]));
    const values = replay(entries, wanted, { replaced, leaf: (_, value) => value, visit });
    return wanted.map((id) => values.get(id));
  };
  const kernels = internal.fusedKernels(
    body,
    given.map((id) => entries[id].value),
  );
  const nodeAt = new Map([...lastLaunches].map(([node, position]) => [position, node]));
  return kernels.map(([name, launches]) => ({ name, nodes: launches.flatMap((launch) => nodeAt.get(launch) ?? []) }));
}
