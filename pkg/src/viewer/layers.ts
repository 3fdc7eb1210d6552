// Orders and spaces boxes that already stand in columns, so that few links cross and the main chain runs straight.

/** A box in a column. `across` runs along the column, at right angles to the flow. */
export interface Slot {
  column: number;
  breadth: number;
  /** The room that it keeps free on each side. */
  margin: number;
  /** Its centre. */
  across: number;
  before: Link[];
  after: Link[];
}

/** Joins a slot to one in a neighbouring column. It is straight when `slot.across + offset` is this slot's centre. */
export interface Link {
  slot: Slot;
  offset: number;
  /** Where links disagree, the heaviest gets its way. */
  weight: number;
}

const SWEEPS = 3;

/** Sorts the slots of each column. A depth-first walk from the results draws any tree flat, and sweeps do the rest. */
export function orderColumns(columns: Slot[][]): void {
  const met = new Map<Slot, number>();
  const pending = columns.flat().filter((slot) => slot.after.length === 0);
  for (let slot = pending.pop(); slot; slot = pending.pop()) {
    if (met.has(slot)) continue;
    met.set(slot, met.size);
    pending.push(...slot.before.map((link) => link.slot).reverse());
  }
  const sortBy = (column: Slot[], key: (slot: Slot) => number) => {
    const keys = new Map(column.map((slot) => [slot, key(slot)]));
    column.sort((a, b) => keys.get(a)! - keys.get(b)!);
    for (const [position, slot] of column.entries()) slot.across = position;
  };
  const centre = (slot: Slot, links: Link[]) =>
    links.length
      ? links.reduce((sum, link) => sum + link.slot.across + link.offset / 1e4, 0) / links.length
      : slot.across;
  for (const column of columns) sortBy(column, (slot) => met.get(slot)!);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns) {
      // A source has nothing before it to follow, so it waits for the sweep back.
      const linked = column.filter((slot) => slot.before.length > 0);
      const places = linked.map((slot) => slot.across);
      sortBy(linked, (slot) => centre(slot, slot.before));
      for (const [position, slot] of linked.entries()) slot.across = places[position];
      sortBy(column, (slot) => slot.across);
    }
    for (const column of columns.slice().reverse()) sortBy(column, (slot) => centre(slot, slot.after));
  }
}

/** Where a slot would like its centre, and how much. */
type Wish = [across: number, weight: number];

function wish(slot: Slot, links: Link[]): Wish {
  const weight = Math.max(0, ...links.map((link) => link.weight));
  const heaviest = links.filter((link) => link.weight === weight).map((link) => link.slot.across + link.offset);
  return weight > 0 ? [(Math.min(...heaviest) + Math.max(...heaviest)) / 2, weight] : [slot.across, 1e-3];
}

/** Grants wishes as nearly as order and margins allow, by pooling neighbours that collide (isotonic regression). */
function settle(column: Slot[], wishOf: (slot: Slot) => Wish): void {
  const pools: { count: number; shift: number; weight: number }[] = [];
  let end = 0;
  const packed = column.map((slot) => {
    const centre = end + slot.margin + slot.breadth / 2;
    end += slot.breadth + 2 * slot.margin;
    const [across, weight] = wishOf(slot);
    const pool = { count: 1, shift: across - centre, weight };
    while (pools.length > 0 && pools.at(-1)!.shift > pool.shift) {
      const last = pools.pop()!;
      pool.shift = (pool.shift * pool.weight + last.shift * last.weight) / (pool.weight + last.weight);
      pool.weight += last.weight;
      pool.count += last.count;
    }
    pools.push(pool);
    return centre;
  });
  const shifts = pools.flatMap((pool) => Array<number>(pool.count).fill(pool.shift));
  for (const [position, slot] of column.entries()) slot.across = packed[position] + shifts[position];
}

/** Sets `across` for a run of columns, ignoring links that leave it. The result starts at 0; returns where it ends. */
export function spaceColumns(columns: Slot[][]): number {
  const [first, last] = [columns[0], columns.at(-1)];
  const backwards = columns.slice().reverse();
  for (const column of columns) settle(column, () => [0, 1]);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of backwards) if (column !== last) settle(column, (slot) => wish(slot, slot.after));
    for (const column of columns) if (column !== first) settle(column, (slot) => wish(slot, slot.before));
  }
  // Sources were left where the last sweep back put them. They now move up to their users, and nothing else moves.
  for (const column of backwards) {
    if (column === last) continue;
    settle(column, (slot) => (slot.before.length > 0 ? [slot.across, 1e6] : wish(slot, slot.after)));
  }
  const slots = columns.flat();
  const start = slots.reduce((least, slot) => Math.min(least, slot.across - slot.breadth / 2), Infinity);
  for (const slot of slots) slot.across -= start;
  return slots.reduce((most, slot) => Math.max(most, slot.across + slot.breadth / 2), 0);
}
