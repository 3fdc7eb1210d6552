// The code panel: ties the editor to the run.
import type { Source } from "gradlens/viewer";
import { formatNumber, formatShape, formatSummary, valueAt } from "gradlens/viewer";
import { html, type TemplateResult } from "lit-html";
import type { Range } from "../code/syntax.ts";
import { edit } from "../documents.ts";
import type { Editor } from "../editor/editor.ts";
import type { Marks } from "../editor/marks.ts";
import { restart } from "../runner.ts";
import { selectAt, selectedNode } from "../selection.ts";
import { type Result, state, update } from "../state.ts";
import { diagnosis } from "./diagnosis.ts";

let editor: Editor | undefined;
let isLoading = false;
let revealed: number | undefined;

/** The editor is the largest script on the page. It waits for the first graph, and a figure may never need it. */
async function loadEditor(): Promise<void> {
  if (isLoading) return;
  isLoading = true;
  const { Editor } = await import("../editor/editor.ts");
  editor = new Editor({ onEdit: (code) => edit({ code }), onCursor: selectAt, onRun: restart });
  update();
}

function rangeOf({ from, to }: Partial<Source> = {}): Range | undefined {
  return from === undefined || to === undefined ? undefined : { from, to };
}

function notesOf({ variables, sites, snapshot }: Result): Marks["notes"] {
  return variables.flatMap(({ site, shape, node: id, value }) => {
    const node = id === undefined ? undefined : snapshot?.nodes[id];
    const known = node && shape.length === 0 ? valueAt(node, state.position) : undefined;
    if (!sites[site] || typeof known === "string") return [];
    const text = known ? formatSummary(known) : value === undefined ? formatShape(shape) : formatNumber(value);
    return [{ offset: sites[site].from, text }];
  });
}

export function codePanel(): TemplateResult {
  const { result, code, fault } = state;
  const isWanted = state.isPresenting ? state.tab === "code" : Boolean(result ?? fault);
  if (isWanted) loadEditor();
  if (!editor)
    return html`<section class="code" aria-label="Code"><pre @pointerdown=${loadEditor}>${code}</pre></section>`;
  editor.show(code, state.edition);
  const selected = rangeOf(selectedNode()?.source);
  // Between an edit and its result, the editor moves the old marks along with the text.
  if (result?.code === code) editor.mark({ notes: notesOf(result), selected, fault: diagnosis()?.range });
  else if (fault) editor.mark({ notes: [], fault: fault.range });
  if (selected && selected.from !== revealed) editor.reveal(selected.from);
  revealed = selected?.from;
  return html`<section class="code" aria-label="Code">${editor.element}</section>`;
}
