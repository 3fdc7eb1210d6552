// Tensors in files. Saving is asynchronous, since a tensor may be on the GPU.

import { TensorError } from "./errors.ts";
import * as internal from "./generated/internal.ts";
import { Tensor } from "./tensor.ts";
import type { Device } from "./types.ts";

type Bytes = Uint8Array | ArrayBuffer;

export interface LoadFileOptions {
  /** Where the tensors go, if not to the default device. Those of `float64` stay on the CPU. */
  device?: Device;
}

/** The tensors in a safetensors file, by name. Half-precision floats become `float32`, and integers `int32`. */
export function loadSafetensors(bytes: Bytes, options?: LoadFileOptions): Record<string, Tensor> {
  return Object.setPrototypeOf(internal.loadSafetensors(bytes, options), null);
}

/** The text that a safetensors file carries beside its tensors. */
export function safetensorsMetadata(bytes: Bytes): Record<string, string> {
  return internal.safetensorsMetadata(bytes);
}

/** A safetensors file with the values that the tensors have at the time of the call. */
export async function saveSafetensors(
  tensors: Record<string, Tensor>,
  options?: { metadata?: Record<string, string> },
): Promise<Uint8Array> {
  if (Object.prototype.toString.call(tensors) !== "[object Object]" || tensors instanceof Tensor) {
    throw new TensorError("saveSafetensors: expected an object of tensors by name, such as a `stateDict()`");
  }
  const entries = Object.entries(tensors).map(async ([name, tensor]) => [name, await fetched(tensor)]);
  return internal.saveSafetensors(Object.fromEntries(await Promise.all(entries)), options);
}

/** The array in a `.npy` file. Half-precision floats become `float32`, and integers `int32`. */
export function loadNpy(bytes: Bytes, options?: LoadFileOptions): Tensor {
  return internal.loadNpy(bytes, options);
}

/** A `.npy` file with the values that the tensor has at the time of the call. */
export async function saveNpy(tensor: Tensor): Promise<Uint8Array> {
  return internal.saveNpy(await fetched(tensor));
}

/** Anything else goes on as it is, for the engine to refuse. */
const fetched = (tensor: Tensor): Tensor | Promise<Tensor> => (tensor instanceof Tensor ? tensor.cpu() : tensor);
