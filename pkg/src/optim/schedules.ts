// Schedules that change an optimizer's learning rate. As in PyTorch, most scale the current rate, so they combine.

import { expectFunction, TensorError } from "../errors.ts";
import { expectSizes, withDefaults } from "../nn/options.ts";
import { loadInto, type StateDict } from "../nn/state.ts";
import { tensor } from "../tensor.ts";
import { effect } from "../traced-state.ts";
import { Optimizer } from "./optimizers.ts";

/** The rate after `epoch` steps, from the rate before the last of them and the rate before any schedule. */
type Curve = (epoch: number, lr: number, baseLr: number) => number;

/** Each optimizer's rate when it got its first schedule. */
const baseRates = new WeakMap<Optimizer, number>();
const curves = new WeakMap<Schedule, Curve>();

function expectRates(owner: string, rates: Record<string, number>): void {
  for (const [name, rate] of Object.entries(rates)) {
    if (Number.isFinite(rate) && rate >= 0) continue;
    throw new TensorError(`${owner}: \`${name}\` must be finite and not negative, got ${String(rate)}`);
  }
}

/** Sets an optimizer's `lr` when it is made, and again at every `step()`. */
export abstract class Schedule {
  readonly optimizer: Optimizer;
  /** The number of steps so far. */
  lastEpoch = 0;
  #baseLr: number;

  constructor(optimizer: Optimizer, curve: Curve) {
    if (!(optimizer instanceof Optimizer)) throw new TensorError(`${new.target.name}: expected an optimizer`);
    this.optimizer = optimizer;
    this.#baseLr = baseRates.get(optimizer) ?? optimizer.lr;
    baseRates.set(optimizer, this.#baseLr);
    curves.set(this, curve);
    this.#moveTo(0);
  }

  /** Moves on by one. Call it after the optimizer's own `step`, once a batch or once an epoch. */
  step(): void {
    effect(() => this.#moveTo(this.lastEpoch + 1));
  }

  #moveTo(epoch: number): void {
    this.optimizer.lr = (curves.get(this) as Curve)(epoch, this.optimizer.lr, this.#baseLr);
    this.lastEpoch = epoch;
  }

  /** Where the schedule stands, as tensors that can be saved with the rest of a checkpoint. */
  stateDict(): StateDict {
    const scalar = (value: number) => tensor(value, { dtype: "float64", device: "cpu" });
    return { last_epoch: scalar(this.lastEpoch), base_lr: scalar(this.#baseLr), lr: scalar(this.optimizer.lr) };
  }

  loadStateDict(state: StateDict): void {
    const own = this.stateDict();
    loadInto(own, state);
    this.optimizer.lr = own.lr.item();
    this.lastEpoch = own.last_epoch.item();
    this.#baseLr = own.base_lr.item();
  }
}

/** Multiplies the rate by `gamma`, 0.1 by default, once in every `stepSize` steps. */
export class StepLR extends Schedule {
  constructor(optimizer: Optimizer, stepSize: number, options: { gamma?: number } = {}) {
    const { gamma } = withDefaults("StepLR", options, { gamma: 0.1 });
    expectSizes("StepLR", { stepSize });
    expectRates("StepLR", { gamma });
    super(optimizer, (epoch, lr) => (epoch > 0 && epoch % stepSize === 0 ? lr * gamma : lr));
  }
}

/** Multiplies the rate by `gamma` at every step. */
export class ExponentialLR extends StepLR {
  constructor(optimizer: Optimizer, gamma: number) {
    expectRates("ExponentialLR", { gamma });
    super(optimizer, 1, { gamma });
  }
}

/** Lowers the rate along half a cosine, to `etaMin` (0 by default) after `tMax` steps. */
export class CosineAnnealingLR extends Schedule {
  constructor(optimizer: Optimizer, tMax: number, options: { etaMin?: number } = {}) {
    const { etaMin } = withDefaults("CosineAnnealingLR", options, { etaMin: 0 });
    expectSizes("CosineAnnealingLR", { tMax });
    expectRates("CosineAnnealingLR", { etaMin });
    const height = (epoch: number) => (1 + Math.cos((Math.PI * epoch) / tMax)) / 2;
    super(optimizer, (epoch, lr, baseLr) => {
      if (epoch === 0) return lr;
      // At the bottom there is no height left to scale.
      if ((epoch - 1) % (2 * tMax) === tMax) return lr + (baseLr - etaMin) * height(epoch);
      return etaMin + ((lr - etaMin) * height(epoch)) / height(epoch - 1);
    });
  }
}

/** A warm-up: scales the rate by a factor that goes from `startFactor` (1/3) to `endFactor` (1) in `totalIters` (5) steps. */
export class LinearLR extends Schedule {
  constructor(optimizer: Optimizer, options: { startFactor?: number; endFactor?: number; totalIters?: number } = {}) {
    const defaults = { startFactor: 1 / 3, endFactor: 1, totalIters: 5 };
    const { startFactor, endFactor, totalIters } = withDefaults("LinearLR", options, defaults);
    expectSizes("LinearLR", { totalIters });
    expectRates("LinearLR", { startFactor, endFactor });
    if (startFactor === 0) throw new TensorError("LinearLR: `startFactor` must be more than 0");
    const factor = (epoch: number) => (epoch < 0 ? 1 : startFactor + (endFactor - startFactor) * (epoch / totalIters));
    super(optimizer, (epoch, lr) => (epoch > totalIters ? lr : (lr * factor(epoch)) / factor(epoch - 1)));
  }
}

/** Sets the rate to the first one times `factor(epoch)`. */
export class LambdaLR extends Schedule {
  constructor(optimizer: Optimizer, factor: (epoch: number) => number) {
    expectFunction("LambdaLR", factor);
    super(optimizer, (epoch, _, baseLr) => baseLr * factor(epoch));
  }
}

/** Follows one schedule after another. At each of the `milestones` the next one starts, from the first rate. */
export class SequentialLR extends Schedule {
  constructor(optimizer: Optimizer, schedules: readonly Schedule[], milestones: readonly number[]) {
    if (
      !Array.isArray(schedules) ||
      !schedules.every((schedule) => curves.has(schedule) && schedule.optimizer === optimizer)
    ) {
      throw new TensorError("SequentialLR: expected an array of schedules of this optimizer");
    }
    const starts = [0, milestones].flat();
    if (
      starts.length !== schedules.length ||
      starts.some((start, i) => i && !(Number.isInteger(start) && start > starts[i - 1]))
    ) {
      throw new TensorError("SequentialLR: expected rising `milestones`, one fewer than there are schedules");
    }
    const parts = schedules.map((schedule) => curves.get(schedule) as Curve);
    super(optimizer, (epoch, lr, baseLr) => {
      const current = starts.filter((start) => start <= epoch).length - 1;
      const since = epoch - starts[current];
      return parts[current](since, since ? lr : baseLr, baseLr);
    });
  }
}
