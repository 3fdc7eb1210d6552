// Draws one node or closed group, and the frame of an open one.

import { formatShape, formatSummary } from "../graph/format.ts";
import type { GraphSnapshot, Pass, Summary } from "../graph/snapshot.ts";
import { strength } from "./color.ts";
import { type Ruler, set, svg, write } from "./dom.ts";
import type { Item } from "./outline.ts";
import { captionOf, isZero, type Moment, spellOut, stateOf } from "./reading.ts";
import type { Reading } from "./timeline.ts";

export type Size = [width: number, height: number];

/** These must agree with the style sheet. */
const TITLE_FONT = "600 16px";
const NOTE_FONT = "400 12px";
const FRAME_FONT = "600 13px";

export const FRAME_TITLE_HEIGHT = 26;
const HEAD = 46;
const SHAPE_LINE = 15;
const BAND = 24;
const INSET = 4;
const WIDTHS = { scalar: 92, tensor: 128, most: 172 };
/** A heat map's cells along each side, and its size. */
const THUMBNAIL = 4;
const THUMBNAIL_SIZE = 16;
/** Text stays readable on a band that is tinted no more than this. */
const TINT = 0.5;

const isScalar = (shape: number[]) => shape.every((size) => size === 1);

/** All that is fixed about a card. It depends on no value, so that the card holds still while values change. */
export interface Form {
  size: Size;
  kind: "group" | "leaf" | Pass;
  shape: number[];
  subtitled: boolean;
  /** The sign at the start of each band. */
  marks: string[];
  foldable: boolean;
  /** Whether it has heat maps, which are too small to see in a crowded picture. */
  detailed: boolean;
}

export function formOf(snapshot: GraphSnapshot, item: Item, ruler: Ruler, detailed: boolean): Form {
  const node = snapshot.nodes[item.node];
  const { title, subtitle, shape } = captionOf(snapshot, item);
  const kind = item.label !== undefined ? "group" : node.kind === "op" ? node.pass : "leaf";
  const marks = ["", "∇", ...(node.update && kind !== "group" ? [isScalar(node.shape) ? "→" : "Δ"] : [])];
  const text = Math.max(
    ruler.width(title, TITLE_FONT),
    ruler.width(subtitle, NOTE_FONT),
    ruler.width(shape, NOTE_FONT),
  );
  const least = isScalar(node.shape) ? WIDTHS.scalar : WIDTHS.tensor;
  const width = Math.min(Math.max(4 * Math.ceil(text / 4) + 20, least), WIDTHS.most);
  const size: Size = [width, HEAD + (shape ? SHAPE_LINE : 0) + marks.length * BAND + INSET / 2];
  return {
    size,
    kind,
    shape: node.shape,
    subtitled: subtitle !== "",
    marks,
    foldable: item.children.length > 0,
    detailed,
  };
}

const frameTitle = (snapshot: GraphSnapshot, item: Item) => item.label ?? snapshot.nodes[item.node].op;

/** The least size of a frame: room for its title. */
export function frameSize(snapshot: GraphSnapshot, item: Item, ruler: Ruler): Size {
  return [Math.min(ruler.width(frameTitle(snapshot, item), FRAME_FONT), 240) + 40, 0];
}

function foldButton(x: number, y: number, open: boolean): SVGGElement {
  return svg(
    "g",
    { class: "fold", transform: `translate(${x} ${y})` },
    svg("circle", { class: "reach", r: 16 }),
    svg("circle", { r: 9 }),
    svg("path", { d: open ? "M-4 0h8" : "M-4 0h8M0-4v8" }),
  );
}

export function drawFrame(snapshot: GraphSnapshot, item: Item, [width, height]: Size, ruler: Ruler): SVGGElement {
  const title = ruler.fit(frameTitle(snapshot, item), FRAME_FONT, width - 38);
  return svg(
    "g",
    { class: item.label === undefined ? "frame formula" : "frame" },
    svg("rect", { width, height, rx: 14 }),
    svg("text", { x: 12, y: 20 }, title),
    foldButton(width - 5, 5, true),
  );
}

function tint(cell: Element, value: number, most: number): void {
  const sign = Number.isNaN(value) ? "nan" : value < 0 ? "negative" : "positive";
  set(cell, { class: sign, "fill-opacity": sign === "nan" ? 1 : (strength(value) * most).toFixed(2) });
}

/** The element at a row and column of the first matrix of a summary. A vector wraps into rows. */
function elementAt({ corner, values }: Summary, row: number, column: number): number {
  const stride = corner.length > 1 ? corner.at(-1)! : THUMBNAIL;
  return column < stride ? Number(values[row * stride + column] ?? 0) : 0;
}

/** One line of a card: a number on its colour, or a small heat map beside a statistic. */
class Band {
  readonly element: SVGGElement;
  readonly #tint: SVGRectElement;
  readonly #text: SVGTextElement;
  readonly #cells: { cell: SVGRectElement; row: number; column: number }[] = [];

