// The graph as a table, for screen readers and for reading exact numbers side by side.

import { formatShape } from "../graph/format.ts";
import type { GraphSnapshot } from "../graph/snapshot.ts";
import { html, set, write } from "./dom.ts";
import { ancestors, type Item, type Outline } from "./outline.ts";
import { captionOf, type Moment, spellOut, stateOf } from "./reading.ts";

const COLUMNS = ["Node", "Value", "Gradient", "Shape", "Op", "Inputs", "Problem"];
const MAX_INPUTS_LISTED = 6;

interface Row {
  element: HTMLTableRowElement;
  name: HTMLButtonElement;
  cells: HTMLTableCellElement[];
  inputs: Item[];
}

export class Table {
  readonly element: HTMLTableElement;
  readonly #rows = new Map<Item, Row>();

  constructor(outline: Outline) {
    for (const item of outline.visible()) {
      const name = html("button", { type: "button", class: "name" });
      const fold =
        item.children.length > 0 &&
        html("button", { type: "button", class: "fold", "aria-expanded": outline.isOpen(item) });
      const header = html("th", { scope: "row" }, fold || html("span", { class: "fold-space" }), name);
      header.style.paddingInlineStart = `${0.5 + ancestors(item).length}em`;
      const cells = COLUMNS.slice(1).map(() => html("td"));
      this.#rows.set(item, {
        element: html("tr", { "data-node": item.node }, header, ...cells),
        name,
        cells,
        inputs: [],
      });
    }
    for (const { from, to } of outline.edges()) this.#rows.get(to)!.inputs.push(from);
    this.element = html(
      "table",
      { "aria-label": "Computation graph" },
      html("thead", {}, html("tr", {}, ...COLUMNS.map((title) => html("th", { scope: "col" }, title)))),
      html("tbody", {}, ...[...this.#rows.values()].map((row) => row.element)),
    );
  }

  /** The item that an element of the table belongs to. */
  itemAt(element: Element): Item | undefined {
    return [...this.#rows].find(([, row]) => row.element.contains(element))?.[0];
  }

  rowOf(item: Item): HTMLTableRowElement | undefined {
    return this.#rows.get(item)?.element;
  }

  paint(moment: Moment, selected: Item | undefined): void {
    const { snapshot } = moment;
    for (const [item, { element, name, cells, inputs }] of this.#rows) {
      const { title, subtitle } = captionOf(snapshot, item);
      const { value, gradient, alarm } = stateOf(item, moment);
      const { op, shape } = snapshot.nodes[item.node];
      const texts = [spellOut(value, "no value"), spellOut(gradient, "no gradient"), formatShape(shape)];
      texts.push(item.label === undefined ? op : subtitle, listTitles(snapshot, inputs), alarm ?? "");
      for (const [i, cell] of cells.entries()) write(cell, texts[i]);
      write(name, title);
      set(name, { "aria-pressed": item === selected });
      if (item.children.length > 0) set(name.previousElementSibling!, { "aria-label": `Contents of ${title}` });
      set(element, { class: item === selected ? "selected" : undefined });
    }
  }
}

function listTitles(snapshot: GraphSnapshot, items: Item[]): string {
  const titles = items.slice(0, MAX_INPUTS_LISTED).map((item) => captionOf(snapshot, item).title);
  return titles.join(", ") + (items.length > titles.length ? ` and ${items.length - titles.length} more` : "");
}
