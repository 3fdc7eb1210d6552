// Pushes JavaScript values on the engine's stack. What they mean, and whether they are right, is for the engine to say.

import { glue, view, wasm } from "./engine.ts";
import { TensorError } from "./errors.ts";
import { slotOf } from "./handles.ts";
import { delivered } from "./host.ts";
import { Tensor } from "./tensor.ts";

/** In the order of the engine's `PackedKind`, whose last kind is numbers with no type of their own. */
export const TYPED_ARRAYS = [Uint8Array, Int32Array, Float32Array, Float64Array] as const;
const NUMBERS = TYPED_ARRAYS.length;

/** Past the engine's limit on dims, so that only an array that holds itself gets here. */
const MAX_DEPTH = 64;
/** From this length on, a plain array of numbers is copied in one piece. */
const LONG_ARRAY = 16;
/** Bounds the engine's stack, which holds a value for each row, or for each element of a short row. */
const MAX_ENTRIES = 2 ** 25;
const MAX_WORDS = 4096;
const MAX_WORD_LENGTH = 64;

const words = new Map<string, number>();
let entries = 0;

/** Pushes the arguments of one call. */
export function pushAll(values: readonly unknown[]): void {
  entries = 0;
  for (let i = 0; i < values.length; i++) push(values[i], 0);
}

function push(value: unknown, depth: number): void {
  if (value instanceof Tensor) wasm.pushTensor(slotOf(value));
  else if (typeof value === "number") wasm.pushNumber(value);
  else pushOther(value, depth);
}

function pushOther(value: unknown, depth: number): void {
  if (value === undefined || value === null) wasm.pushNothing(Number(value === null));
  else if (typeof value === "boolean") wasm.pushBool(Number(value));
  else if (typeof value === "string") pushString(value);
  else if (typeof value === "function") glue.pushFunction(value);
  else if (typeof value === "bigint") wasm.pushNumber(Number(value));
  else if (Array.isArray(value)) pushArray(value, depth);
  else if (ArrayBuffer.isView(value)) pushView(value);
  else if (value instanceof ArrayBuffer) pushPacked(0, new Uint8Array(value));
  else if (Object.prototype.toString.call(value) === "[object Object]") pushRecord(value, depth);
  else glue.pushUnsupported(`a ${Object.prototype.toString.call(value).slice(8, -1)}`);
}

function pushString(text: string): void {
  if (!words.has(text) && words.size < MAX_WORDS && text.length <= MAX_WORD_LENGTH) {
    glue.learnWord(text);
    words.set(text, words.size);
  }
  const word = words.get(text);
  if (word === undefined) glue.pushString(text);
  else wasm.pushWord(word);
}

function pushArray(items: unknown[], depth: number): void {
  if (items.length >= LONG_ARRAY && holdsNumbers(items)) {
    const { buffer, byteOffset } = view(reserve(NUMBERS, items.length), 8 * items.length);
    const target = new Float64Array(buffer, byteOffset, items.length);
    for (let i = 0; i < target.length; i++) target[i] = items[i] as number;
    return;
  }
  admit(items.length, depth);
  for (let i = 0; i < items.length; i++) push(items[i], depth + 1);
  wasm.pushList(items.length);
}

/** Unlike `every`, this sees holes. */
function holdsNumbers(items: unknown[]): items is number[] {
  for (let i = 0; i < items.length; i++) if (typeof items[i] !== "number") return false;
  return true;
}

function pushRecord(record: object, depth: number): void {
  const names = Object.keys(record);
  admit(names.length, depth);
  for (const name of names) {
    pushString(name);
    push((record as Record<string, unknown>)[name], depth + 1);
  }
  wasm.pushRecord(names.length);
}

function admit(count: number, depth: number): void {
  entries += count;
  if (depth > MAX_DEPTH) throw new TensorError("an argument contains itself, or is nested too deeply");
  if (entries > MAX_ENTRIES)
    throw new TensorError(`nested arrays hold at most ${MAX_ENTRIES} entries; use a typed array`);
}

function pushView(array: ArrayBufferView): void {
  // By tag, since `instanceof` fails for the arrays of another frame or context.
  const type = (array as Uint8Array)[Symbol.toStringTag];
  const kind = TYPED_ARRAYS.findIndex(({ name }) => name === type);
  if (kind >= 0) pushPacked(kind, array as Uint8Array);
  else if ("length" in array) pushPacked(NUMBERS, Float64Array.from(array as Uint8Array, Number));
  else glue.pushUnsupported("a DataView");
}

/** Pushes an array whose elements are yet to be written, and returns its address. */
function reserve(kind: number, length: number): number {
  if (length > 2 ** 31) throw new TensorError(`an array of ${length} elements is too large`, "memory");
  const address = wasm.pushPacked(kind, length);
  if (address === 0) throw delivered();
  return address;
}

function pushPacked(kind: number, array: ArrayBufferView & { length: number }): void {
  const address = reserve(kind, array.length);
  if (array.length > 0)
    view(address, array.byteLength).set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
}
