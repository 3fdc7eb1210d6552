// Recurrent layers.

import { TensorError } from "../errors.ts";
import * as internal from "../generated/internal.ts";
import { cat, linear, stack } from "../generated/ops.ts";
import { Tensor } from "../tensor.ts";
import { Module, Parameter } from "./module.ts";
import { ANYWHERE, drawn, expectSizes, filled, type Placement, withDefaults } from "./options.ts";

const GATES = { tanh: 1, relu: 1, gru: 3, lstm: 4 };
const MAX_LAYERS = 1000;

export interface RecurrentOptions extends Placement {
  numLayers?: number;
  bias?: boolean;
  /** Whether sequences are `[batch, length, features]` rather than `[length, batch, features]`. */
  batchFirst?: boolean;
  /** The probability of dropping an element between layers in training. */
  dropout?: number;
  bidirectional?: boolean;
}

abstract class Recurrent extends Module {
  [parameter: `${"weight" | "bias"}_${"ih" | "hh"}_l${string}`]: Tensor;
  readonly inputSize: number;
  readonly hiddenSize: number;
  readonly numLayers: number;
  readonly batchFirst: boolean;
  readonly dropout: number;
  readonly bidirectional: boolean;
  readonly #cell: keyof typeof GATES;

  constructor(cell: keyof typeof GATES, inputSize: number, hiddenSize: number, options: RecurrentOptions) {
    super();
    const { name } = new.target;
    const defaults = { numLayers: 1, bias: true, batchFirst: false, dropout: 0, bidirectional: false, ...ANYWHERE };
    const { numLayers, bias, batchFirst, dropout, bidirectional } = withDefaults(name, options, defaults);
    expectSizes(name, { inputSize, hiddenSize, numLayers });
    if (numLayers > MAX_LAYERS) throw new TensorError(`${name}: there can be at most ${MAX_LAYERS} layers`);
    this.inputSize = inputSize;
    this.hiddenSize = hiddenSize;
    this.numLayers = numLayers;
    this.batchFirst = batchFirst;
    this.dropout = dropout;
    this.bidirectional = bidirectional;
    this.#cell = cell;
    const draw = (...rest: number[]) => Parameter(drawn([GATES[cell] * hiddenSize, ...rest], hiddenSize, options));
    for (let layer = 0; layer < numLayers; layer++) {
      for (const suffix of this.#suffixes(layer)) {
        this[`weight_ih_l${suffix}`] = draw(layer ? hiddenSize * (bidirectional ? 2 : 1) : inputSize);
        this[`weight_hh_l${suffix}`] = draw(hiddenSize);
        if (!bias) continue;
        this[`bias_ih_l${suffix}`] = draw();
        this[`bias_hh_l${suffix}`] = draw();
      }
    }
  }

  /** What the names of a layer's parameters end in, for each direction. */
  #suffixes(layer: number): string[] {
    return this.bidirectional ? [`${layer}`, `${layer}_reverse`] : [`${layer}`];
  }

  /** The last layer's output at every step, and each part of the final state. */
  protected run(input: Tensor, initial: (Tensor | null | undefined)[]): [Tensor, Tensor[]] {
    const { name } = this.constructor;
    if (![2, 3].includes(input?.ndim)) throw new TensorError(`${name}: expected an input with 2 or 3 dims`, "shape");
    const isBatch = input.ndim === 3;
    let sequence = isBatch ? (this.batchFirst ? input.transpose(0, 1) : input) : input.unsqueeze(1);
    const shape = [this.numLayers * this.#suffixes(0).length, sequence.shape[1], this.hiddenSize];
    const outerShape = isBatch ? shape : [shape[0], shape[2]];
    const state = initial.map((part) => {
      if (part === null || part === undefined) return filled(shape, 0, input);
      if (part instanceof Tensor && String(part.shape) === String(outerShape)) return part.reshape(shape);
      throw new TensorError(`${name}: expected a state of shape [${outerShape}], got [${part.shape}]`, "shape");
    });

    const finals: Tensor[][] = [];
    for (let layer = 0; layer < this.numLayers; layer++) {
      if (layer && this.dropout) sequence = sequence.dropout({ p: this.dropout, training: this.training });
      const outputs = this.#suffixes(layer).map((suffix, direction) => {
        const gates = linear(sequence, this[`weight_ih_l${suffix}`], { bias: this[`bias_ih_l${suffix}`] });
        const start = state.map((part) => part.slice(finals.length));
        const [weight, bias] = [this[`weight_hh_l${suffix}`], this[`bias_hh_l${suffix}`]];
        const [output, ...final] = internal.recur(this.#cell, gates, start, weight, bias, direction === 1);
        finals.push(final);
        return output;
      });
      sequence = this.bidirectional ? cat(outputs, 2) : outputs[0];
    }
    const output = isBatch ? (this.batchFirst ? sequence.transpose(0, 1) : sequence) : sequence.squeeze(1);
    return [output, state.map((_, part) => stack(finals.map((final) => final[part])).reshape(outerShape))];
  }
}

/** A recurrent layer whose state is one tensor. */
abstract class SimpleRecurrent extends Recurrent {
  /** The output at every step, and the final state. States are `[layers * directions, batch, hiddenSize]`. */
  override forward(input: Tensor, h0?: Tensor | null): [output: Tensor, h: Tensor] {
    const [output, [h]] = this.run(input, [h0]);
    return [output, h];
  }
}

/** Elman's recurrent network. */
export class RNN extends SimpleRecurrent {
  constructor(
    inputSize: number,
    hiddenSize: number,
    options: RecurrentOptions & { nonlinearity?: "tanh" | "relu" } = {},
  ) {
    const { nonlinearity = "tanh", ...rest } = typeof options === "object" ? { ...options } : { nonlinearity: options };
    if (!["tanh", "relu"].includes(nonlinearity)) throw new TensorError('RNN: `nonlinearity` must be "tanh" or "relu"');
    super(nonlinearity, inputSize, hiddenSize, rest);
  }
}

/** Gated recurrent units. */
export class GRU extends SimpleRecurrent {
  constructor(inputSize: number, hiddenSize: number, options: RecurrentOptions = {}) {
    super("gru", inputSize, hiddenSize, options);
  }
}

/** Long short-term memory. */
export class LSTM extends Recurrent {
  constructor(inputSize: number, hiddenSize: number, options: RecurrentOptions = {}) {
    super("lstm", inputSize, hiddenSize, options);
  }

  /** The output at every step, and the final state. Its parts are `[layers * directions, batch, hiddenSize]`. */
  override forward(
    input: Tensor,
    state?: [h: Tensor, c: Tensor] | null,
  ): [output: Tensor, state: [h: Tensor, c: Tensor]] {
    if (state && state.length !== 2) throw new TensorError("LSTM: expected the state as `[h, c]`");
    const [output, [h, c]] = this.run(input, state ?? [null, null]);
    return [output, [h, c]];
  }
}
