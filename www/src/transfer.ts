// Things that enter and leave the page: files dropped on it, links, and downloads.
import type { Table } from "./data/csv.ts";
import { readFile, variableName, withTarget } from "./data/files.ts";
import { shareLink } from "./documents.ts";
import { run } from "./runner.ts";
import { addSource, ask } from "./sandbox/pool.ts";
import { state, toast, update } from "./state.ts";

/** Runs an action, and tells the user if it fails. */
async function attempt(failure: string, action: () => Promise<void>): Promise<void> {
  await action().catch((error: Error) => update({ notice: `${failure} ${error.message}` }));
}

export async function addFiles(files: File[]): Promise<void> {
  update({ notice: undefined });
  for (const file of files) {
    await attempt(`${file.name} was not read.`, async () => {
      const name = variableName(file.name);
      await addSource(name, await readFile(file));
      toast(`${file.name} is now data.${name}`);
      if (state.code.includes(name)) run();
    });
  }
}

export async function chooseTarget(name: string, table: Table, target: string): Promise<void> {
  await addSource(name, { ...state.sources.get(name), ...(await withTarget(table, target)) });
  run();
}

async function copy(text: string, what: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    const hasFiles = [...state.sources.values()].some(({ isBuiltin }) => !isBuiltin);
    toast(`${what} copied${hasFiles ? ". Your files are not in it." : ""}`);
  } catch {
    // Only a secure page that has the focus may use the clipboard.
    prompt(`${what} to copy:`, text);
  }
}

export async function copyLink(): Promise<void> {
  await copy(await shareLink(), "Link");
}

export async function copyEmbed(): Promise<void> {
  const link = await shareLink({ present: true });
  await copy(
    `<iframe src="${link}" title="gradlens figure" width="100%" height="520" loading="lazy"></iframe>`,
    "Embed code",
  );
}

function download(name: string, contents: BlobPart, type: string): void {
  const href = URL.createObjectURL(new Blob([contents], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function downloadSvg(graph: { toSVG(): string }): void {
  download("graph.svg", graph.toSVG(), "image/svg+xml");
}

export function downloadWeights(): Promise<void> {
  return attempt("The weights were not saved.", async () => {
    download("weights.safetensors", await ask("weights", {}), "application/octet-stream");
  });
}

export function downloadModule(): Promise<void> {
  return attempt("The module was not written.", async () => {
    const { toModule } = await import("./code/module.ts");
    const { result, seed, sources } = state;
    if (!result) return;
    const datasets = new Map([...sources].map(([name, { dataset }]) => [name, dataset]));
    const { operands, names } = await ask("usage", {});
    download("playground.mjs", await toModule({ ...result, operands, names, seed, datasets }), "text/javascript");
  });
}
