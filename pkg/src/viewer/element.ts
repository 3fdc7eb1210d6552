// The <gradlens-graph> custom element: its properties, its input handling, and what each change must redo.

import { type GraphSnapshot, SNAPSHOT_VERSION } from "../graph/snapshot.ts";
import { footer, hatching } from "./chrome.ts";
import { Deck } from "./deck.ts";
import { html, Ruler, set, svg } from "./dom.ts";
import { exportSvg } from "./export.ts";
import { ARROWS, neighbour } from "./navigate.ts";
import { ancestors, type Item, Outline } from "./outline.ts";
import { parseSnapshot } from "./parse.ts";
import { Picture } from "./picture.ts";
import { STYLES } from "./styles.ts";
import { Table } from "./table.ts";
import { Viewport } from "./viewport.ts";

/** Below this width in pixels, `direction="auto"` runs top to bottom. */
const NARROW = 480;
const ZOOM_STEP = 1.3;
/** A resize wraps rows afresh only if it changes the stage's proportions this much, so that the layout seldom jumps. */
const RESHAPED = 1.5;

const EMPTY: GraphSnapshot = { version: SNAPSHOT_VERSION, nodes: [], groups: [], inputs: [], outputs: [], steps: [] };

/** Equal for two snapshots exactly when one can be painted over the other's picture. */
function structureOf({ nodes, groups, kernels }: GraphSnapshot): string {
  const shapes = nodes.map((n) => [n.kind, n.op, n.name, n.inputs, n.shape, n.partOf, n.group, n.pass, !n.update]);
  return JSON.stringify([shapes, groups.map((group) => [group.name, group.parent]), kernels]);
}

// The module also loads where there is no DOM, such as a worker or a server that renders pages.
const Base = globalThis.HTMLElement ?? (Object as unknown as typeof HTMLElement);

/** Draws a captured graph with a value and a gradient on every node. */
export class GraphElement extends Base {
  static readonly observedAttributes = ["view", "direction", "fused"];

  #snapshot: GraphSnapshot | null = null;
  #structure = "";
  #step: number | null = null;
  #selected: number | null = null;
  readonly #folds = new Map<string, boolean>();

  // Each of these is dropped when it goes out of date, and `#render` makes it again.
  #outline?: Outline;
  #picture?: Picture;
  #table?: Table;
  #ruler?: Ruler;
  #laidOutFor = { down: false, aspect: 1 };
  #scheduled = false;
  #followStep = false;

