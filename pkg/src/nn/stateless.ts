// Layers and losses that hold only their options, and pass them to the op of the same name.

import { expectOptions } from "../errors.ts";
import * as ops from "../generated/ops.ts";
import type { Tensor } from "../tensor.ts";
import type { Numbers, TensorLike } from "../types.ts";
import { Module } from "./module.ts";

/** A module that maps one tensor to another. */
export interface Mapping extends Module {
  forward(input: Tensor): Tensor;
}

/** A module that compares a prediction with a target. */
export interface Loss extends Module {
  forward(input: Tensor, target: TensorLike): Tensor;
}

/** The trailing object of an op that takes one tensor. */
type OptionsOf<F extends (...args: never[]) => unknown> = NonNullable<Parameters<F>[1]>;

/** The class `name`, whose `forward` is what `bind` makes of the constructor's arguments. */
function define<M extends Module, Args extends unknown[]>(
  name: string,
  bind: (...args: Args) => (this: Module, input: Tensor, target: TensorLike) => Tensor,
): new (
  ...args: Args
) => M {
  class Stateless extends Module {
    readonly #run: ReturnType<typeof bind>;

    constructor(...args: Args) {
      super();
      this.#run = bind(...args);
    }

    override forward(input: Tensor, target: TensorLike): Tensor {
      return this.#run(input, target);
    }
  }
  return Object.defineProperty(Stateless, "name", { value: name }) as never;
}

/** A copy of `options`, checked against `keys`. A bare number stands for the first of them. */
function settle<O extends object>(name: string, keys: (keyof O & string)[], options: O | number = {} as O): O {
  const settled = typeof options === "number" && keys.length ? ({ [keys[0]]: options } as O) : (options as O);
  expectOptions(name, settled, keys);
  return { ...settled };
}

function mapping<O extends object>(
  name: string,
  run: (this: Module, input: Tensor, options: O) => Tensor,
  ...keys: (keyof O & string)[]
): new (
  options?: O | number,
) => Mapping {
  return define(name, (options?: O | number) => {
    const settled = settle(name, keys, options);
    return function (input) {
      return run.call(this, input, settled);
    };
  });
}

function plain(name: string, run: (input: Tensor) => Tensor): new () => Mapping {
  return mapping(name, (input) => run(input));
}

function pooling<O extends object>(
  name: string,
  run: (input: Tensor, kernelSize: Numbers, options?: O) => Tensor,
  ...keys: (keyof O & string)[]
): new (
  kernelSize: Numbers,
  options?: O,
) => Mapping {
  return define(name, (kernelSize: Numbers, options?: O) => {
    const settled = settle(name, keys, options);
    return (input) => run(input, kernelSize, settled);
  });
}

function loss<O extends object>(
  name: string,
  run: (input: Tensor, target: TensorLike, options?: O) => Tensor,
  ...keys: (keyof O & string)[]
): new (
  options?: O,
) => Loss {
  return define(name, (options?: O) => {
    const settled = settle(name, keys, options);
    return (input, target) => run(input, target, settled);
  });
}

export const Identity = plain("Identity", (input) => input);
export const ReLU = plain("ReLU", ops.relu);
export const Tanh = plain("Tanh", ops.tanh);
export const Sigmoid = plain("Sigmoid", ops.sigmoid);
export const SiLU = plain("SiLU", ops.silu);
export const LeakyReLU = mapping<{ negativeSlope?: number }>("LeakyReLU", ops.leakyRelu, "negativeSlope");
export const ELU = mapping<{ alpha?: number }>("ELU", ops.elu, "alpha");
export const GELU = mapping<OptionsOf<typeof ops.gelu>>("GELU", ops.gelu, "approximate");
export const Softplus = mapping<OptionsOf<typeof ops.softplus>>("Softplus", ops.softplus, "beta", "threshold");

/** PyTorch's dim for a softmax layer that was given none. */
const classDim = ({ ndim }: Tensor) => ([0, 1, 3].includes(ndim) ? 0 : 1);

export const Softmax = mapping<{ dim?: number }>("Softmax", (x, { dim }) => ops.softmax(x, dim ?? classDim(x)), "dim");
export const LogSoftmax = mapping<{ dim?: number }>(
  "LogSoftmax",
  (x, { dim }) => ops.logSoftmax(x, dim ?? classDim(x)),
  "dim",
);

/** Zeroes each element with probability `p`, and scales the rest to keep the mean. It does nothing after `eval()`. */
export const Dropout = mapping<{ p?: number }>(
  "Dropout",
  function (input, { p }) {
    return ops.dropout(input, { p, training: this.training });
  },
  "p",
);

/** Joins the dims from `startDim`, which is 1 by default, so that the batch dim stays. */
export const Flatten = mapping<{ startDim?: number; endDim?: number }>(
  "Flatten",
  (input, { startDim = 1, endDim }) => ops.flatten(input, { startDim, endDim }),
  "startDim",
  "endDim",
);

export const MaxPool2d = pooling("MaxPool2d", ops.maxPool2d, "stride", "padding", "dilation", "ceilMode");
export const AvgPool2d = pooling(
  "AvgPool2d",
  ops.avgPool2d,
  "stride",
  "padding",
  "ceilMode",
  "countIncludePad",
  "divisorOverride",
);
export const AdaptiveAvgPool2d: new (outputSize: number | readonly (number | null)[]) => Mapping = define(
  "AdaptiveAvgPool2d",
  (outputSize) => (input) => ops.adaptiveAvgPool2d(input, outputSize),
);
export const Upsample = mapping<OptionsOf<typeof ops.interpolate>>(
  "Upsample",
  ops.interpolate,
  "size",
  "scaleFactor",
  "mode",
  "alignCorners",
);

export const MSELoss = loss("MSELoss", ops.mseLoss, "reduction");
export const L1Loss = loss("L1Loss", ops.l1Loss, "reduction");
export const HuberLoss = loss("HuberLoss", ops.huberLoss, "reduction", "delta");
export const BCELoss = loss("BCELoss", ops.binaryCrossEntropy, "weight", "reduction");
export const BCEWithLogitsLoss = loss(
  "BCEWithLogitsLoss",
  ops.binaryCrossEntropyWithLogits,
  "weight",
  "reduction",
  "posWeight",
);
export const CrossEntropyLoss = loss(
  "CrossEntropyLoss",
  ops.crossEntropy,
  "weight",
  "ignoreIndex",
  "reduction",
  "labelSmoothing",
);
export const NLLLoss = loss("NLLLoss", ops.nllLoss, "weight", "ignoreIndex", "reduction");
export const KLDivLoss = loss("KLDivLoss", ops.klDiv, "reduction", "logTarget");
