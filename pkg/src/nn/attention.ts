// Attention with several heads.

import { TensorError } from "../errors.ts";
import * as internal from "../generated/internal.ts";
import { linear } from "../generated/ops.ts";
import type { Tensor } from "../tensor.ts";
import { Linear } from "./dense.ts";
import { Module, Parameter } from "./module.ts";
import { ANYWHERE, drawn, expectSizes, filled, type Placement, withDefaults } from "./options.ts";

const NAME = "MultiheadAttention";

export interface MultiheadAttentionOptions extends Placement {
  /** The probability of dropping an attention weight in training. */
  dropout?: number;
  bias?: boolean;
  /** The features of a key, `embedDim` by default. */
  kdim?: number;
  /** The features of a value, `embedDim` by default. */
  vdim?: number;
  /** Whether tensors are `[batch, length, features]` rather than `[length, batch, features]`. */
  batchFirst?: boolean;
}

export interface AttendOptions {
  /** `[batch, keys]`: true for the keys to ignore, or floats to add to their scores. */
  keyPaddingMask?: Tensor | null;
  /** `[queries, keys]` or `[batch * numHeads, queries, keys]`: true where attention is barred, or floats to add. */
  attnMask?: Tensor | null;
  /** Whether to return the attention weights. The default is true. */
  needWeights?: boolean;
  /** Whether those are averaged over the heads. The default is true. */
  averageAttnWeights?: boolean;
  /** Bars attention to later keys. */
  isCausal?: boolean;
}

/** `mask` in the shape `wanted`, if it has the shape `expected`. */
function shaped(name: string, mask: Tensor, expected: number[], wanted: number[]): Tensor {
  if (String(mask.shape) === String(expected)) return mask.reshape(wanted);
  throw new TensorError(`${NAME}: expected \`${name}\` of shape [${expected}], got [${mask.shape}]`, "shape");
}

/** Projects queries, keys and values, attends with each head, and mixes the heads' results. */
export class MultiheadAttention extends Module {
  readonly embedDim: number;
  readonly numHeads: number;
  readonly dropout: number;
  readonly batchFirst: boolean;
  /** The three projections, stacked. They are kept apart if keys or values have sizes of their own. */
  in_proj_weight: Tensor | null = null;
  q_proj_weight: Tensor | null = null;
  k_proj_weight: Tensor | null = null;
  v_proj_weight: Tensor | null = null;
  in_proj_bias: Tensor | null;
  out_proj: Linear;

  constructor(embedDim: number, numHeads: number, options: MultiheadAttentionOptions = {}) {
    super();
    const defaults = { dropout: 0, bias: true, kdim: embedDim, vdim: embedDim, batchFirst: false, ...ANYWHERE };
    const { dropout, bias, kdim, vdim, batchFirst, ...placement } = withDefaults(NAME, options, defaults);
    expectSizes(NAME, { embedDim, numHeads, kdim, vdim });
    if (embedDim % numHeads) throw new TensorError(`${NAME}: ${embedDim} features do not make ${numHeads} equal heads`);
    this.embedDim = embedDim;
    this.numHeads = numHeads;
    this.dropout = dropout;
    this.batchFirst = batchFirst;
    const xavier = (rows: number, columns: number) =>
      Parameter(drawn([rows, columns], (rows + columns) / 6, placement));
    if (kdim === embedDim && vdim === embedDim) {
      this.in_proj_weight = xavier(3 * embedDim, embedDim);
    } else {
      this.q_proj_weight = xavier(embedDim, embedDim);
      this.k_proj_weight = xavier(embedDim, kdim);
      this.v_proj_weight = xavier(embedDim, vdim);
    }
    this.in_proj_bias = bias ? Parameter(filled([3 * embedDim], 0, placement)) : null;
    this.out_proj = new Linear(embedDim, embedDim, { bias, ...placement });
    this.out_proj.bias?.detach().zero_();
  }

  /** The result, shaped as `query`, and the attention weights. Inputs may lack the batch dim. */
  override forward(query: Tensor, key: Tensor, value: Tensor, options: AttendOptions = {}): [Tensor, Tensor | null] {
    const flags = { needWeights: true, averageAttnWeights: true, isCausal: false };
    const settings = withDefaults(NAME, options, { keyPaddingMask: undefined, attnMask: undefined, ...flags });
    const rank = query?.ndim;
    if (![2, 3].includes(rank) || key?.ndim !== rank || value?.ndim !== rank) {
      throw new TensorError(`${NAME}: expected a query, key and value that all have 2 dims, or all 3`, "shape");
    }
    const { embedDim, numHeads } = this;
    const isBatch = rank === 3;
    /** Between the caller's order of dims and `[batch, length, …]`, either way. */
    const turned = (tensor: Tensor) => (isBatch && !this.batchFirst ? tensor.transpose(0, 1) : tensor);
    const [q, k, v] = this.#project([query, key, value]).map((projected) => {
      const [batch, length] = isBatch ? turned(projected).shape : [1, projected.shape[0]];
      return turned(projected)
        .reshape([batch, length, numHeads, embedDim / numHeads])
        .transpose(1, 2);
    });
    const [[batch, , queries], [, , keys]] = [q.shape, k.shape];
    if (k.shape[0] !== batch || v.shape[0] !== batch) throw new TensorError(`${NAME}: the batch sizes differ`, "shape");

    const { keyPaddingMask: padding, attnMask: mask } = options;
    const masks = [];
    if (padding) masks.push(shaped("keyPaddingMask", padding, isBatch ? [batch, keys] : [keys], [batch, 1, 1, keys]));
    if (mask?.ndim === 3)
      masks.push(shaped("attnMask", mask, [batch * numHeads, queries, keys], [batch, numHeads, queries, keys]));
    else if (mask) masks.push(shaped("attnMask", mask, [queries, keys], [queries, keys]));
    const dropout = this.dropout && this.training ? this.dropout : 0;
    const [mixed, weights] = internal.MultiheadAttention(q, k, v, masks, dropout, settings.isCausal);

    const joined = mixed.transpose(1, 2).reshape(isBatch ? [batch, queries, embedDim] : [queries, embedDim]);
    const result = this.out_proj.forward(turned(joined));
    if (!settings.needWeights) return [result, null];
    const shown = settings.averageAttnWeights ? weights.mean(1) : weights;
    return [result, isBatch ? shown : shown.squeeze(0)];
  }

  #project(inputs: Tensor[]): Tensor[] {
    const { in_proj_weight: stacked, in_proj_bias: bias } = this;
    const weights = stacked?.chunk(3) ?? ([this.q_proj_weight, this.k_proj_weight, this.v_proj_weight] as Tensor[]);
    const biases = bias?.chunk(3);
    return inputs.map((input, i) => linear(input, weights[i], { bias: biases?.[i] }));
  }
}
