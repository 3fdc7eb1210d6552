// The base class of layers and models, which finds its parameters, buffers and children among its fields.

import { TensorError } from "../errors.ts";
import * as internal from "../generated/internal.ts";
import { enterGroup, isCapturing, labelMember } from "../graph/recorder.ts";
import { isDisposed } from "../handles.ts";
import { unscoped } from "../scope.ts";
import { Tensor } from "../tensor.ts";
import { Flag } from "../traced-state.ts";
import type { Device, DType } from "../types.ts";
import { withDefaults } from "./options.ts";
import { type LoadOptions, type LoadResult, loadInto, type StateDict } from "./state.ts";

type Named<T> = [name: string, value: T];

/** Buffers that `stateDict` leaves out. */
const transient = new WeakSet<Tensor>();

/** The module whose `forward` is running under a capture. */
let running: Module | undefined;

/** A leaf that shares the data of `tensor`, and that a module counts as a parameter even if it starts frozen. */
export function Parameter(tensor: Tensor, options: { requiresGrad?: boolean } = {}): Tensor {
  const { requiresGrad } = withDefaults("Parameter", options, { requiresGrad: true });
  if (!(tensor instanceof Tensor)) throw new TensorError(`Parameter: expected a tensor, got ${typeof tensor}`);
  const leaf = unscoped(() => tensor.detach());
  leaf.requiresGrad = true;
  leaf.requiresGrad = requiresGrad;
  return leaf;
}

/** The leaf tensors and the modules in the fields of `module`, and in the arrays, maps and plain objects there. */
function membersOf(module: Module): Named<Tensor | Module>[] {
  const found: Named<Tensor | Module>[] = [];
  const seen = new Set<object>();
  const search = (holder: object, prefix: string) => {
    seen.add(holder);
    for (const [key, value] of holder instanceof Map || Array.isArray(holder)
      ? holder.entries()
      : Object.entries(holder)) {
      if (typeof value !== "object" || !value || seen.has(value)) continue;
      // A scope may have freed an activation that `forward` kept in a field.
      if (value instanceof Tensor && isDisposed(value)) continue;
      if (value instanceof Module || (value instanceof Tensor && value.isLeaf)) found.push([prefix + key, value]);
      else if ([Array, Map, Object, undefined].includes(value.constructor)) search(value, `${prefix}${key}.`);
    }
  };
  search(module, "");
  return found;
}

/** `module` and its descendants, under every name that they have. A field that points back up is passed over. */
function treeOf(module: Module, name = "", ancestors: Module[] = []): Named<Module>[] {
  const path = [...ancestors, module];
  const below = membersOf(module).flatMap(([key, member]) =>
    member instanceof Module && !path.includes(member) ? treeOf(member, join(name, key), path) : [],
  );
  return [[name, module], ...below];
}

const join = (prefix: string, key: string) => (prefix ? `${prefix}.${key}` : key);

/** Every tensor under every name, in PyTorch's order: a module's parameters, its buffers, then its children's. */
function tensorsOf(root: Module): Named<Tensor>[] {
  return treeOf(root).flatMap(([name, module]) => {
    const own = membersOf(module).filter((member): member is Named<Tensor> => member[1] instanceof Tensor);
    own.sort(([, a], [, b]) => Number(internal.isParameter(b)) - Number(internal.isParameter(a)));
    return own.map(([key, tensor]): Named<Tensor> => [join(name, key), tensor]);
  });
}

/** Each value once, under its first name. */
function distinct<T>(entries: Named<T>[]): Named<T>[] {
  const seen = new Set<T>();
  return entries.filter(([, value]) => !seen.has(value) && seen.add(value));
}

const valuesOf = <T>(entries: Named<T>[]): T[] => entries.map(([, value]) => value);

/** Runs `forward` as a group of the captured graph, named as the caller knows `module`. */
function captured(module: Module, forward: () => unknown): unknown {
  const outer = running;
  const key = outer && treeOf(outer).find(([, member]) => member === module)?.[0];
  // A number alone would not say what a layer of a `Sequential` is.
  const leave = enterGroup(key && !/^\d+$/.test(key) ? key : `${key ?? ""} ${module.constructor.name}`.trim());
  running = module;
  try {
    for (const [name, member] of membersOf(module)) labelMember(member, name);
    return forward();
  } finally {
    running = outer;
    leave();
  }
}

/**
 * A layer or a model. Assign tensors and other modules to fields, alone or in arrays, and write `forward`.
 *
 * A tensor that requires a gradient, or once did, is a parameter. Any other leaf is a buffer.
 */
export class Module {
  readonly #training = new Flag(true);

  constructor() {
    const inherited = Object.getPrototypeOf(this);
    const forward = (...inputs: unknown[]) =>
      isCapturing()
        ? captured(this, () => inherited.forward.apply(this, inputs))
        : inherited.forward.apply(this, inputs);
    Object.defineProperty(this, "forward", { value: forward, writable: true, configurable: true });
  }

