// The SVG drawing of an outline. It is built when the structure changes, and only repainted when values do.

import { formatSummary } from "../graph/format.ts";
import type { Contribution, GraphSnapshot } from "../graph/snapshot.ts";
import { type Card, drawFrame, FRAME_TITLE_HEIGHT, formOf, frameSize, pill, type Size } from "./card.ts";
import type { Deck } from "./deck.ts";
import { type Ruler, set, svg } from "./dom.ts";
import { type Layout, layOut, type Pair, type Waypoint } from "./layout.ts";
import type { Edge, Item, Outline } from "./outline.ts";
import type { Moment } from "./reading.ts";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

const MAX_DETAILED_CARDS = 60;
const CORNER_RADIUS = 10;
const ARROW = 7;
/** A chain is worth wrapping only if one row would have to shrink below this, and wrapping gains this much. */
const LEGIBLE_SCALE = 0.8;
const WRAPPING_GAIN = 1.2;

/** Swaps between [along, across] and [x, y]. */
const turn = ([a, b]: Pair, down: boolean): Pair => (down ? [b, a] : [a, b]);

function pathOf(route: Waypoint[], down: boolean): string {
  const point = (along: number, across: number) => turn([along, across], down).map((value) => value.toFixed(1));
  let path = `M${point(...route[0].at)}`;
  let [along, across] = route[0].at;
  for (const [i, { at, corner }] of route.entries()) {
    if (corner) {
      const toward = ([a, b]: Pair): Pair => {
        const share = Math.min(CORNER_RADIUS / Math.hypot(a - at[0], b - at[1]), 0.5);
        return [at[0] + (a - at[0]) * share, at[1] + (b - at[1]) * share];
      };
      [along, across] = toward(route[i + 1].at);
      path += `L${point(...toward(route[i - 1].at))}Q${point(...at)} ${point(along, across)}`;
      continue;
    }
    // The line stops short of the card that it points to, where the arrowhead takes over.
    const end = Math.min(at[0], route.at(-1)!.at[0] - ARROW + (i < route.length - 2 ? Infinity : 0));
    const middle = (along + end) / 2;
    path +=
      at[1] === across
        ? `L${point(end, across)}`
        : `C${point(middle, across)} ${point(middle, at[1])} ${point(end, at[1])}`;
    [along, across] = [end, at[1]];
  }
  return path;
}

/** An edge's width for a gradient of this root mean square, on one logarithmic scale for the whole graph. */
const edgeWidth = (rms: number) => Math.min(Math.max(3.6 + 0.55 * Math.log10(rms), 0.6), 7).toFixed(1);

/** Lays out in one row if that is legible in `room`, and otherwise in the number of rows that shows it largest. */
function bestLayout(lay: (limit: number) => Layout, room: Size): Layout {
  const scaleOf = ({ size }: Layout) => Math.min(room[0] / size[0], room[1] / size[1], 1);
  const straight = lay(Infinity);
  if (scaleOf(straight) >= LEGIBLE_SCALE) return straight;
  let [best, toBeat] = [straight, scaleOf(straight) * WRAPPING_GAIN];
  const squarest = Math.max(Math.sqrt((straight.size[0] * straight.size[1] * room[0]) / room[1]), room[0]);
  for (const share of [1.4, 1.2, 1, 0.85, 0.7]) {
    const wrapped = lay(squarest * share);
    if (scaleOf(wrapped) > toBeat) [best, toBeat] = [wrapped, scaleOf(wrapped)];
  }
  return best;
}

/** What a picture is drawn on and with. */
export interface Canvas {
  /** Its cards go on the deck, its frames and edges below them, and its callout above. */
  below: SVGGElement;
  deck: Deck;
  above: SVGGElement;
  ruler: Ruler;
  down: boolean;
  /** The space that it will be shown in, which decides where chains wrap. */
  room: Size;
}

export class Picture {
  readonly size: Size;
  readonly edges: Edge[];
  readonly cards: Map<Item, Card>;
  readonly boxes = new Map<Item, Box>();
  readonly #outline: Outline;
  readonly #ruler: Ruler;
  readonly #items = new WeakMap<Element, Item>();
  readonly #lines = new Map<Edge, SVGGElement>();
  readonly #callout = svg("g", { class: "callout" });

