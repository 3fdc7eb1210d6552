// Normalisation layers.

import { TensorError } from "../errors.ts";
import { batchNorm, groupNorm, layerNorm } from "../generated/ops.ts";
import { asUpdate } from "../graph/events.ts";
import type { Tensor } from "../tensor.ts";
import type { Numbers } from "../types.ts";
import { Module, Parameter } from "./module.ts";
import { ANYWHERE, expectSizes, filled, type Placement, sizesOf, withDefaults } from "./options.ts";

interface NormOptions extends Placement {
  /** Added to the variance. The default is 1e-5. */
  eps?: number;
  /** Whether the learned part has a shift as well as a scale. */
  bias?: boolean;
}

export interface BatchNormOptions extends NormOptions {
  /** The share of each batch in the running statistics, 0.1 by default. With `null` they average all batches. */
  momentum?: number | null;
  affine?: boolean;
  trackRunningStats?: boolean;
}

const DEFAULTS = { eps: 1e-5, bias: true, ...ANYWHERE };

/** The learned scale and shift that follow a normalisation. */
abstract class Norm extends Module {
  readonly eps: number;
  weight: Tensor | null;
  bias: Tensor | null;

  constructor(shape: number[], affine: boolean, options: NormOptions & { eps: number }) {
    super();
    this.eps = options.eps;
    this.weight = affine ? Parameter(filled(shape, 1, options)) : null;
    this.bias = affine && options.bias ? Parameter(filled(shape, 0, options)) : null;
  }
}

abstract class BatchNorm extends Norm {
  readonly numFeatures: number;
  readonly momentum: number | null;
  running_mean: Tensor | null = null;
  running_var: Tensor | null = null;
  num_batches_tracked: Tensor | null = null;
  readonly #ranks: number[];

  constructor(ranks: number[], numFeatures: number, options: BatchNormOptions) {
    const { name } = new.target;
    expectSizes(name, { numFeatures });
    const settings = withDefaults(name, options, { ...DEFAULTS, momentum: 0.1, affine: true, trackRunningStats: true });
    super([numFeatures], settings.affine, settings);
    this.numFeatures = numFeatures;
    this.momentum = settings.momentum;
    this.#ranks = ranks;
    if (!settings.trackRunningStats) return;
    this.running_mean = filled([numFeatures], 0, options);
    this.running_var = filled([numFeatures], 1, options);
    this.num_batches_tracked = filled([], 0, { ...options, dtype: "int32" });
  }

  get runningMean(): Tensor | null {
    return this.running_mean;
  }

  get runningVar(): Tensor | null {
    return this.running_var;
  }

  get numBatchesTracked(): Tensor | null {
    return this.num_batches_tracked;
  }

  override forward(input: Tensor): Tensor {
    if (!this.#ranks.includes(input?.ndim)) {
      const expected = `expected an input with ${this.#ranks.join(" or ")} dims`;
      throw new TensorError(`${this.constructor.name}: ${expected}, got ${input?.ndim}`, "shape");
    }
    const { running_mean: mean, running_var: variance, num_batches_tracked: count, weight, bias, eps } = this;
    if (!mean || !variance || !count) return batchNorm(input, null, null, { weight, bias, eps, training: true });
    if (!this.training) return batchNorm(input, mean, variance, { weight, bias, eps });
    // An average over all batches depends on the count, which may be on the GPU, so it is taken in tensor ops.
    const [newMean, newVariance] = this.momentum === null ? [mean.clone(), variance.clone()] : [mean, variance];
    const momentum = this.momentum ?? 1;
    const result = batchNorm(input, newMean, newVariance, { weight, bias, eps, momentum, training: true });
    asUpdate("add_", [], () => count.add_(1));
    if (this.momentum === null) {
      mean.add_(newMean.sub(mean).div(count));
      variance.add_(newVariance.sub(variance).div(count));
    }
    return result;
  }
}

/** Batch normalisation of `[batch, numFeatures]` or `[batch, numFeatures, length]`. */
export class BatchNorm1d extends BatchNorm {
  constructor(numFeatures: number, options: BatchNormOptions = {}) {
    super([2, 3], numFeatures, options);
  }
}

/** Batch normalisation of `[batch, numFeatures, height, width]`. */
export class BatchNorm2d extends BatchNorm {
  constructor(numFeatures: number, options: BatchNormOptions = {}) {
    super([4], numFeatures, options);
  }
}

/** Normalises over the last dims, which have `normalizedShape`. */
export class LayerNorm extends Norm {
  readonly normalizedShape: number[];

  constructor(normalizedShape: Numbers, options: NormOptions & { elementwiseAffine?: boolean } = {}) {
    const shape = sizesOf("LayerNorm", "normalizedShape", normalizedShape);
    const settings = withDefaults("LayerNorm", options, { ...DEFAULTS, elementwiseAffine: true });
    super(shape, settings.elementwiseAffine, settings);
    this.normalizedShape = shape;
  }

  override forward(input: Tensor): Tensor {
    return layerNorm(input, this.normalizedShape, { weight: this.weight, bias: this.bias, eps: this.eps });
  }
}

/** Normalises each sample within groups of channels. */
export class GroupNorm extends Norm {
  readonly numGroups: number;

  constructor(numGroups: number, numChannels: number, options: NormOptions & { affine?: boolean } = {}) {
    expectSizes("GroupNorm", { numGroups, numChannels });
    if (numChannels % numGroups) {
      throw new TensorError(`GroupNorm: ${numChannels} channels do not make ${numGroups} equal groups`);
    }
    const settings = withDefaults("GroupNorm", options, { ...DEFAULTS, affine: true });
    super([numChannels], settings.affine, settings);
    this.numGroups = numGroups;
  }

  override forward(input: Tensor): Tensor {
    return groupNorm(input, this.numGroups, { weight: this.weight, bias: this.bias, eps: this.eps });
  }
}
