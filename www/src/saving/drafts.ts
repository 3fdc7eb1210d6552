// Drafts: the user's edits, kept in `localStorage` under one key each, so that no tab or link overwrites another's.
import * as v from "valibot";
import { FORMAT_VERSION } from "./document.ts";

const PREFIX = "gradlens.draft.";

const Stored = v.object({
  version: v.literal(FORMAT_VERSION),
  code: v.string(),
  seed: v.number(),
  /** Milliseconds since 1970. */
  savedAt: v.number(),
});

export type Draft = v.InferOutput<typeof Stored> & { id: string };

export function newDraftId(): string {
  return crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
}

/** @throws if the browser's storage is full or turned off. */
export function saveDraft(id: string, code: string, seed: number): void {
  localStorage.setItem(PREFIX + id, JSON.stringify({ version: FORMAT_VERSION, code, seed, savedAt: Date.now() }));
}

export function deleteDraft(id: string): void {
  localStorage.removeItem(PREFIX + id);
}

/** The drafts, newest first. One that this page cannot read stays in storage, untouched. */
export function listDrafts(): Draft[] {
  const StoredText = v.pipe(v.string(), v.parseJson(), Stored);
  return storedEntries()
    .flatMap(([key, text]) => {
      const result = key.startsWith(PREFIX) ? v.safeParse(StoredText, text) : undefined;
      return result?.success ? [{ ...result.output, id: key.slice(PREFIX.length) }] : [];
    })
    .sort((a, b) => b.savedAt - a.savedAt);
}

function storedEntries(): [string, unknown][] {
  try {
    return Object.entries(localStorage);
  } catch {
    // A frame on another site may be denied storage, and then it has no drafts.
    return [];
  }
}
