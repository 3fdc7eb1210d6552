// Layers whose weight is one matrix.

import { TensorError } from "../errors.ts";
import { embedding, linear } from "../generated/ops.ts";
import type { Tensor } from "../tensor.ts";
import type { TensorLike } from "../types.ts";
import { Module, Parameter } from "./module.ts";
import { ANYWHERE, drawn, expectSizes, filled, type Placement, withDefaults } from "./options.ts";

/** `input @ weightᵀ + bias`. */
export class Linear extends Module {
  readonly inFeatures: number;
  readonly outFeatures: number;
  /** `[outFeatures, inFeatures]`. */
  weight: Tensor;
  bias: Tensor | null;

  constructor(inFeatures: number, outFeatures: number, options: { bias?: boolean } & Placement = {}) {
    super();
    expectSizes("Linear", { inFeatures, outFeatures });
    const { bias } = withDefaults("Linear", options, { bias: true, ...ANYWHERE });
    this.inFeatures = inFeatures;
    this.outFeatures = outFeatures;
    this.weight = Parameter(drawn([outFeatures, inFeatures], inFeatures, options));
    this.bias = bias ? Parameter(drawn([outFeatures], inFeatures, options)) : null;
  }

  override forward(input: Tensor): Tensor {
    return linear(input, this.weight, { bias: this.bias });
  }
}

/** A table with a vector for each integer. The row `paddingIdx` starts as zeros and gets no gradient. */
export class Embedding extends Module {
  readonly paddingIdx: number | undefined;
  /** `[numEmbeddings, embeddingDim]`. */
  weight: Tensor;

  constructor(numEmbeddings: number, embeddingDim: number, options: { paddingIdx?: number } & Placement = {}) {
    super();
    expectSizes("Embedding", { numEmbeddings, embeddingDim });
    const { paddingIdx } = withDefaults("Embedding", options, { paddingIdx: undefined, ...ANYWHERE });
    const table = filled([numEmbeddings, embeddingDim], 0, options).normal_();
    if (paddingIdx !== undefined) {
      if (!Number.isInteger(paddingIdx) || paddingIdx < -numEmbeddings || paddingIdx >= numEmbeddings) {
        throw new TensorError(`Embedding: \`paddingIdx\` must be one of the ${numEmbeddings} rows, got ${paddingIdx}`);
      }
      table.slice(paddingIdx).zero_();
    }
    this.paddingIdx = paddingIdx;
    this.weight = Parameter(table);
  }

  override forward(input: TensorLike): Tensor {
    return embedding(input, this.weight, { paddingIdx: this.paddingIdx });
  }
}
