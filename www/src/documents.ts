// Opens examples, links and drafts, and keeps every edit as a draft.
import { EXAMPLES, type Example } from "./examples.ts";
import { run, runAfresh } from "./runner.ts";
import type { Document } from "./saving/document.ts";
import { type Draft, listDrafts, newDraftId, saveDraft } from "./saving/drafts.ts";
import { decodeLink, encodeLink } from "./saving/link.ts";
import { type State, state, update } from "./state.ts";

export const isEmbedded = window.top !== window;
const isNarrow = matchMedia("(max-width: 1099px)");

/** The draft that edits go to, with its code as this tab last saw it. An example or a link has none until edited. */
let draft: { id: string; code: string } | undefined;

/** The words of the first comment, which in an example are its question. */
export function headingOf(code: string): string | undefined {
  return /^\s*\/\/ *(\S.{0,139})/.exec(code)?.[1];
}

/** Opens what the address names: a link, an example or a draft. A bare address opens the latest draft. */
export async function openAddress(): Promise<void> {
  const fragment = location.hash.slice(1);
  const example = EXAMPLES.find(({ id }) => fragment === id);
  const drafts = isEmbedded ? [] : listDrafts();
  const named = drafts.find(({ id }) => fragment === `draft-${id}`);
  if (example) return openExample(example);
  if (named ?? (!fragment && drafts[0])) return openDraft(named ?? drafts[0]);
  if (!fragment) return openExample(EXAMPLES[0]);
  try {
    if (fragment.startsWith("draft-"))
      throw new Error("That draft is in another browser. Share makes a link that travels.");
    const link = await decodeLink(fragment);
    show(link, "Shared link", { position: link.position ?? null });
    runAfresh(link);
  } catch (error) {
    if (!state.title) await (drafts[0] ? openDraft(drafts[0]) : openExample(EXAMPLES[0]));
    update({ notice: (error as Error).message });
  }
}

function openExample({ code, title, selected, showsFusion = false }: Example): void {
  show({ code, seed: 0 }, title, { showsFusion });
  // Where the inspector would cover the graph, it waits to be asked for.
  runAfresh({ selected: isNarrow.matches || state.isPresenting ? undefined : selected });
}

function openDraft(stored: Draft): void {
  show(stored, "Draft");
  draft = { id: stored.id, code: stored.code };
  runAfresh({});
}

function show({ code, seed }: Pick<Document, "code" | "seed">, title: string, changes: Partial<State> = {}): void {
  draft = undefined;
  const defaults = { position: null, notice: undefined, showsFusion: false, showsGradientGraph: false };
  update({
    code: code.replace(/\r\n?/g, "\n"),
    seed,
    title,
    edition: state.edition + 1,
    ...defaults,
    isPlayingTimeline: false,
    ...changes,
  });
}

/** Takes a change to the code or the seed: saves it first, since running it may go badly. */
export function edit(changes: Partial<Pick<State, "code" | "seed">>): void {
  update(changes);
  if (!isEmbedded) save();
  run();
}

function save(): void {
  const stored = listDrafts().find(({ id }) => id === draft?.id);
  // If another tab has changed the draft, this one carries on in a copy.
  const id = stored && stored.code === draft?.code ? stored.id : newDraftId();
  try {
    saveDraft(id, state.code, state.seed);
  } catch {
    update({ notice: "The browser refused to store this draft. Use Share to keep it as a link." });
    return;
  }
  if (id !== draft?.id) history.replaceState(null, "", `#draft-${id}`);
  draft = { id, code: state.code };
  update({ title: "Draft" });
}

/** The address that restores the code, the seed, the step and the selection. */
export async function shareLink({ present = state.isPresenting } = {}): Promise<string> {
  const { code, seed, position, selected, result } = state;
  const step = result?.progress?.controls && result.progress.step;
  const fragment = await encodeLink({
    code,
    seed,
    step,
    position: position ?? undefined,
    selected: selected ?? undefined,
  });
  return new URL(`${location.pathname}${present ? "?present" : ""}#${fragment}`, location.href).href;
}
