// The code's `data`: built-in sets and dropped files, as tensors.
import * as gl from "gradlens";
import { type Contents, type Dataset, isField } from "../data/dataset.ts";
import { LIMITS } from "../sandbox/limits.ts";
import { clip } from "./text.ts";

const datasets = new Map<string, Dataset>();

/** Keeps a data set, and lists its tensors. Throws if it cannot be read. */
export function provide(name: string, dataset: Dataset): { name: string; shape: number[] }[] {
  const tensors = listTensors(open(dataset), "");
  datasets.set(name, dataset);
  return tensors.slice(0, LIMITS.variables);
}

/** A fresh `data`, so that one run's writes never reach the next. */
export function createData(): Record<string, unknown> {
  return new Proxy(Object.create(null), {
    get(opened, name) {
      if (typeof name === "symbol") return undefined;
      const dataset = datasets.get(name);
      if (!dataset)
        throw new Error(`There is no data.${name}. Drop its file on the page, or use mnist, penguins or spiral.`);
      opened[name] ??= open(dataset);
      return opened[name];
    },
  });
}

function open(dataset: Dataset): unknown {
  if (dataset.format === "contents") return toTensors(dataset.contents);
  return dataset.format === "npy" ? gl.loadNpy(dataset.bytes) : gl.loadSafetensors(dataset.bytes);
}

function toTensors(contents: Contents): unknown {
  if (Array.isArray(contents)) return [...contents];
  if (!isField(contents)) {
    return Object.fromEntries(Object.entries(contents).map(([name, part]) => [name, toTensors(part)]));
  }
  const { shape, values } = contents;
  // Scaled here and kept, since an op would show in the graph and be repeated at every edit.
  if (values instanceof Uint8Array) contents.values = new Float32Array(values).map((pixel) => pixel / 255);
  return gl.tensor(contents.values, { shape });
}

function listTensors(value: unknown, path: string): { name: string; shape: number[] }[] {
  if (value instanceof gl.Tensor) return [{ name: clip(path), shape: [...value.shape] }];
  if (Array.isArray(value)) return [];
  return Object.entries(value as object).flatMap(([key, part]) => listTensors(part, path ? `${path}.${key}` : key));
}
