// Small elementwise results, which are born frozen in a ring in the engine. `src/bindings/shortcut.rs` explains why.

import { glue, view, wasm } from "./engine.ts";
import { type Chunk, frozenTensor } from "./handles.ts";
import { Tensor } from "./tensor.ts";

/** How an operand is given, as the engine numbers it. */
const [ABSENT, NUMBER, SLOT, RECORD] = [0, 1, 2, 3];
/** A chunk is closed once it has this many words. One live tensor keeps its whole chunk, so they stay small. */
const CHUNK_WORDS = 512;
/** With room for a last record of the largest size. */
const CHUNK_STRIDE = 2048;
const CHUNKS = 16;
/** A longer chunk holds large records, which would soon fill JavaScript's heap as plain arrays. */
const MAX_PLAIN_WORDS = 600;

/** The chunk in each place of the ring. */
const ring: Chunk[] = [];
let address = 0;
let place = -1;
/** Where the next record goes, in words from the start of the open chunk. */
let end = CHUNK_WORDS;

/** The number of an op's shortcut for so many operands, or -1. */
export function findShortcut(name: string, operands: number): number {
  return glue.findShortcut(name, operands);
}

/** The result of a shortcut, or nothing if these operands need the long way. */
export function tryShortcut(op: number, first: unknown, second: unknown): Tensor | undefined {
  if (!(first instanceof Tensor)) return undefined;
  if (end >= CHUNK_WORDS) openChunk();
  const isTensor = second instanceof Tensor;
  const kind = isTensor ? kindOf(second) : typeof second === "number" ? NUMBER : ABSENT;
  const other = isTensor ? placeOf(second) : kind === NUMBER ? (second as number) : 0;
  const origin = place * CHUNK_STRIDE;
  const next = wasm.shortcut(op, origin + end, kindOf(first), placeOf(first), kind, other);
  if (next === 0) return undefined;
  const start = end;
  end = next - origin;
  return frozenTensor({ chunk: ring[place] as Chunk, start, end, links: undefined });
}

function kindOf({ slot, frozen }: Tensor): number {
  if (slot >= 0) return SLOT;
  return frozen !== undefined && frozen.chunk.origin >= 0 ? RECORD : ABSENT;
}

function placeOf({ slot, frozen }: Tensor): number {
  return frozen === undefined ? slot : frozen.chunk.origin + frozen.start;
}

/** A copy of words that are in the ring. A plain array is much quicker to make than a typed one, but twice the size. */
export function readRing(start: number, length: number): Uint32Array | number[] {
  const bytes = view(address + 4 * start, 4 * length);
  if (length > MAX_PLAIN_WORDS) return new Uint32Array(new Uint8Array(bytes).buffer);
  const [source, words] = [new Int32Array(bytes.buffer, bytes.byteOffset, length), new Array<number>(length)];
  for (let i = 0; i < length; i++) words[i] = source[i] as number;
  return words;
}

function openChunk(): void {
  const full = ring[place];
  if (full) full.words = readRing(full.origin, end);
  else address = wasm.openRing(CHUNKS * CHUNK_STRIDE) >>> 0;
  place = (place + 1) % CHUNKS;
  const overwritten = ring[place];
  if (overwritten) overwritten.origin = -1;
  ring[place] = { words: undefined, origin: place * CHUNK_STRIDE };
  end = 0;
}
