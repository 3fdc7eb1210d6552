// Places cards, frames and edges. Each open item is laid out by itself, and a long chain wraps into rows like text.
//
// Coordinates are [along, across] the flow, so the same code lays out left to right and top to bottom.

import { orderColumns, type Slot, spaceColumns } from "./layers.ts";
import { ancestors, type Edge, type Item, type Outline } from "./outline.ts";

export type Pair = [along: number, across: number];

/** A point on an edge. The edge turns a corner at it if `corner` is set, and otherwise passes along the flow. */
export interface Waypoint {
  at: Pair;
  corner?: boolean;
}

export interface Layout {
  size: Pair;
  boxes: Map<Item, { at: Pair; size: Pair }>;
  route(edge: Edge): Waypoint[];
}

export interface Metrics {
  /** The size of a card, or the least size of a frame. */
  sizeOf(item: Item): Pair;
  /** The room that a frame's title takes at its start. */
  title: Pair;
  /** Rows wrap at this length. */
  limit: number;
}

const COLUMN_GAP = 30;
const ROW_GAP = 18;
const LANE = 7;
const FRAME_PADDING = 12;

/** A child of the item being laid out, or without `block` a stretch of wire that passes through a column. */
interface Cell extends Slot {
  block?: Block;
  /** The card whose value a wire carries. */
  carries?: Item;
  /** The cards whose values it passes to the next column. */
  sends: Set<Item>;
}

/** A laid-out item, in its own coordinates. */
interface Block {
  item: Item;
  size: Pair;
  children: { block: Block; at: Pair }[];
  /** Where across the block each card's value enters or leaves it. A card has none, and uses its middle. */
  ports: Map<Item, number>;
  /** The way that `card`'s value takes through this block to a child, or else out of the block. */
  route(card: Item, child?: Item): Waypoint[];
}

/** A value's way through an open item: from a child or from outside, to other children and perhaps out. */
interface Net {
  source?: Item;
  targets: Set<Item | undefined>;
}

/** Finds each open item's nets, keyed by the card whose value they carry. */
function findNets(root: Item, edges: Edge[]): Map<Item, Map<Item, Net>> {
  const nets = new Map<Item, Map<Item, Net>>();
  for (const edge of edges) {
    for (const { within, source, target } of legs(root, edge)) {
      if (!nets.has(within)) nets.set(within, new Map());
      const net = nets.get(within)!.get(edge.from) ?? { source, targets: new Set() };
      nets.get(within)!.set(edge.from, net);
      net.targets.add(target);
    }
  }
  return nets;
}

/** Splits an edge at each frame that it leaves or enters. */
function legs(root: Item, { from, to }: Edge): { within: Item; source?: Item; target?: Item }[] {
  const [up, down] = [
    [from, ...ancestors(from)],
    [to, ...ancestors(to)],
  ];
  let shared = root;
  while (up.at(-1) === down.at(-1)) [shared] = [up.pop()!, down.pop()];
  return [
    ...up.slice(1).map((within, i) => ({ within, source: up[i] })),
    { within: shared, source: up.at(-1), target: down.at(-1) },
    ...down
      .slice(1)
      .map((within, i) => ({ within, target: down[i] }))
      .reverse(),
  ];
}

/** Puts each child as late as its users allow, so that a parameter stands beside the op that reads it. */
function assignColumns(children: Item[], nets: Net[]): Map<Item, number> {
  const users = new Map(children.map((child) => [child, new Set<Item>()]));
  const waiting = new Map(children.map((child) => [child, 0]));
  for (const { source, targets } of nets) {
    for (const target of targets) if (source && target) users.get(source)!.add(target);
  }
  for (const user of [...users.values()].flatMap((set) => [...set])) waiting.set(user, waiting.get(user)! + 1);
  // Groups may feed each other. Then none is ready, the first goes next, and the edges back to it are left out here.
  const columns = new Map(children.map((child) => [child, 0]));
  const sorted: Item[] = [];
  while (waiting.size > 0) {
    const left = [...waiting.keys()];
    const next = left.find((child) => waiting.get(child) === 0) ?? left[0];
    waiting.delete(next);
    sorted.push(next);
    for (const user of users.get(next)!) {
      if (!waiting.has(user)) users.get(next)!.delete(user);
      else {
        waiting.set(user, waiting.get(user)! - 1);
        columns.set(user, Math.max(columns.get(user)!, columns.get(next)! + 1));
      }
    }
  }
  for (const child of sorted.reverse()) {
    const later = [...users.get(child)!].map((user) => columns.get(user)! - 1);
    if (later.length > 0) columns.set(child, Math.min(...later));
  }
  return columns;
}

