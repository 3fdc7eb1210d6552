// Keeps a scribe listening, and holds buffers for as long as any scribe may still refer to them.

import * as internal from "../generated/internal.ts";
import { grad } from "../generated/ops.ts";
import { isDisposed } from "../handles.ts";
import type { Tensor } from "../tensor.ts";
import { listen } from "./events.ts";
import type { Scribe } from "./scribe.ts";

/** The scribes that are listening. */
export const scribes = new Set<Scribe>();

/** Starts a scribe, and returns the function that stops it. */
export function open(scribe: Scribe): () => void {
  const stop = listen(scribe);
  scribes.add(scribe);
  return () => {
    stop();
    if (scribes.delete(scribe) && scribes.size === 0) internal.releaseHeld();
  };
}

/** Lets a scribe hear the gradients of `roots` reach its leaves. It changes no `grad` and frees no graph. */
export function differentiate(scribe: Scribe, roots: Tensor[], seeds?: Tensor[]): void {
  // A tensor that was freed early, or has changed its role since, cannot be asked for.
  const isLive = (tensor?: Tensor) => tensor && !isDisposed(tensor) && tensor.requiresGrad;
  const leaves = scribe.tensors.filter((tensor, id) => !scribe.tape.entries[id].op && isLive(tensor));
  if (leaves.length > 0) grad(roots, leaves, { gradOutputs: seeds, retainGraph: true, allowUnused: true });
}
