// Convolutional layers.

import { TensorError } from "../errors.ts";
import { conv1d, conv2d, convTranspose2d } from "../generated/ops.ts";
import type { Tensor } from "../tensor.ts";
import type { Numbers } from "../types.ts";
import { Module, Parameter } from "./module.ts";
import { ANYWHERE, drawn, expectSizes, type Placement, sizesOf, withDefaults } from "./options.ts";

interface FilterOptions extends Placement {
  stride?: Numbers;
  dilation?: Numbers;
  groups?: number;
  bias?: boolean;
}

export interface ConvOptions extends FilterOptions {
  padding?: Numbers | "same" | "valid";
  paddingMode?: "zeros" | "reflect" | "replicate" | "circular";
}

export interface ConvTransposeOptions extends FilterOptions {
  padding?: Numbers;
  outputPadding?: Numbers;
}

const DEFAULTS = { stride: 1, padding: 0, dilation: 1, groups: 1, bias: true, ...ANYWHERE };

/** The weight and bias of a convolution. A transposed one has the weight of the convolution that it undoes. */
abstract class Filters extends Module {
  readonly inChannels: number;
  readonly outChannels: number;
  readonly kernelSize: number[];
  readonly stride: number[];
  readonly dilation: number[];
  readonly groups: number;
  weight: Tensor;
  bias: Tensor | null;

  constructor(dims: number, inChannels: number, outChannels: number, kernelSize: Numbers, options: FilterOptions) {
    super();
    const { name } = new.target;
    const { stride = 1, dilation = 1, groups = 1, bias } = options;
    expectSizes(name, { inChannels, outChannels, groups });
    if (inChannels % groups || outChannels % groups) {
      throw new TensorError(`${name}: ${inChannels} and ${outChannels} channels do not make ${groups} equal groups`);
    }
    this.inChannels = inChannels;
    this.outChannels = outChannels;
    this.kernelSize = sizesOf(name, "kernelSize", kernelSize, dims);
    this.stride = sizesOf(name, "stride", stride, dims);
    this.dilation = sizesOf(name, "dilation", dilation, dims);
    this.groups = groups;
    const [filters, reads] = this instanceof ConvTranspose2d ? [inChannels, outChannels] : [outChannels, inChannels];
    const filter = [reads / groups, ...this.kernelSize];
    const fanIn = filter.reduce((product, size) => product * size);
    this.weight = Parameter(drawn([filters, ...filter], fanIn, options));
    this.bias = bias ? Parameter(drawn([outChannels], fanIn, options)) : null;
  }
}

abstract class Conv extends Filters {
  readonly padding: Numbers | "same" | "valid";
  readonly paddingMode: NonNullable<ConvOptions["paddingMode"]>;

  constructor(dims: number, inChannels: number, outChannels: number, kernelSize: Numbers, options: ConvOptions) {
    const settings = withDefaults(new.target.name, options, { ...DEFAULTS, paddingMode: "zeros" });
    super(dims, inChannels, outChannels, kernelSize, settings);
    this.padding = settings.padding;
    this.paddingMode = settings.paddingMode;
  }

  override forward(input: Tensor): Tensor {
    const { weight, bias, kernelSize, stride, padding, dilation, groups, paddingMode: mode } = this;
    const conv = kernelSize.length === 1 ? conv1d : conv2d;
    if (mode === "zeros" || padding === "valid")
      return conv(input, weight, { bias, stride, padding, dilation, groups });
    const sides = kernelSize.map((size, dim) => {
      const total = padding === "same" ? dilation[dim] * (size - 1) : 2 * ([padding].flat().at(dim ? -1 : 0) as number);
      return [Math.floor(total / 2), Math.ceil(total / 2)];
    });
    return conv(input.pad(sides.reverse().flat(), { mode }), weight, { bias, stride, dilation, groups });
  }
}

/** A convolution over `[batch, inChannels, length]`. */
export class Conv1d extends Conv {
  constructor(inChannels: number, outChannels: number, kernelSize: Numbers, options: ConvOptions = {}) {
    super(1, inChannels, outChannels, kernelSize, options);
  }
}

/** A convolution over `[batch, inChannels, height, width]`. */
export class Conv2d extends Conv {
  constructor(inChannels: number, outChannels: number, kernelSize: Numbers, options: ConvOptions = {}) {
    super(2, inChannels, outChannels, kernelSize, options);
  }
}

/** The transpose of `Conv2d`. A stride enlarges the image. */
export class ConvTranspose2d extends Filters {
  readonly padding: Numbers;
  readonly outputPadding: Numbers;

  constructor(inChannels: number, outChannels: number, kernelSize: Numbers, options: ConvTransposeOptions = {}) {
    const settings = withDefaults("ConvTranspose2d", options, { ...DEFAULTS, outputPadding: 0 });
    super(2, inChannels, outChannels, kernelSize, settings);
    this.padding = settings.padding;
    this.outputPadding = settings.outputPadding;
  }

  override forward(input: Tensor): Tensor {
    const { weight, bias, stride, padding, outputPadding, groups, dilation } = this;
    return convTranspose2d(input, weight, { bias, stride, padding, outputPadding, groups, dilation });
  }
}
