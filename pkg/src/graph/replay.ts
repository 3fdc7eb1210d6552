// Computes a tape's values again, from new values for some of its entries.

import { TensorError } from "../errors.ts";
import * as internal from "../generated/internal.ts";
import type { Tensor } from "../tensor.ts";
import type { Entry } from "./tape.ts";

export interface Replay {
  /** The entries that have new values. */
  replaced: Map<number, Tensor>;
  /** Supplies an entry that is not computed from others. */
  leaf(id: number, value: Tensor): Tensor;
  /** Floats are `float64` and everything is on the CPU. */
  wide?: boolean;
  /** Called after each entry has been computed. */
  visit?(id: number): void;
}

/** The entries that `wanted` depend on, in order, looking no further back than those for which `known` holds. */
export function ancestry(entries: Entry[], wanted: Iterable<number>, known: (id: number) => boolean): number[] {
  const needed = new Set(wanted);
  // A set's iterator also visits what is added meanwhile.
  for (const id of needed) if (!known(id)) for (const input of entries[id].inputs) needed.add(input);
  return [...needed].sort((a, b) => a - b);
}

/** Returns, by entry, the new values of `wanted` and of all that they depend on. */
export function replay(entries: Entry[], wanted: Iterable<number>, { replaced, leaf, wide = false, visit }: Replay) {
  const values = new Map(replaced);
  const changed = new Set(replaced.keys());
  for (const id of ancestry(entries, wanted, (id) => replaced.has(id))) {
    if (replaced.has(id)) continue;
    const { value, op, code, inputs, cut, call } = entries[id];
    if (inputs.some((input) => changed.has(input))) changed.add(id);
    if (!code && changed.has(id)) {
      const cause = call?.pass === "backward" ? "a value that a derivative rule saved" : "a write in place";
      throw new TensorError(`the graph cannot be run again, because it depends on ${cause}`, "trace");
    }
    const operands = code && inputs.map((input, i) => (cut?.[i] ? untracked(values.get(input)!) : values.get(input)!));
    const result = !operands
      ? value
      : typeof code === "function"
        ? code(operands)
        : internal.applyEncoded(code, operands, wide);
    values.set(id, op && code ? result : leaf(id, result));
    visit?.(id);
  }
  return values;
}

const untracked = (tensor: Tensor) => (tensor.requiresGrad ? tensor.detach() : tensor);

/** The same values as a new leaf. */
export function asLeaf(value: Tensor, requiresGrad: boolean): Tensor {
  const leaf = internal.preserve(value, false);
  if (requiresGrad) leaf.requiresGrad = true;
  return leaf;
}
