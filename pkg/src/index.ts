// gradlens: PyTorch-style tensors and autodiff for the browser.

export * from "./autodiff.ts";
export type { Binary } from "./binaries.ts";
export { type Compiled, compile, type KernelSummary } from "./compile.ts";
export { type ErrorKind, TensorError } from "./errors.ts";
export * from "./files.ts";
export * from "./generated/ops.ts";
export * from "./graph/index.ts";
export * from "./init.ts";
export { type Batch, batches } from "./nn/batches.ts";
export * as nn from "./nn/index.ts";
export * as optim from "./optim/index.ts";
export { memory, scope } from "./scope.ts";
export { Tensor, type TensorOptions, tensor } from "./tensor.ts";
export type * from "./types.ts";
