// The code editor.
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { javascriptLanguage } from "@codemirror/lang-javascript";
import { bracketMatching, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { EditorState, type Extension, Transaction } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder, type ViewUpdate } from "@codemirror/view";
import { tagHighlighter, tags } from "@lezer/highlight";
import { type Marks, marks, setMarks } from "./marks.ts";
import { draggableNumbers } from "./numbers.ts";

export interface Listeners {
  onEdit(code: string): void;
  onCursor(offset: number, line: number, word: string): void;
  onRun(): void;
}

const highlighter = tagHighlighter([
  { tag: tags.comment, class: "token-comment" },
  { tag: [tags.keyword, tags.bool, tags.null], class: "token-keyword" },
  { tag: tags.number, class: "token-number" },
  { tag: tags.string, class: "token-string" },
  { tag: [tags.function(tags.variableName), tags.function(tags.propertyName)], class: "token-call" },
]);

export class Editor {
  private readonly view: EditorView;
  private readonly extensions: Extension;
  private shownMarks = "";
  private edition?: number;

  constructor(private readonly listeners: Listeners) {
    const run = () => {
      listeners.onRun();
      return true;
    };
    this.extensions = [
      javascriptLanguage,
      syntaxHighlighting(highlighter),
      lineNumbers(),
      history(),
      indentOnInput(),
      bracketMatching(),
      placeholder("const x = param(3);"),
      draggableNumbers,
      marks,
      // Tab is left alone, so that the keyboard can always leave the editor.
      keymap.of([{ key: "Mod-Enter", run }, ...defaultKeymap, ...historyKeymap]),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Code", tabindex: "0" }),
      EditorView.updateListener.of((change) => this.report(change)),
    ];
    this.view = new EditorView();
  }

  get element(): HTMLElement {
    return this.view.dom;
  }

  /** Shows the code. Each `edition` has its own undo history. */
  show(code: string, edition: number): void {
    const shown = this.view.state.doc.toString();
    if (edition !== this.edition) {
      this.view.setState(EditorState.create({ doc: code, extensions: this.extensions }));
      this.shownMarks = "";
    } else if (code !== shown) {
      let from = 0;
      while (code[from] === shown[from]) from++;
      const changes = { from, to: shown.length, insert: code.slice(from) };
      this.view.dispatch({ changes, annotations: Transaction.remote.of(true) });
    }
    this.edition = edition;
  }

  mark(wanted: Marks): void {
    const key = JSON.stringify(wanted);
    if (key !== this.shownMarks) this.view.dispatch({ effects: setMarks.of(wanted) });
    this.shownMarks = key;
  }

  /** Scrolls to a place, unless the user is at work here. */
  reveal(offset: number): void {
    if (this.view.hasFocus || offset > this.view.state.doc.length || !this.view.inView) return;
    this.view.dispatch({ effects: EditorView.scrollIntoView(offset, { y: "nearest", yMargin: 24 }) });
  }

  private report({ docChanged, transactions, state }: ViewUpdate): void {
    if (docChanged) {
      this.shownMarks = "";
      if (!transactions[0].annotation(Transaction.remote)) this.listeners.onEdit(state.doc.toString());
    } else if (transactions.some((transaction) => transaction.isUserEvent("select"))) {
      const { head } = state.selection.main;
      const word = state.wordAt(head);
      this.listeners.onCursor(head, state.doc.lineAt(head).number, word ? state.sliceDoc(word.from, word.to) : "");
    }
  }
}
