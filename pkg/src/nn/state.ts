// Loads saved tensors into the tensors of a module or an optimizer: all of them, or none.

import { noGrad } from "../autodiff.ts";
import { expectOptions, TensorError } from "../errors.ts";
import { Tensor } from "../tensor.ts";

const KEYS_SHOWN = 20;

/** Tensors by name, as `saveSafetensors` takes them. */
export type StateDict = Record<string, Tensor>;

export interface LoadOptions {
  /** Whether missing and unexpected keys are errors. The default is true. */
  strict?: boolean;
}

export interface LoadResult {
  missingKeys: string[];
  unexpectedKeys: string[];
}

function listing(title: string, items: string[]): string[] {
  const more = items.length > KEYS_SHOWN ? `, and ${items.length - KEYS_SHOWN} more` : "";
  return items.length ? [`${title}: ${items.slice(0, KEYS_SHOWN).join(", ")}${more}`] : [];
}

/** Copies each tensor of `saved` into the one of that name in `own`, converting its dtype and device. */
export function loadInto(own: StateDict, saved: StateDict, options: LoadOptions = {}): LoadResult {
  expectOptions("loadStateDict", options, ["strict"]);
  if (typeof saved !== "object" || !saved || saved instanceof Tensor || saved instanceof Promise) {
    throw new TensorError("loadStateDict: expected an object of tensors by name");
  }
  const given: Map<string, unknown> = saved instanceof Map ? saved : new Map(Object.entries(saved));
  // Many published weights lack this counter, and PyTorch loads them.
  const missingKeys = Object.keys(own).filter((key) => !given.has(key) && !/(^|\.)num_batches_tracked$/.test(key));
  const unexpectedKeys = [...given.keys()].filter((key) => !Object.hasOwn(own, key));
  const matched = Object.keys(own).filter((key) => given.has(key));
  const misshapen = matched.flatMap((key) => {
    const [source, expected] = [given.get(key), `[${own[key].shape.join(", ")}]`];
    const got = source instanceof Tensor ? `[${source.shape.join(", ")}]` : "no tensor";
    return got === expected ? [] : [`${key} (expected ${expected}, got ${got})`];
  });
  const strays = [...listing("missing keys", missingKeys), ...listing("unexpected keys", unexpectedKeys)];
  const faults = [...(options.strict === false ? [] : strays), ...listing("wrong shapes", misshapen)];
  if (faults.length) throw new TensorError(`loadStateDict: ${faults.join("; ")}`, "shape");

  noGrad(() => {
    // Whatever can fail comes before the first write. The clones keep their values if `saved` shares data with `own`.
    const sources = matched.map((key) => {
      const [source, { dtype, device }] = [given.get(key) as Tensor, own[key]];
      if (device === "cpu" && source.device !== "cpu") {
        throw new TensorError(`loadStateDict: ${key} is needed on the CPU; load it with { device: "cpu" }`, "device");
      }
      return source.to(dtype).to(device).clone();
    });
    for (const [i, key] of matched.entries()) own[key].copy_(sources[i]);
  });
  return { missingKeys, unexpectedKeys };
}
