// The types that ops take.

import type { Tensor } from "./tensor.ts";

export type DType = "float32" | "float64" | "int32" | "bool";

export type Device = "cpu" | "webgpu";

/** What a tensor's values are read into. `bool` gives bytes. */
export type TypedArray = Float32Array | Float64Array | Int32Array | Uint8Array;

/** Values, nested as deep as the tensor has dims. */
export type NestedArray = number | boolean | NestedArray[];

/** What a tensor can be made from. */
export type TensorData = number | boolean | ArrayBufferView | readonly TensorData[];

/** A tensor, or a number or array that stands for one. */
export type TensorLike = Tensor | TensorData;

/** A shape or a list of dims. One number stands for a list of one. */
export type Numbers = number | readonly number[];

/** A list of tensors. One tensor stands for a list of one. */
export type Many<T> = Tensor | readonly T[];

export type Callback = (...args: never[]) => unknown;
