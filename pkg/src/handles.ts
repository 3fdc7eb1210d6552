// The JavaScript half of memory without `dispose`: handles to the engine's objects, and the keeping of frozen ones.
// `src/bindings/freeze` explains the scheme and decides what is frozen.

import { glue, view, wasm } from "./engine.ts";
import { TensorError } from "./errors.ts";
import { delivered } from "./host.ts";
import { adopt } from "./scope.ts";
import { readRing } from "./shortcut.ts";
import { type Tensor, wrap } from "./tensor.ts";

/** The slot of a handle whose object is not in the engine. */
const AWAY = -1;
/** The least that a pinned GPU buffer seems to weigh, so that many small ones also get the collector going. */
const MIN_BALLAST = 1 << 16;

/** A tensor, or a part that frozen objects share. With no slot and nothing frozen, it has been disposed of. */
export interface Handle {
  slot: number;
  frozen: Frozen | undefined;
}

/** An object outside the engine. */
export interface Frozen {
  chunk: Chunk;
  start: number;
  end: number;
  /** Shared parts, large buffers and callbacks, in the order in which the engine will ask for them. */
  links: unknown[] | undefined;
}

export interface Chunk {
  /** Absent until the chunk is full. */
  words: Uint32Array | number[] | undefined;
  /** Where it starts in the ring of small results, or -1 if it is not there. */
  origin: number;
}

class Part implements Handle {
  slot: number;
  frozen: Frozen | undefined;
  /** While pinned, memory that is never touched, by which the collector feels the weight of a GPU buffer. */
  ballast: ArrayBuffer | undefined;
  /** The links to it that have not been given up. Those of objects that were collected still count. */
  holders = 0;

  constructor(slot: number) {
    this.slot = slot;
  }
}

/** The handle in each of the engine's slots, but for pinned ones. */
const handles: (Handle | undefined)[] = [];
const pinned = new FinalizationRegistry((slot: number) => wasm.release(slot));

let chunk: Chunk = { words: undefined, origin: -1 };
/** The links of the object that is being frozen or thawed. */
let links: unknown[] | undefined;
let linksRead = 0;

/** The tensor in a slot. */
export function handleOf(slot: number): Tensor {
  const known = handles[slot];
  if (known !== undefined) return known as Tensor;
  const tensor = wrap(slot);
  handles[slot] = tensor;
  adopt(tensor);
  return tensor;
}

/** A new tensor that is not in the engine. */
export function frozenTensor(frozen: Frozen): Tensor {
  const tensor = wrap(AWAY);
  tensor.frozen = frozen;
  adopt(tensor);
  return tensor;
}

/** The slot of a tensor, which is brought back into the engine if it was frozen. */
export function slotOf(tensor: Tensor): number {
  if (tensor.slot !== AWAY) return tensor.slot;
  if (isDisposed(tensor)) throw new TensorError("the tensor has been disposed of, by `dispose`, `using` or a `scope`");
  thaw(tensor);
  return tensor.slot;
}

export function isDisposed({ slot, frozen }: Tensor): boolean {
  return slot === AWAY && !frozen;
}

export function dispose(tensor: Tensor): void {
  unlink(empty(tensor));
}

/** Frees what a handle has in the engine, and returns what it had outside. */
function empty(handle: Handle): Frozen | undefined {
  const { slot, frozen } = handle;
  if (slot !== AWAY) {
    wasm.release(slot);
    handles[slot] = undefined;
  }
  handle.slot = AWAY;
  handle.frozen = undefined;
  return frozen;
}

/** Gives up the links of an object that is no longer frozen, and frees the parts that nothing else links to. */
function unlink(root: Frozen | undefined): void {
  if (!root?.links) return;
  const pending: (Frozen | undefined)[] = [root];
  while (pending.length > 0) {
    for (const link of pending.pop()?.links ?? []) {
      if (!(link instanceof Part) || --link.holders > 0) continue;
      if (link.ballast) pinned.unregister(link);
      pending.push(empty(link));
    }
  }
}

/** Thaws links before the objects that hold them. A graph can be any length, so this does not recurse. */
function thaw(root: Handle): void {
  const pending = [root];
  for (let handle = pending.at(-1); handle; handle = pending.at(-1)) {
    const { frozen } = handle;
    const waiting = pending.length;
    for (const link of frozen?.links ?? []) if (link instanceof Part && link.frozen) pending.push(link);
    if (pending.length > waiting) continue;
    pending.pop();
    if (frozen) rebuild(handle, frozen);
  }
}

function rebuild(handle: Handle, frozen: Frozen): void {
  [links, linksRead] = [frozen.links, 0];
  // The glue copies with `set`, which takes a plain array too.
  const slot = glue.thaw(wordsOf(frozen) as Uint32Array);
  links = undefined;
  if (slot < 0) throw delivered();
  handles[slot] = handle;
  handle.slot = slot;
  handle.frozen = undefined;
  unlink(frozen);
}

function wordsOf({ chunk: { words, origin }, start, end }: Frozen): Uint32Array | number[] {
  if (!words) return readRing(origin + start, end - start);
  return Array.isArray(words) ? words.slice(start, end) : words.subarray(start, end);
}

function link(value: unknown): void {
  links ??= [];
  links.push(value);
}

const nextLink = (): unknown => links?.[linksRead++];

/** The part of the host that the engine calls while it freezes and thaws. */
export const freezer = {
  linkValue: link,

  linkSlot(slot: number): void {
    handles[slot] ??= new Part(slot);
    (handles[slot] as Part).holders++;
    link(handles[slot]);
  },

  dropLinks(): void {
    links = undefined;
  },

  /** The object in `slot` now lies in the chunk that the next `seal` brings. */
  freeze(slot: number, start: number, end: number): void {
    const handle = handles[slot] as Handle;
    handles[slot] = undefined;
    handle.slot = AWAY;
    handle.frozen = { chunk, start, end, links };
    links = undefined;
  },

  seal(address: number, length: number): void {
    if (length > 0) chunk.words = new Uint32Array(new Uint8Array(view(address, length)).buffer);
    chunk = { words: undefined, origin: -1 };
  },

  pin(slot: number, bytes: number): void {
    const part = handles[slot] as Part;
    handles[slot] = undefined;
    part.ballast = new ArrayBuffer(Math.max(bytes >>> 0, MIN_BALLAST));
    pinned.register(part, slot, part);
  },

  nextValue: nextLink,

  nextSlot(): number {
    const part = nextLink() as Part;
    if (part.ballast) pinned.unregister(part);
    part.ballast = undefined;
    handles[part.slot] = part;
    return part.slot;
  },

  nextBytes(address: number): void {
    const bytes = nextLink() as Uint8Array;
    view(address, bytes.length).set(bytes);
  },
};
