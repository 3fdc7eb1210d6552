// Makes the tape that a capture would have recorded with other inputs.

import { enableGrad } from "../autodiff.ts";
import * as internal from "../generated/internal.ts";
import type { Tensor } from "../tensor.ts";
import { quietly, sight } from "./events.ts";
import { asLeaf, replay } from "./replay.ts";
import { Scribe } from "./scribe.ts";
import { differentiate, open } from "./session.ts";
import type { Tape } from "./tape.ts";

/** Replays the `wanted` entries, then takes the last backward pass again. Updates are not repeated. */
export function rerun(old: Tape, inputs: Tensor[], wanted: number[]): Tape {
  const seeds = old.sweeps.at(-1)?.flows.filter((flow) => flow.from === undefined) ?? [];
  const replaced = new Map(old.inputs.map((entry, i) => [entry, inputs[i]]));
  const leaf = (id: number, value: Tensor) => asLeaf(value, old.entries[id].tracked);
  // The ops of a gradient's own graph are recorded afresh, unless later ops read them.
  const forward = wanted.filter(
    (id) => old.entries[id].call?.pass !== "backward" && old.entries[id].constant === undefined,
  );
  const needed = [...forward, ...old.outputs, ...seeds.flatMap((seed) => [seed.to, seed.value])];
  const values = quietly(() => enableGrad(() => replay(old.entries, needed, { replaced, leaf })));

  const tape: Tape = {
    ...old,
    entries: [...old.entries],
    calls: old.calls.filter((call) => call.results),
    sweeps: [],
    writes: [],
  };
  const scribe = new Scribe(tape, () => undefined, Infinity);
  const close = open(scribe);
  try {
    for (const [id, value] of values) {
      tape.entries[id] = { ...old.entries[id], value: quietly(() => internal.preserve(value, true)) };
      scribe.identify(sight([value])[0], id);
    }
    const [roots, weights] = [seeds.map((seed) => values.get(seed.to)!), seeds.map((seed) => values.get(seed.value)!)];
    if (roots.length > 0) differentiate(scribe, roots, weights);
  } finally {
    close();
  }
  return tape;
}