  constructor(mark: string, y: number, width: number, shape: number[], detailed: boolean) {
    const box = { width: width - 2 * INSET, height: BAND - 2, rx: 6 };
    this.#tint = svg("rect", box);
    this.#text = svg("text", { class: isScalar(shape) ? "number" : "number small", x: box.width - 6, y: 16 });
    this.element = svg(
      "g",
      { transform: `translate(${INSET} ${y})` },
      svg("rect", { class: "well", ...box }),
      this.#tint,
      mark && svg("text", { class: "mark", x: 5, y: 16 }, mark),
      this.#text,
    );
    if (!isScalar(shape) && detailed) this.#addThumbnail(shape);
  }

  #addThumbnail(shape: number[]): void {
    const columns = Math.min(shape.at(-1)!, THUMBNAIL);
    const rows = Math.min(shape.at(-2) ?? Math.max(Math.floor(shape[0] / THUMBNAIL), 1), THUMBNAIL);
    const [width, height] = [THUMBNAIL_SIZE / columns, THUMBNAIL_SIZE / rows];
    for (let index = 0; index < rows * columns; index++) {
      const [row, column] = [Math.floor(index / columns), index % columns];
      const cell = svg("rect", { x: 19 + column * width, y: 3 + row * height, width, height });
      this.#cells.push({ cell, row, column });
    }
    this.element.append(svg("g", { class: "thumbnail" }, ...this.#cells.map(({ cell }) => cell)));
  }

  paint(reading: Reading, absent: string): void {
    if (typeof reading === "string") {
      set(this.element, { class: `band ${reading}` });
      set(this.#tint, { class: "positive", "fill-opacity": 0 });
      write(this.#text, reading === "pending" ? "?" : absent);
      return;
    }
    set(this.element, { class: isZero(reading) ? "band zero" : "band" });
    write(this.#text, formatSummary(reading));
    tint(this.#tint, reading.nans > 0 ? NaN : reading.count === 1 ? Number(reading.values[0]) : 0, TINT);
    for (const { cell, row, column } of this.#cells) tint(cell, elementAt(reading, row, column), 1);
  }
}

export class Card {
  readonly element: SVGGElement;
  readonly #ruler: Ruler;
  readonly #width: number;
  readonly #title: SVGTextElement;
  readonly #subtitle: SVGTextElement;
  readonly #bands: Band[];
  readonly #badge: SVGGElement;
  /** Also its name for a screen reader. */
  readonly #tooltip = svg("title");

  constructor({ size: [width, height], kind, shape, subtitled, marks, foldable, detailed }: Form, ruler: Ruler) {
    const [x, top] = [width / 2, HEAD + (shape.length > 0 ? SHAPE_LINE : 0)];
    this.#ruler = ruler;
    this.#width = width;
    this.#title = svg("text", { class: "title", x, y: subtitled ? 22 : 29 });
    this.#subtitle = svg("text", { class: "note", x, y: 38 });
    this.#bands = marks.map((mark, i) => new Band(mark, top + i * BAND, width, shape, detailed));
    this.#badge = svg("g", { class: "badge", transform: `translate(${x} -4)` });
    this.element = svg(
      "g",
      { class: `card ${kind}`, role: "option" },
      this.#tooltip,
      kind === "group" && svg("rect", { class: "body", x: 4, y: 4, width, height, rx: 10 }),
      svg("rect", { class: "body", width, height, rx: 10 }),
      this.#title,
      this.#subtitle,
      shape.length > 0 &&
        svg("text", { class: "note", x, y: subtitled ? 53 : 47 }, ruler.fit(formatShape(shape), NOTE_FONT, width - 8)),
      ...this.#bands.map((band) => band.element),
      foldable && foldButton(width - 3, 3, false),
      this.#badge,
    );
  }

  paint(item: Item, moment: Moment): void {
    const { title, subtitle, shape } = captionOf(moment.snapshot, item);
    const { value, gradient, update, alarm } = stateOf(item, moment);
    write(this.#title, this.#ruler.fit(title, TITLE_FONT, this.#width - 6));
    write(this.#subtitle, this.#ruler.fit(subtitle, NOTE_FONT, this.#width - 6));
    this.#bands[0].paint(value, "no value");
    this.#bands[1].paint(gradient, "none");
    if (update) this.#bands[2].paint(update, "");
    if ((alarm ?? "") !== this.#badge.textContent)
      this.#badge.replaceChildren(...(alarm ? pill(alarm, this.#ruler) : []));
    const said = [title, subtitle, shape && `shape ${shape}`, `value ${spellOut(value, "missing")}`];
    said.push(`gradient ${spellOut(gradient, "none")}`, alarm ?? "", item.children.length > 0 ? "closed" : "");
    write(this.#tooltip, said.filter(Boolean).join(", "));
    set(this.element, {
      "data-node": item.node,
      "data-alarm": alarm,
      "data-pending": value === "pending" ? "" : undefined,
    });
  }
}

/** A short text on a rounded ground, centred on the origin. */
export function pill(text: string, ruler: Ruler): SVGElement[] {
  const width = ruler.width(text, FRAME_FONT) + 16;
  return [svg("rect", { x: -width / 2, y: -10, width, height: 20, rx: 10 }), svg("text", { y: 4.5 }, text)];
}