  constructor(snapshot: GraphSnapshot, outline: Outline, { below, deck, above, ruler, down, room }: Canvas) {
    this.#outline = outline;
    this.#ruler = ruler;
    this.edges = outline.edges();
    const visible = outline.visible();
    const closed = visible.filter((item) => !outline.isOpen(item));
    const forms = new Map(
      closed.map((item) => [item, formOf(snapshot, item, ruler, closed.length <= MAX_DETAILED_CARDS)]),
    );
    const sizeOf = (item: Item) => turn(forms.get(item)?.size ?? frameSize(snapshot, item, ruler), down);
    const lay = (limit: number) =>
      layOut(outline, this.edges, { sizeOf, title: turn([0, FRAME_TITLE_HEIGHT], down), limit });
    const layout = down ? lay(Infinity) : bestLayout(lay, room);
    this.size = turn(layout.size, down);

    const [frames, lines] = [svg("g"), svg("g")];
    this.cards = deck.deal(forms, ruler);
    for (const [index, item] of visible.entries()) {
      const [[x, y], size] = [turn(layout.boxes.get(item)!.at, down), turn(layout.boxes.get(item)!.size, down)];
      const element = this.cards.get(item)?.element ?? frames.appendChild(drawFrame(snapshot, item, size, ruler));
      set(element, { id: `item-${index}`, transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})` });
      this.boxes.set(item, { x, y, width: size[0], height: size[1] });
      this.#items.set(element, item);
    }
    for (const edge of this.edges) {
      const route = layout.route(edge);
      const tip = `M${turn(route.at(-1)!.at, down)}${down ? "l-5-8h10z" : "l-8-5v10z"}`;
      const line = svg(
        "g",
        {},
        svg("path", { class: "line", d: pathOf(route, down) }),
        svg("path", { class: "tip", d: tip }),
      );
      this.#lines.set(edge, line);
      // Arrowheads that meet at a card overlap, and one that carries a gradient goes on top.
      lines[snapshot.nodes[edge.uses[0].input].requiresGrad ? "append" : "prepend"](line);
    }
    below.replaceChildren(frames, lines);
    above.replaceChildren(this.#callout);
  }

  /** The item that an element of the drawing belongs to. */
  itemAt(element: Element): Item | undefined {
    return this.#items.get(element.closest(".card, .frame")!);
  }

  /** Shows a moment, and returns the card that its latest step changed. */
  paint(moment: Moment, selected: Item | undefined): Item | undefined {
    const { snapshot, step } = moment;
    const latest = step < snapshot.steps.length ? snapshot.steps[step - 1] : undefined;
    const current = latest && this.#outline.cardOf(latest.node);
    for (const [item, card] of this.cards) {
      card.paint(item, moment);
      set(card.element, {
        "aria-selected": item === selected,
        "data-current": item === current ? latest?.pass : undefined,
      });
    }
    const arrived = new Map<number, Map<number | undefined, Contribution>>();
    const arrivedAt = (id: number) => {
      const sofar = () => snapshot.nodes[id].contributions.filter((contribution) => contribution.step <= step);
      if (!arrived.has(id)) arrived.set(id, new Map(sofar().map((contribution) => [contribution.from, contribution])));
      return arrived.get(id)!;
    };
    for (const [edge, line] of this.#lines) {
      const flows = edge.uses.flatMap(({ input, user }) => arrivedAt(input).get(user) ?? []);
      const rms = flows.reduce((most, flow) => Math.max(most, flow.value.rms), 0);
      const broken = flows.some((flow) => flow.value.nans + flow.value.infinities > 0);
      const computed = edge.uses.some(({ user }) => snapshot.nodes[user].step <= step);
      const state = broken
        ? "broken"
        : rms > 0
          ? "gradient"
          : flows.length > 0
            ? "zero"
            : computed
              ? "value"
              : "pending";
      const isCurrent =
        edge.uses.some(({ user }) => snapshot.nodes[user].step === step) || flows.some((flow) => flow.step === step);
      set(line, {
        class: `edge ${state}${latest && isCurrent ? " current" : ""}`,
        "stroke-width": state === "gradient" ? edgeWidth(rms) : broken ? 3 : 1.5,
      });
    }
    this.#paintCallout(moment, latest?.pass === "backward" && current?.node === latest.node ? current : undefined);
    return current;
  }

  /** Shows, under the card, how a contribution that has just arrived adds to the earlier ones. */
  #paintCallout({ snapshot, step }: Moment, card: Item | undefined): void {
    const contributions = card ? snapshot.nodes[card.node].contributions : [];
    const index = contributions.findLastIndex((contribution) => contribution.step === step);
    const [before, now] = [contributions[index - 1], contributions[index]];
    this.#callout.replaceChildren();
    if (!card || !now || contributions.length < 2) return;
    const added = formatSummary(now.value);
    const sum = added.startsWith("−") ? `− ${added.slice(1)}` : `+ ${added}`;
    const adds = before?.of === now.of && now.value.count === 1;
    const { x, y, width, height } = this.boxes.get(card)!;
    set(this.#callout, { transform: `translate(${x + width / 2} ${y + height + 12})` });
    this.#callout.append(...pill(adds ? `${formatSummary(before.total)} ${sum}` : sum, this.#ruler));
  }
}