const portOf = (cell: Cell, card: Item) => cell.block?.ports.get(card) ?? cell.breadth / 2;

function join(from: Cell, to: Cell, card: Item): void {
  const offset = portOf(from, card) - from.breadth / 2 - (portOf(to, card) - to.breadth / 2);
  const isSource = from.block && from.before.length === 0 && from.block.item.members.length === 1;
  const weight = isSource ? 1 : !from.block === !to.block ? 1e4 : 100;
  to.before.push({ slot: from, offset, weight });
  from.after.push({ slot: to, offset: -offset, weight });
  from.sends.add(card);
}

/**
 * Builds the columns, with one more at each end for the wires that enter and leave. Each net gets a trunk, one cell
 * per column from its source on, which all of its edges share until they branch off.
 */
function wire(blocks: Block[], nets: Map<Item, Net>) {
  const ranks = assignColumns(
    blocks.map((block) => block.item),
    [...nets.values()],
  );
  const columns = Array.from({ length: Math.max(...ranks.values()) + 3 }, (): Cell[] => []);
  const add = (column: number, content: Pick<Cell, "block" | "carries">): Cell => {
    const [breadth, margin] = content.block ? [content.block.size[1], 8] : [0, LANE / 2];
    const cell = { ...content, column, breadth, margin, across: 0, before: [], after: [], sends: new Set<Item>() };
    columns[column].push(cell);
    return cell;
  };
  const cells = new Map(blocks.map((block) => [block.item, add(ranks.get(block.item)! + 1, { block })]));
  const trunks = new Map<Item, Cell[]>();
  const start = (net: Net) => (net.source ? cells.get(net.source)!.column : 0);
  for (const [card, net] of [...nets].sort(([, a], [, b]) => start(a) - start(b))) {
    const trunk = [net.source ? cells.get(net.source)! : add(0, { carries: card })];
    trunks.set(card, trunk);
    for (const target of net.targets) {
      const end = target ? cells.get(target)!.column : columns.length;
      while (trunk.at(-1)!.column < end - 1) {
        trunk.push(add(trunk.at(-1)!.column + 1, { carries: card }));
        join(trunk.at(-2)!, trunk.at(-1)!, card);
      }
      if (target && end > trunk[0].column) join(trunk[end - 1 - trunk[0].column], cells.get(target)!, card);
    }
  }
  return { columns, cells, trunks };
}

/** Returns the first column of each row. A row ends where few wires cross, so long as it is reasonably full. */
function breakRows(lengths: number[], crossings: Item[][], limit: number): number[] {
  const starts = [0];
  for (let column = 0, used = 0, best = 0; column < lengths.length - 1; column++) {
    if (column > Math.max(starts.at(-1)!, 1)) {
      if (best <= starts.at(-1)! || used < limit / 2 || crossings[column].length <= crossings[best].length)
        best = column;
      if (used + lengths[column] > limit) {
        starts.push(best);
        [column, used] = [best, 0];
      }
    }
    used += lengths[column] + (column > 0 ? COLUMN_GAP : 0);
  }
  return starts;
}

