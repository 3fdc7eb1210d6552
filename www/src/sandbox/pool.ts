// The worker in use, a spare to take its place, and the data sets that it has been given.
import { BUILTIN } from "../data/builtin.ts";
import type { Dataset } from "../data/dataset.ts";
import type { Source } from "../data/files.ts";
import { type LoadedSource, state, update } from "../state.ts";
import type { Reply, Requests } from "./protocol.ts";
import { Sandbox } from "./sandbox.ts";

let current = new Sandbox();
let spare: Sandbox | undefined;
let isUsed = false;
let provided = new Map<string, Dataset>();
/** Built-in sets are kept once fetched, but listed only while the code uses them. */
const fetched = new Map<string, Source>();

export function ask<Kind extends keyof Requests>(kind: Kind, request: Requests[Kind]): Promise<Reply<Kind>> {
  isUsed = true;
  const reply = current.ask(kind, request);
  // The spare starts after the first answer, so that it does not delay it.
  return reply.finally(() => {
    spare ??= new Sandbox();
  });
}

/** Ends the worker, whatever it is doing. */
export function replaceSandbox(): void {
  if (!isUsed) return;
  current.close();
  current = spare ?? new Sandbox();
  spare = undefined;
  isUsed = false;
  provided = new Map();
}

/** Makes sure that a live worker has the dropped files, and the built-in sets that `code` mentions. */
export async function provideSources(code: string): Promise<void> {
  if (current.hasEnded) replaceSandbox();
  for (const [name, load] of Object.entries(BUILTIN)) {
    const listed = state.sources.get(name);
    if (listed && !listed.isBuiltin) continue;
    if (!new RegExp(`\\b${name}\\b`).test(code) || !/\bdata\b/.test(code)) {
      state.sources.delete(name);
    } else if (!listed) {
      fetched.set(name, fetched.get(name) ?? { ...(await load()), isBuiltin: true });
      await addSource(name, fetched.get(name) as Source);
    }
  }
  for (const [name, { dataset }] of state.sources) if (provided.get(name) !== dataset) await provide(name, dataset);
}

/** Lists a data set, once the worker has shown that it can read it. */
export async function addSource(name: string, source: Source): Promise<void> {
  if (current.hasEnded) replaceSandbox();
  state.sources.set(name, { ...source, tensors: await provide(name, source.dataset) });
  update();
}

async function provide(name: string, dataset: Dataset): Promise<LoadedSource["tensors"]> {
  const record = provided;
  const tensors = await ask("provide", { name, dataset });
  record.set(name, dataset);
  return tensors;
}