  readonly #definitions = hatching();
  readonly #layers = {
    below: svg("g", { "aria-hidden": true }),
    deck: new Deck(),
    above: svg("g", { "aria-hidden": true }),
  };
  readonly #scene = svg("g", {}, this.#layers.below, this.#layers.deck.element, this.#layers.above);
  readonly #stage = svg("svg", { class: "stage", tabindex: 0, role: "listbox", "aria-label": "Computation graph" });
  readonly #viewport = new Viewport(this.#stage, this.#scene);
  readonly #drawing = html("div", { class: "drawing" });
  readonly #listing = html("div", { class: "listing", hidden: "" });
  readonly #resizes = new ResizeObserver(([entry]) => this.#resize(entry.contentRect));
  readonly #zoom = {
    zoomOut: () => this.#viewport.zoomBy(1 / ZOOM_STEP),
    fit: () => this.fit(),
    zoomIn: () => this.#viewport.zoomBy(ZOOM_STEP),
  };

  readonly #remeasure = () => {
    this.#ruler = this.#picture = undefined;
    this.#schedule();
  };

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [new CSSStyleSheet()];
    root.adoptedStyleSheets[0].replaceSync(STYLES);
    root.append(this.#drawing, this.#listing);
    this.#stage.append(this.#definitions, this.#scene);
    this.#drawing.append(this.#stage, footer(this.#zoom));
    this.#stage.addEventListener("click", (event) => this.#click(event, this.#picture));
    this.#stage.addEventListener("keydown", (event) => this.#press(event));
    this.#listing.addEventListener("click", (event) => this.#click(event, this.#table));
    // A property that was set before the element was defined hides the accessor until it is set again.
    for (const name of ["graph", "step", "selected"]) {
      const early = Object.getOwnPropertyDescriptor(this, name);
      if (early && Reflect.deleteProperty(this, name)) Reflect.set(this, name, early.value);
    }
  }

  /** What is drawn. Set it to a `Graph` on the CPU or to any snapshot; anything else throws a `TypeError`. */
  get graph(): GraphSnapshot | null {
    return this.#snapshot;
  }

  set graph(graph: GraphSnapshot | { toJSON(): GraphSnapshot } | null | undefined) {
    this.#snapshot = graph ? parseSnapshot(Object(graph).toJSON?.() ?? graph) : null;
    const structure = this.#snapshot ? structureOf(this.#snapshot) : "";
    if (structure !== this.#structure) {
      this.#structure = structure;
      this.#viewport.moved = false;
      this.#outline = this.#picture = this.#table = undefined;
    }
    this.#schedule();
  }

  /** The position on the timeline, from 0 to the number of the snapshot's `steps`. `null` stays at the end. */
  get step(): number | null {
    return this.#step;
  }

  set step(step: number | null) {
    this.#followStep ||= step !== this.#step;
    this.#step = step;
    this.#schedule();
  }

  /** The id of the selected node. Setting it fires no event. */
  get selected(): number | null {
    return this.#selected;
  }

  set selected(id: number | null) {
    this.#selected = id;
    this.#schedule();
  }

  /** Opens the groups around a node and brings it into view. */
  reveal(id: number): void {
    this.#render();
    if (this.#outline?.reveal(id)) this.#refold();
    const card = this.#outline?.cardOf(id);
    if (card) this.#show(card);
  }

  /** Undoes any panning and zooming. */
  fit(): void {
    this.#render();
    if (this.#picture) this.#viewport.fit(this.#picture.size, this.#laidOutFor.down);
  }

  /** The picture as it now stands, in its current colours, as an SVG file. The element must be in a page. */
  toSVG(): string {
    this.#render(true);
    return exportSvg(
      [this.#definitions, ...this.#scene.children],
      this.#picture?.size ?? [0, 0],
      getComputedStyle(this).backgroundColor,
    );
  }

  connectedCallback(): void {
    this.#resizes.observe(this.#stage);
    document.fonts.addEventListener("loadingdone", this.#remeasure);
    this.#schedule();
  }

  disconnectedCallback(): void {
    this.#resizes.disconnect();
    document.fonts.removeEventListener("loadingdone", this.#remeasure);
  }

  attributeChangedCallback(name: string, before: string | null, after: string | null): void {
    if (before === after) return;
    if (name === "fused") this.#outline = this.#table = undefined;
    if (name !== "view") this.#picture = undefined;
    this.#schedule();
  }

  get #down(): boolean {
    const direction = this.getAttribute("direction");
    return direction === "down" || (direction !== "right" && this.#viewport.size[0] < NARROW);
  }

  /** Changes made together are drawn once, before the browser next paints. */
  #schedule(): void {
    if (!this.#scheduled) queueMicrotask(() => this.#scheduled && this.#render());
    this.#scheduled = true;
  }

  /** Brings the current view up to date, and with `exporting` the picture even while the table shows. */
  #render(exporting = false): void {
    this.#scheduled = false;
    const tabular = this.getAttribute("view") === "table";
    [this.#drawing.hidden, this.#listing.hidden] = [tabular, !tabular];
    if (!this.isConnected) return;
    const snapshot = this.#snapshot ?? EMPTY;
    this.#outline ??= new Outline(snapshot, this.hasAttribute("fused"), this.#folds);
    const moment = { snapshot, step: this.#step ?? snapshot.steps.length };
    const selected = this.#selectedCard();
    if (tabular) {
      this.#table ??= new Table(this.#outline);
      if (!this.#table.element.isConnected) this.#listing.replaceChildren(this.#table.element);
      this.#table.paint(moment, selected);
      if (!exporting) return;
    }
    const picture = this.#picture ?? this.#draw(snapshot, this.#outline);
    const current = picture.paint(moment, selected);
    set(this.#stage, { "aria-activedescendant": selected && picture.cards.get(selected)?.element.id });
    if (current && this.#followStep) this.#show(current);
    this.#followStep = false;
  }

  #draw(snapshot: GraphSnapshot, outline: Outline): Picture {
    const viewport = this.#viewport;
    if (viewport.size[0] === 0) viewport.size = [this.#stage.clientWidth || 800, this.#stage.clientHeight || 500];
    this.#ruler ??= new Ruler(getComputedStyle(this).fontFamily);
    this.#laidOutFor = { down: this.#down, aspect: viewport.size[0] / viewport.size[1] };
    this.#picture = new Picture(snapshot, outline, {
      ...this.#layers,
      ruler: this.#ruler,
      down: this.#down,
      room: viewport.room,
    });
    if (!viewport.moved) viewport.fit(this.#picture.size, this.#down);
    return this.#picture;
  }

  #resize({ width, height }: DOMRectReadOnly): void {
    if (width === 0 || height === 0) return;
    this.#viewport.size = [width, height];
    const change = width / height / this.#laidOutFor.aspect;
    const reshaped = !this.#down && !this.#viewport.moved && Math.max(change, 1 / change) > RESHAPED;
    if (reshaped || this.#down !== this.#laidOutFor.down) [this.#picture, this.#viewport.moved] = [undefined, false];
    if (!this.#viewport.moved) this.fit();
  }

  #selectedCard(): Item | undefined {
    return this.#selected === null ? undefined : this.#outline?.cardOf(this.#selected);
  }

  #show(card: Item): void {
    const box = this.#picture?.boxes.get(card);
    if (this.#drawing.hidden) this.#table?.rowOf(card)?.scrollIntoView({ block: "nearest" });
    else if (box) this.#viewport.show(box);
  }

  #choose(card: Item | undefined): void {
    this.selected = card?.node ?? null;
    this.dispatchEvent(
      new CustomEvent("nodeselect", { detail: { id: this.#selected }, bubbles: true, composed: true }),
    );
  }

  #refold(): void {
    this.#picture = this.#table = undefined;
    this.#render();
  }

  #toggle(item: Item): void {
    const before = this.#picture?.boxes.get(item);
    this.#outline?.toggle(item);
    this.#refold();
    const after = this.#picture?.boxes.get(item);
    if (before && after && this.#viewport.moved) this.#viewport.follow(before, after);
    if (after) this.#viewport.show(after);
    this.#table?.rowOf(item)?.querySelector("button")?.focus();
  }

  #click(event: MouseEvent, view: Picture | Table | undefined): void {
    const target = event.target as Element;
    const item = view?.itemAt(target);
    if (item?.children.length && (target.closest(".fold") || event.detail === 2)) this.#toggle(item);
    else this.#choose(item && (view === this.#table || !this.#outline?.isOpen(item)) ? item : undefined);
  }

  #press(event: KeyboardEvent): void {
    if (!this.#picture || event.ctrlKey || event.metaKey || event.altKey) return;
    const card = this.#selectedCard();
    const arrow = ARROWS.get(event.key);
    if (arrow) {
      const next = card ? neighbour(this.#picture, card, arrow, this.#down) : [...this.#picture.cards.keys()][0];
      if (next) this.#choose(next);
      if (next) this.#show(next);
    } else if (card && (event.key === "Enter" || event.key === "Backspace")) {
      const item = event.key === "Enter" && card.children.length > 0 ? card : ancestors(card)[0];
      if (item) this.#toggle(item);
    } else if (card && event.key === "Escape") this.#choose(undefined);
    else if (event.key === "+" || event.key === "=") this.#zoom.zoomIn();
    else if (event.key === "-") this.#zoom.zoomOut();
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}