  /** Computes the module's result. */
  // biome-ignore lint/suspicious/noExplicitAny: each subclass has a signature of its own
  forward(..._inputs: any[]): any {
    throw new TensorError(`${this.constructor.name}: this module has no \`forward\` method`);
  }

  /** Whether dropout and batch normalisation behave as in training. */
  get training(): boolean {
    return this.#training.value;
  }

  set training(mode: boolean) {
    if (typeof mode !== "boolean") throw new TensorError(`train: expected true or false, got ${String(mode)}`);
    this.#training.value = mode;
  }

  /** Sets `training`, here and in every descendant. */
  train(mode = true): this {
    return this.apply((module) => {
      module.training = mode;
    });
  }

  /** `train(false)`. */
  eval(): this {
    return this.train(false);
  }

  /** Calls `fn` on every descendant, and then on this module. */
  apply(fn: (module: Module) => void): this {
    const visited = new Set<Module>();
    const visit = (module: Module) => {
      if (visited.has(module)) return;
      visited.add(module);
      module.children().forEach(visit);
      fn(module);
    };
    visit(this);
    return this;
  }

  namedChildren(): Named<Module>[] {
    return distinct(membersOf(this).filter((member): member is Named<Module> => member[1] instanceof Module));
  }

  children(): Module[] {
    return valuesOf(this.namedChildren());
  }

  /** This module, named "", and its descendants. */
  namedModules(): Named<Module>[] {
    return distinct(treeOf(this));
  }

  modules(): Module[] {
    return valuesOf(this.namedModules());
  }

  /** The parameters here and in every descendant, frozen or not. A shared one comes once. */
  namedParameters(): Named<Tensor>[] {
    return distinct(tensorsOf(this)).filter(([, tensor]) => internal.isParameter(tensor));
  }

  parameters(): Tensor[] {
    return valuesOf(this.namedParameters());
  }

  /** The tensors that are state but not parameters, such as running statistics. */
  namedBuffers(): Named<Tensor>[] {
    return distinct(tensorsOf(this)).filter(([, tensor]) => !internal.isParameter(tensor));
  }

  buffers(): Tensor[] {
    return valuesOf(this.namedBuffers());
  }

  /** Assigns a buffer to a field. One that is not `persistent` moves with the module but is not saved. */
  registerBuffer(name: string, tensor: Tensor, options: { persistent?: boolean } = {}): void {
    const { persistent } = withDefaults("registerBuffer", options, { persistent: true });
    if (!(tensor instanceof Tensor)) throw new TensorError(`registerBuffer: expected a tensor, got ${typeof tensor}`);
    const buffer = tensor.detach();
    if (!persistent) transient.add(buffer);
    Object.assign(this, { [name]: buffer });
  }

  /** Freezes or thaws every parameter. */
  requiresGrad_(value = true): this {
    for (const parameter of this.parameters()) parameter.requiresGrad = value;
    return this;
  }

  /** Clears every parameter's gradient. */
  zeroGrad(): void {
    internal.zeroGrad(this.parameters());
  }

  /** Parameters and buffers under PyTorch's keys. They share their data with the module's, so `clone` what you keep. */
  stateDict(): StateDict {
    const saved = tensorsOf(this).filter(([, tensor]) => !transient.has(tensor));
    return Object.fromEntries(saved.map(([name, tensor]) => [name, tensor.detach()]));
  }

  /** Copies `state` in. If a key is missing, unexpected or misshapen, it throws with a list and changes nothing. */
  loadStateDict(state: StateDict, options?: LoadOptions): LoadResult {
    return loadInto(this.stateDict(), state, options);
  }

  /** Moves the module to the GPU, or converts its floats. Parameters stay the same objects, and keep their gradients. */
  to(target: Device | DType): this {
    if (target === "int32" || target === "bool") throw new TensorError(`to: a module cannot hold ${target}`, "dtype");
    const isDType = target === "float32" || target === "float64";
    const moving = this.#movable().filter(({ dtype }) => !isDType || dtype.startsWith("float"));
    if (target === "cpu" && moving.some(({ device }) => device !== "cpu")) {
      throw new TensorError("to: reading from the GPU takes time; use `await module.cpu()`", "device");
    }
    internal.moveTo(
      moving,
      moving.map((tensor) => tensor.detach().to(target)),
    );
    return this;
  }

  /** Moves the module to the CPU, from either device. */
  async cpu(): Promise<this> {
    const moving = this.#movable();
    internal.moveTo(moving, await Promise.all(moving.map((tensor) => tensor.cpu())));
    return this;
  }

  #movable(): Tensor[] {
    return valuesOf(distinct(tensorsOf(this))).flatMap((tensor) => [tensor, tensor.grad ?? []].flat());
  }
}
