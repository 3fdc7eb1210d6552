// What the editor shows of a run: a value or shape beside each line, the selected node, and the fault.
import { type Range as Ranged, StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";
import type { Range } from "../code/syntax.ts";
import { clamp } from "../numbers.ts";

const MAX_NOTES_PER_LINE = 3;

export interface Marks {
  /** Each note goes at the end of the line that holds `offset`. */
  notes: { offset: number; text: string }[];
  selected?: Range;
  fault?: Range;
}

class Note extends WidgetType {
  constructor(private readonly text: string) {
    super();
  }

  override eq(other: Note): boolean {
    return other.text === this.text;
  }

  toDOM(): HTMLElement {
    const note = document.createElement("span");
    note.className = "cm-note";
    note.ariaHidden = "true";
    note.textContent = this.text;
    return note;
  }
}

function decorate({ notes, selected, fault }: Marks, doc: Text): DecorationSet {
  const inside = (offset: number) => clamp(offset, 0, doc.length);
  const byLine = new Map<number, string[]>();
  for (const { offset, text } of notes.toSorted((a, b) => a.offset - b.offset)) {
    const end = doc.lineAt(inside(offset)).to;
    byLine.set(end, [...(byLine.get(end) ?? []), text].slice(-MAX_NOTES_PER_LINE));
  }
  const all: Ranged<Decoration>[] = [...byLine].map(([end, texts]) =>
    Decoration.widget({ widget: new Note(texts.join(" · ")), side: 1 }).range(end),
  );
  for (const [name, range] of Object.entries({ selected, fault })) {
    if (!range) continue;
    const line = doc.lineAt(inside(range.from));
    const [from, to] = [inside(range.from), Math.min(inside(range.to), line.to)];
    all.push(Decoration.line({ class: `cm-${name}-line` }).range(line.from));
    if (from < to) all.push(Decoration.mark({ class: `cm-${name}` }).range(from, to));
  }
  return Decoration.set(all, true);
}

export const setMarks = StateEffect.define<Marks>();

export const marks = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(current, { effects, changes, newDoc }) {
    const latest = effects.findLast((effect) => effect.is(setMarks));
    return latest ? decorate(latest.value, newDoc) : current.map(changes);
  },
  provide: (field) => EditorView.decorations.from(field),
});
