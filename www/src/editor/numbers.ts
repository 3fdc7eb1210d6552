// Numbers in the code that can be dragged sideways, or nudged with Alt and an arrow key.
import { syntaxTree } from "@codemirror/language";
import type { EditorState, Extension, Range } from "@codemirror/state";
import { Decoration, EditorView, keymap } from "@codemirror/view";

const PIXELS_PER_NOTCH = 6;
const DECIMAL = /^-?(\d+\.?\d*|\.\d+)(e-?\d+)?$/;

/** `text` moved by `notches` in its last digit, or in its exponent if it has one. */
export function nudge(text: string, notches: number): string {
  const [digits, exponent] = text.split("e");
  if (exponent !== undefined) return `${digits}e${Number(exponent) + notches}`;
  const decimals = Math.min(digits.split(".")[1]?.length ?? 0, 12);
  return (Math.round(Number(digits) * 10 ** decimals + notches) / 10 ** decimals).toFixed(decimals);
}

/** The number at `offset`, with its minus sign. */
function numberAt(state: EditorState, offset: number): { from: number; text: string } | undefined {
  const tree = syntaxTree(state);
  for (const side of [1, -1] as const) {
    const inner = tree.resolveInner(offset, side);
    const whole = inner.parent?.name === "UnaryExpression" ? [inner.parent, inner] : [inner];
    for (const { from, to } of whole) {
      const text = state.sliceDoc(from, to);
      if (/Number|ArithOp/.test(inner.name) && DECIMAL.test(text)) return { from, text };
    }
  }
  return undefined;
}

function replace(view: EditorView, from: number, before: string, after: string): void {
  view.dispatch({ changes: { from, to: from + before.length, insert: after }, userEvent: "input.type" });
}

function nudgeAtCursor(view: EditorView, notches: number): boolean {
  const number = numberAt(view.state, view.state.selection.main.head);
  if (number) replace(view, number.from, number.text, nudge(number.text, notches));
  return number !== undefined;
}

function drag(down: MouseEvent, view: EditorView): boolean {
  const onNumber = (down.target as Element).closest?.(".cm-number");
  const offset = view.posAtCoords(down);
  const number = onNumber && offset !== null ? numberAt(view.state, offset) : undefined;
  if (!number || down.button !== 0 || down.detail > 1 || down.shiftKey) return false;
  view.dispatch({ selection: { anchor: offset as number }, userEvent: "select.pointer" });
  view.focus();
  let shown = number.text;
  const listening = new AbortController();
  const move = ({ clientX }: MouseEvent) => {
    const notches = Math.trunc((clientX - down.clientX) / PIXELS_PER_NOTCH);
    const next = notches ? nudge(number.text, notches) : number.text;
    if (next !== shown) replace(view, number.from, shown, next);
    shown = next;
  };
  addEventListener("mousemove", move, { signal: listening.signal });
  addEventListener("mouseup", () => listening.abort(), { signal: listening.signal });
  return true;
}

const mark = Decoration.mark({ class: "cm-number", attributes: { title: "Drag sideways to change" } });

function markNumbers(view: EditorView) {
  const marks: Range<Decoration>[] = [];
  syntaxTree(view.state).iterate({
    ...view.viewport,
    enter({ name, from, to }) {
      if (name === "Number" && DECIMAL.test(view.state.sliceDoc(from, to))) marks.push(mark.range(from, to));
    },
  });
  return Decoration.set(marks);
}

export const draggableNumbers: Extension = [
  EditorView.decorations.of(markNumbers),
  EditorView.domEventHandlers({ mousedown: drag }),
  keymap.of([
    { key: "Alt-ArrowUp", run: (view) => nudgeAtCursor(view, 1) },
    { key: "Alt-ArrowDown", run: (view) => nudgeAtCursor(view, -1) },
  ]),
];
