// A chain of layers.

import { TensorError } from "../errors.ts";
import type { Tensor } from "../tensor.ts";
import { Module } from "./module.ts";

/** A module, or a plain function that stands for one without parameters. */
export type Layer = Module | ((input: Tensor) => Tensor);

const isLayer = (value: unknown): value is Layer => value instanceof Module || typeof value === "function";

/** Feeds each layer's result to the next. `model[0]` is the first layer, or its name if an object gave the layers. */
export class Sequential extends Module {
  [index: number]: Layer;
  readonly #names: string[] = [];

  constructor(...layers: Layer[] | [readonly Layer[] | Record<string, Layer>]) {
    super();
    const [first] = layers;
    const isCollection = layers.length === 1 && (Array.isArray(first) || first?.constructor === Object);
    for (const [name, layer] of Object.entries(isCollection ? first : layers)) this.#add(name, layer);
  }

  get length(): number {
    return this.#names.length;
  }

  /** The layer at `index`, which counts from the end if it is negative. */
  at(index: number): Layer | undefined {
    return [...this].at(index);
  }

  append(layer: Layer): this {
    this.#add(String(this.length), layer);
    return this;
  }

  *[Symbol.iterator](): Iterator<Layer> {
    for (const name of this.#names) yield Reflect.get(this, name) as Layer;
  }

  override forward(input: Tensor): Tensor {
    let value = input;
    for (const layer of this) value = layer instanceof Module ? layer.forward(value) : layer(value);
    return value;
  }

  #add(name: string, layer: unknown): void {
    if (!isLayer(layer) || (layer as { prototype?: unknown }).prototype instanceof Module) {
      throw new TensorError(`Sequential: layer ${name} must be a module, made with \`new\`, or a function`);
    }
    if (name in this) throw new TensorError(`Sequential: the name \`${name}\` is taken`);
    this.#names.push(name);
    Object.assign(this, { [name]: layer });
  }
}
