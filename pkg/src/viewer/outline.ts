// Arranges a snapshot's nodes in a tree that folds, and finds the edges between what is left showing.

import type { GraphNode, GraphSnapshot } from "../graph/snapshot.ts";

/** Opening one more item closes the oldest others until no more than this many cards show. */
const MAX_CARDS = 150;
/** Levels open by themselves while the picture stays this small, or if it would otherwise be nearly empty. */
const COMFORTABLE_CARDS = 12;
const SPARSE_CARDS = 7;
/** Even then, no more than this many open by themselves. */
const CROWDED_CARDS = 64;
/** A longer run of siblings is split into ranges. */
const MAX_SIBLINGS = 120;

/** A node or a group. It is drawn as a frame around its children when open, and otherwise as a card. */
export interface Item {
  /** Names it across snapshots of similar graphs, so that folds outlast an edit. */
  key: string;
  /** A group's name. A node has none. */
  label?: string;
  /** The node whose value its card shows: for a group, the last of its ops that a later node uses. */
  node: number;
  /** Every node inside it, parts of ops aside. */
  members: number[];
  /** For a node, the parts of its formula. */
  children: Item[];
  parent?: Item;
}

/** An arrow between two cards. It stands for each use of a node in one by a node in the other. */
export interface Edge {
  from: Item;
  to: Item;
  uses: { input: number; user: number }[];
}

const groupItem = (label: string, children: Item[] = []): Item => ({ key: "", label, node: 0, members: [], children });

/** By node id: for an op, the last node that uses it, or else itself. Leaves have none. */
type LastUsers = (number | undefined)[];

function lastUsersOf(nodes: GraphNode[]): LastUsers {
  const lastUsers = nodes.map(({ id, kind }) => (kind === "op" ? id : undefined));
  for (const { id, inputs } of nodes)
    for (const input of inputs) if (lastUsers[input] !== undefined) lastUsers[input] = id;
  return lastUsers;
}

/** Drops frames around single items, splits long runs, and fills in what a group takes from its children. */
function tidy(item: Item, lastUsers: LastUsers): Item {
  if (item.label === undefined) return item;
  let children = item.children.map((child) => tidy(child, lastUsers));
  if (children.length === 1 && item.label) {
    const [only] = children;
    return only.label === undefined ? only : { ...only, label: item.label };
  }
  for (let span = 1; children.length > MAX_SIBLINGS;) {
    const size = children.length > 10 * MAX_SIBLINGS ? 100 : 20;
    const ranges: Item[] = [];
    for (let start = 0; start < children.length; start += size) {
      const last = Math.min((start + size) * span, item.children.length);
      ranges.push(gather(groupItem(`${start * span + 1} to ${last}`), children.slice(start, start + size), lastUsers));
    }
    span *= size;
    children = ranges;
  }
  return gather(item, children, lastUsers);
}

function gather(group: Item, children: Item[], lastUsers: LastUsers): Item {
  const members = children.flatMap((child) => child.members);
  const ops = members.filter((id) => lastUsers[id] !== undefined);
  const node = ops.findLast((id) => lastUsers[id]! > ops.at(-1)!) ?? ops.at(-1) ?? members.at(-1) ?? 0;
  return { ...group, children, members, node };
}

/** Gives each item its parent and key, and numbers sibling groups that share a name. */
function adopt(parent: Item, nodes: GraphNode[]): void {
  const nameOf = (item: Item) => item.label ?? nodes[item.node].name ?? nodes[item.node].op;
  const totals = new Map<string, number>();
  for (const child of parent.children) {
    const name = nameOf(child);
    totals.set(name, (totals.get(name) ?? 0) + 1);
    child.key = `${parent.key}/${name}#${totals.get(name)}`;
    child.parent = parent;
  }
  for (const child of parent.children) {
    if (child.label && totals.get(child.label)! > 1) child.label += ` ${child.key.split("#").at(-1)}`;
    adopt(child, nodes);
  }
}

/** The items around `item`, innermost first, without the root. */
export function ancestors(item: Item): Item[] {
  const around = [];
  for (let at = item.parent; at?.parent; at = at.parent) around.push(at);
  return around;
}

/** The tree of items, and which of them are open. */
export class Outline {
  readonly root: Item;
  readonly #nodes: GraphNode[];
  /** By node id. Constants have none, since they are written inside the op that uses them. */
  readonly #items: (Item | undefined)[] = [];
  /** Oldest first. */
  readonly #open = new Set<Item>();
  readonly #choices: Map<string, boolean>;

