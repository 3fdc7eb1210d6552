// The optimizers. They hold their state in tensors, and the engine does the arithmetic.

import { expectFunction, TensorError } from "../errors.ts";
import * as internal from "../generated/internal.ts";
import { asUpdate } from "../graph/events.ts";
import { withDefaults } from "../nn/options.ts";
import { loadInto, type StateDict } from "../nn/state.ts";
import { unscoped } from "../scope.ts";
import { Tensor } from "../tensor.ts";
import { effect, forbidWhileTracing } from "../traced-state.ts";

/** The engine's function for a rule. With a state it takes a step, and without one it makes the initial state. */
type Rule<Options> = (parameters: readonly Tensor[], state: Tensor[] | null, options?: Options) => unknown;

export type SGDOptions = NonNullable<Parameters<typeof internal.SGD>[2]>;
export type AdamOptions = NonNullable<Parameters<typeof internal.Adam>[2]>;
export type RMSpropOptions = NonNullable<Parameters<typeof internal.RMSprop>[2]>;

/** Each of the tensors once. */
function listed(owner: string, parameters: Iterable<Tensor> | Tensor): Tensor[] {
  const list = parameters instanceof Tensor || !parameters?.[Symbol.iterator] ? [parameters] : [...new Set(parameters)];
  if (list.every((item) => item instanceof Tensor)) return list;
  const hasGroups = list.some((item) => (item as { params?: unknown })?.params);
  const hint = hasGroups ? "make an optimizer for each group" : "such as `model.parameters()`";
  throw new TensorError(`${owner}: expected tensors${hasGroups ? ";" : ","} ${hint}`);
}

/** Moves parameters against their gradients. */
export abstract class Optimizer<Options extends object = object> {
  readonly parameters: readonly Tensor[];
  readonly #rule: Rule<Options>;
  readonly #options: Options;
  /** The learning rate with the step counts, and then each parameter's stack of moments. */
  readonly #state: Tensor[];
  readonly #momentNames: string[];

  constructor(rule: Rule<Options>, parameters: Iterable<Tensor> | Tensor, options: Options) {
    expectFunction(new.target.name, rule);
    if (typeof options !== "object") throw new TensorError(`${new.target.name}: expected options such as { lr: 0.01 }`);
    this.parameters = Object.freeze(listed(new.target.name, parameters));
    this.#rule = rule;
    [this.#state, this.#momentNames] = unscoped(() => rule(this.parameters, null, options) as [Tensor[], string[]]);
    this.#options = structuredClone({ ...options });
  }

  /** The learning rate. A compiled step reads it on every call. */
  get lr(): number {
    forbidWhileTracing("the learning rate");
    return internal.lr(this.#state[0], null);
  }

  set lr(value: number) {
    effect(() => internal.lr(this.#state[0], value ?? Number.NaN));
  }

  /** Updates every parameter that has a gradient. */
  step(closure?: never): void {
    if (typeof closure === "function") throw new TensorError("step: takes no closure; call it first");
    asUpdate(this.constructor.name, this.parameters, () => this.#rule(this.parameters, this.#state, this.#options));
  }

  /** Sets every parameter's gradient to `null`, or with `setToNone: false` to zeros. */
  zeroGrad(options?: { setToNone?: boolean }): void {
    if (!options || withDefaults("zeroGrad", options, { setToNone: true }).setToNone)
      internal.zeroGrad(this.parameters);
    else for (const parameter of this.parameters) parameter.grad &&= parameter.grad.detach().zero_();
  }

  /** `lr`, `step` (a count for each parameter), and moments such as `0.exp_avg`. They share the optimizer's data. */
  stateDict(): StateDict {
    forbidWhileTracing("an optimizer's state");
    const [progress, ...stacks] = this.#state;
    const moments = stacks.flatMap((stack, i) => this.#momentNames.map((name, j) => [`${i}.${name}`, stack.slice(j)]));
    return { lr: progress.slice(0), step: progress.slice([1, null]), ...Object.fromEntries(moments) };
  }

  /** Resumes from the `stateDict` of an optimizer with the same options. If that does not fit, nothing changes. */
  loadStateDict(state: StateDict): void {
    loadInto(this.stateDict(), state);
  }
}

/** Gradient descent, optionally with momentum. */
export class SGD extends Optimizer<SGDOptions> {
  constructor(parameters: Iterable<Tensor>, options: SGDOptions = {}) {
    super(internal.SGD, parameters, options);
  }
}

/** Adam, which scales each step by running moments of the gradient. */
export class Adam extends Optimizer<AdamOptions> {
  constructor(parameters: Iterable<Tensor>, options: AdamOptions = {}) {
    super(internal.Adam, parameters, options);
  }
}

/** Adam whose `weightDecay`, 0.01 by default, shrinks the parameters directly. */
export class AdamW extends Adam {
  constructor(parameters: Iterable<Tensor>, options: Omit<AdamOptions, "decoupledWeightDecay"> = {}) {
    const decoupled = { ...options, weightDecay: options?.weightDecay ?? 0.01, decoupledWeightDecay: true };
    super(parameters, typeof options === "object" ? decoupled : options);
  }
}

/** RMSprop, which divides the gradient by the root of its running mean square. */
export class RMSprop extends Optimizer<RMSpropOptions> {
  constructor(parameters: Iterable<Tensor>, options: RMSpropOptions = {}) {
    super(internal.RMSprop, parameters, options);
  }
}

/** Scales the gradients in place so that their joint norm is at most `maxNorm`, and returns that norm as it was. */
export function clipGradNorm(
  parameters: Iterable<Tensor> | Tensor,
  maxNorm: number,
  options?: { normType?: number },
): Tensor {
  const list = listed("clipGradNorm", parameters);
  return asUpdate("clipGradNorm", [], () => internal.clipGradNorm(list, maxNorm, options));
}