function arrange(item: Item, blocks: Block[], nets: Map<Item, Net>, metrics: Metrics): Block {
  const { columns, cells, trunks } = wire(blocks, nets);
  orderColumns(columns);
  const lengths = columns.map((column) => Math.max(0, ...column.map((cell) => cell.block?.size[0] ?? 0)));
  /** The cards whose values pass from the column before into each column, from the far side to the near one. */
  const crossings = columns.map((): Item[] => []);
  for (const cell of columns.flat()) {
    for (const card of cell.sends) crossings[cell.column + 1]?.unshift(card);
  }
  // A lone frame with a card or two on each side wraps inside itself, and the cards stay beside it.
  const isWrapper = columns.length <= 6 && blocks.filter((block) => block.children.length > 0).length === 1;
  const starts = isWrapper ? [0] : breakRows(lengths, crossings, metrics.limit);
  const lanes = Math.max(0, ...starts.map((start) => crossings[start].length));
  const framed = item.parent !== undefined;
  const [padding, title] = framed ? [FRAME_PADDING, metrics.title] : [0, [0, 0]];
  const margin = lanes > 0 ? COLUMN_GAP / 2 + lanes * LANE : 0;

  const along: number[] = [];
  /** For the first column of each row but the first: where the row above ends, and where the gutter between starts. */
  const gutters = new Map<number, Pair>();
  const size: Pair = [framed ? metrics.sizeOf(item)[0] : 0, title[1] + padding];
  for (const [row, start] of starts.entries()) {
    const end = starts[row + 1] ?? columns.length;
    const breadth = spaceColumns(columns.slice(start, end));
    for (const cell of columns.slice(start, end).flat()) cell.across += size[1];
    let edge = title[0] + padding + Math.max(margin, framed ? 6 : 0) - COLUMN_GAP;
    for (let column = Math.max(start, 1); column < Math.min(end, columns.length - 1); column++) {
      along[column] = edge + COLUMN_GAP;
      edge = along[column] + lengths[column];
    }
    size[1] += breadth;
    if (end < columns.length) {
      gutters.set(end, [edge, size[1] + ROW_GAP]);
      size[1] += 2 * ROW_GAP + (crossings[end].length - 1) * LANE;
    }
    size[0] = Math.max(size[0], edge + padding + (end < columns.length ? margin : 0));
  }
  size[1] = Math.max(size[1] + padding, framed ? metrics.sizeOf(item)[1] : 0);
  [along[0], along[columns.length - 1]] = [0, size[0]];

  // A source keeps close to its user when it shares a column with something long.
  const corner = (cell: Cell): Pair => [
    along[cell.column] + (lengths[cell.column] - (cell.block?.size[0] ?? 0)) * (cell.before.length > 0 ? 0.5 : 1),
    cell.across - cell.breadth / 2,
  ];
  const level = (cell: Cell, card: Item) => corner(cell)[1] + portOf(cell, card);
  const ports = new Map<Item, number>();
  for (const cell of [...columns[0], ...columns.at(-1)!]) ports.set(cell.carries!, cell.across);

  const route = (card: Item, child?: Item): Waypoint[] => {
    const target = child && cells.get(child)!;
    const stops = trunks.get(card)!.filter((cell, i) => i === 0 || !target || cell.column < target.column);
    if (target) stops.push(target);
    return stops.flatMap((cell, i) => {
      const across = level(cell, card);
      const [near, far] = [along[cell.column], along[cell.column] + lengths[cell.column]];
      const points: Waypoint[] = [
        { at: [i === 0 && cell.block ? corner(cell)[0] + cell.block.size[0] : near, across] },
        { at: [cell === target ? corner(cell)[0] : far, across] },
      ];
      const gutter = i > 0 && gutters.get(cell.column);
      if (!gutter) return points;
      const lane = Math.max(crossings[cell.column].indexOf(card), 0) * LANE;
      const [out, back] = [
        gutter[0] + COLUMN_GAP / 2 + lane,
        near - COLUMN_GAP / 2 - crossings[cell.column].length * LANE + lane,
      ];
      const turns: Pair[] = [
        [out, level(stops[i - 1], card)],
        [out, gutter[1] + lane],
        [back, gutter[1] + lane],
        [back, across],
      ];
      return [...turns.map((at) => ({ at, corner: true })), ...points];
    });
  };
  return {
    item,
    size,
    ports,
    route,
    children: [...cells.values()].map((cell) => ({ block: cell.block!, at: corner(cell) })),
  };
}

/** Lays out everything that shows in `outline`. */
export function layOut(outline: Outline, edges: Edge[], metrics: Metrics): Layout {
  const { root } = outline;
  const boxes: Layout["boxes"] = new Map();
  if (root.children.length === 0) return { size: [0, 0], boxes, route: () => [] };
  const nets = findNets(root, edges);
  const blocks = new Map<Item, Block>();
  const build = (item: Item, limit: number): Block => {
    const children = item === root || outline.isOpen(item) ? item.children : [];
    const inner = children.map((child) => build(child, limit - 2 * (FRAME_PADDING + COLUMN_GAP)));
    const block =
      inner.length > 0
        ? arrange(item, inner, nets.get(item) ?? new Map(), { ...metrics, limit })
        : { item, size: metrics.sizeOf(item), children: [], ports: new Map(), route: () => [] };
    blocks.set(item, block);
    return block;
  };
  const shift = (at: Pair, by: Pair): Pair => [at[0] + by[0], at[1] + by[1]];
  const place = (block: Block, at: Pair) => {
    boxes.set(block.item, { at, size: block.size });
    for (const child of block.children) place(child.block, shift(child.at, at));
  };
  place(build(root, metrics.limit), [0, 0]);
  const route = (edge: Edge) =>
    legs(root, edge).flatMap(({ within, target }) =>
      blocks
        .get(within)!
        .route(edge.from, target)
        .map((point) => ({ ...point, at: shift(point.at, boxes.get(within)!.at) })),
    );
  return { size: blocks.get(root)!.size, boxes, route };
}