  /** `choices` holds, by key, what the user opened and closed. It is read here and kept up to date. */
  constructor(snapshot: GraphSnapshot, fused: boolean, choices: Map<string, boolean>) {
    this.#nodes = snapshot.nodes;
    this.#choices = choices;
    this.root = tidy(this.#build(snapshot, fused), lastUsersOf(snapshot.nodes));
    adopt(this.root, snapshot.nodes);
    this.#openByDefault();
    for (const item of this.#walk(() => true)) {
      if (item.children.length > 0 && choices.has(item.key)) this.#open[choices.get(item.key) ? "add" : "delete"](item);
    }
    this.#trim([]);
  }

  isOpen(item: Item): boolean {
    return this.#open.has(item);
  }

  /** Every card and frame that shows, each frame before its contents. */
  visible(): Item[] {
    return this.#walk((item) => this.isOpen(item));
  }

  /** The card that stands for a node: its own, a closed item's around it, or its last part's. */
  cardOf(id: number): Item | undefined {
    const item = this.#items[id];
    if (!item) return undefined;
    const closed = ancestors(item).findLast((around) => !this.isOpen(around));
    return closed ?? (this.isOpen(item) ? item.children.at(-1) : item);
  }

  /** Opens or closes an item that has children. */
  toggle(item: Item): void {
    const open = !this.#open.delete(item);
    if (open) this.#open.add(item);
    this.#choices.set(item.key, open);
    this.#trim([item, ...ancestors(item)]);
  }

  /** Opens everything around a node, and says whether that changed anything. */
  reveal(id: number): boolean {
    const closed = this.#items[id] ? ancestors(this.#items[id]).filter((item) => !this.isOpen(item)) : [];
    for (const item of closed.reverse()) this.toggle(item);
    return closed.length > 0;
  }

  /** The arrows between the cards that show. */
  edges(): Edge[] {
    const cards = this.#nodes.map((node) => this.cardOf(node.id));
    const edges = new Map<string, Edge>();
    for (const { id, inputs, partOf } of this.#nodes) {
      const [item, to] = [this.#items[id], cards[id]];
      // An op's edges are its own while it is closed, and its parts' while it is open.
      if (!item || !to || this.isOpen(item) || (partOf !== undefined && !this.isOpen(item.parent!))) continue;
      for (const input of new Set(inputs)) {
        const from = cards[input];
        if (!from || from === to) continue;
        const key = `${from.key}>${to.key}`;
        if (!edges.has(key)) edges.set(key, { from, to, uses: [] });
        const user = partOf === undefined || this.#nodes[input].partOf === partOf ? id : partOf;
        edges.get(key)!.uses.push({ input, user });
      }
    }
    return [...edges.values()];
  }

  #build({ nodes, groups, kernels }: GraphSnapshot, fused: boolean): Item {
    const root = groupItem("");
    const byKernel = fused && kernels !== undefined;
    const frames = (byKernel ? kernels : groups).map(({ name }) =>
      groupItem(byKernel ? `${name} kernel` : name || "group"),
    );
    const kernelOf = new Map(kernels?.flatMap((kernel, index) => kernel.nodes.map((id) => [id, index] as const)));
    // A group joins its parent when its first node arrives, which keeps siblings in order and leaves empty groups out.
    const place = (item: Item, index: number | undefined) => {
      const frame = index === undefined ? root : frames[index];
      if (frame.children.push(item) === 1 && index !== undefined)
        place(frame, byKernel ? undefined : groups[index].parent);
    };
    let parts: Item[] = [];
    for (const { id, kind, name, partOf, group } of nodes) {
      if (kind === "constant" && !name) continue;
      const item: Item = { key: "", node: id, members: [id], children: [] };
      if (partOf !== undefined) {
        parts.push(item);
        continue;
      }
      if (kind === "op") {
        if (parts.length <= MAX_SIBLINGS) item.children = parts.filter((part) => nodes[part.node].partOf === id);
        parts = [];
      }
      for (const each of [item, ...item.children]) this.#items[each.node] = each;
      place(item, byKernel ? kernelOf.get(id) : group);
    }
    return root;
  }

  #openByDefault(): void {
    let cards = this.root.children.length;
    for (let level = this.root.children; level.length > 0; level = level.flatMap((group) => group.children)) {
      level = level.filter((item) => item.label !== undefined);
      const opened = level.reduce((sum, group) => sum + group.children.length - 1, cards);
      if (opened > (cards < SPARSE_CARDS ? CROWDED_CARDS : COMFORTABLE_CARDS)) return;
      for (const group of level) this.#open.add(group);
      cards = opened;
    }
  }

  /** Closes the items that have been open longest, apart from `kept`, until few enough cards show. */
  #trim(kept: Item[]): void {
    for (const item of this.#open) {
      if (this.visible().filter((shown) => !this.isOpen(shown)).length <= MAX_CARDS) return;
      if (kept.includes(item)) continue;
      this.#open.delete(item);
      this.#choices.delete(item.key);
    }
  }

  #walk(enter: (item: Item) => boolean, parent = this.root, found: Item[] = []): Item[] {
    for (const child of parent.children) {
      found.push(child);
      if (enter(child)) this.#walk(enter, child, found);
    }
    return found;
  }
}
