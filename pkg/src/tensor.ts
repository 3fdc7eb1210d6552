// The `Tensor` class. Its ops come from the engine's declarations; here is what makes it feel like JavaScript.

import { TensorError } from "./errors.ts";
import * as internal from "./generated/internal.ts";
import type { TensorMethods } from "./generated/ops.ts";
import { dispose, type Frozen, isDisposed } from "./handles.ts";
import type { Device, DType, NestedArray, TensorLike, TypedArray } from "./types.ts";

const BYTES: Record<DType, number> = { float32: 4, float64: 8, int32: 4, bool: 1 };
/** More would exhaust JavaScript's heap. */
const MAX_ENTRIES = 2 ** 25;
const PERMIT = Symbol();

export interface TensorOptions {
  /** The shape to give flat data. */
  shape?: readonly number[];
  /** The default is `float32` for numbers. A `Float64Array` or `Int32Array` keeps its type, and booleans give `bool`. */
  dtype?: DType;
  device?: Device;
  requiresGrad?: boolean;
  /** What a captured graph calls the tensor. */
  name?: string;
}

/** A tensor with a copy of `data`: a number, a typed array, nested arrays or another tensor. */
export function tensor(data: TensorLike, options?: TensorOptions): Tensor {
  const result = internal.tensor(data, options);
  if (options?.name !== undefined) result.name = options.name;
  return result;
}

export interface Tensor extends TensorMethods, Disposable {}

/** An n-dimensional array on the CPU or the GPU, which can record its history for gradients. It needs no freeing. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: `generated/ops.ts` installs the interface's methods
export class Tensor {
  /** @internal */
  slot: number;
  /** @internal */
  frozen: Frozen | undefined;
  /** What a captured graph calls the tensor. */
  declare name?: string;

  /** @internal */
  constructor(permit: symbol, slot: number) {
    if (permit !== PERMIT) throw new TensorError("make a tensor with `tensor(data)`, not `new Tensor`");
    this.slot = slot;
  }

  get shape(): number[] {
    return internal.shape(this);
  }

  get dtype(): DType {
    return internal.dtype(this);
  }

  get device(): Device {
    return internal.device(this);
  }

  get ndim(): number {
    return this.shape.length;
  }

  get numel(): number {
    return this.shape.reduce((product, size) => product * size, 1);
  }

  /** The size of `toTypedArray()`. */
  get nbytes(): number {
    return this.numel * BYTES[this.dtype];
  }

  /** Whether gradients flow to or through this tensor. It can be set on a leaf. */
  get requiresGrad(): boolean {
    return internal.requiresGrad(this);
  }

  set requiresGrad(value: boolean) {
    internal.setRequiresGrad(this, value);
  }

  /** Whether this tensor has no recorded history. */
  get isLeaf(): boolean {
    return internal.isLeaf(this);
  }

  /** The gradient that `backward` has accumulated. */
  get grad(): Tensor | null {
    return internal.getGrad(this);
  }

  set grad(value: Tensor | null) {
    internal.setGrad(this, value);
  }

  /** Calls `hook` with this tensor's gradient in every backward pass. A tensor that it returns replaces that. */
  registerHook(hook: (grad: Tensor) => unknown): { remove(): void } {
    // An arrow function returns whatever its last call did, which is no reason to fail.
    const tolerant = (grad: Tensor): Tensor | undefined => [hook(grad)].find((result) => result instanceof Tensor);
    const id = internal.registerHook(this, typeof hook === "function" ? tolerant : hook);
    return { remove: () => internal.removeHook(this, id) };
  }

  /** The values as they are now, in a detached CPU tensor. This is the only way back from the GPU. */
  cpu(): Promise<Tensor> {
    return Promise.resolve(internal.cpu(this));
  }

  /** The one element of a CPU tensor. A `bool` tensor gives a boolean. */
  item(): number {
    return internal.item(this);
  }

  /** A copy of a CPU tensor's values, in row-major order. */
  toTypedArray(): TypedArray {
    return internal.toTypedArray(this);
  }

  /** A CPU tensor's values as nested arrays. */
  toArray(): NestedArray {
    const { shape, dtype } = this;
    const values = this.toTypedArray();
    // An empty tensor may still have billions of empty rows.
    let rows = 1;
    for (const size of shape) {
      rows *= size;
      if (rows > MAX_ENTRIES)
        throw new TensorError(`toArray: at most ${MAX_ENTRIES} entries; use \`toTypedArray\``, "memory");
    }
    let next = 0;
    const build = (dim: number): NestedArray => {
      if (dim === shape.length) return dtype === "bool" ? values[next++] === 1 : (values[next++] as number);
      if (dim === shape.length - 1 && dtype !== "bool") {
        // A loop of its own keeps these numbers unboxed.
        const row = new Array<number>(shape[dim] as number);
        for (let i = 0; i < row.length; i++) row[i] = values[next + i] as number;
        next += row.length;
        return row;
      }
      const items = new Array<NestedArray>(shape[dim] as number);
      for (let i = 0; i < items.length; i++) items[i] = build(dim + 1);
      return items;
    };
    return build(0);
  }

  toJSON(): NestedArray {
    return this.toArray();
  }

  /** Frees the tensor now rather than when it is collected. Using it afterwards throws. */
  dispose(): void {
    dispose(this);
  }

  [Symbol.toPrimitive](hint: string): string {
    if (hint === "string") return this.toString();
    throw new TensorError("JavaScript's operators do not work on tensors: write `a.mul(b)`, `a.add(b)` or `a.item()`");
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return isDisposed(this) ? "tensor(disposed)" : this.toString();
  }
}

/** The tensor for a slot that has none yet. */
export function wrap(slot: number): Tensor {
  return new Tensor(PERMIT, slot);
}

/** Adds a method in the way that `class` does. */
export function defineMethod(name: PropertyKey, value: unknown): void {
  Object.defineProperty(Tensor.prototype, name, { value, writable: true, configurable: true });
}

// Compilers that lower `using` look under this name where the symbol is missing.
defineMethod(Symbol.dispose ?? Symbol.for("Symbol.dispose"), Tensor.prototype.dispose);
