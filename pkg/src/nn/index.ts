// Layers and containers, with PyTorch's names, shapes and initialisation.

export * from "./attention.ts";
export * from "./conv.ts";
export * from "./dense.ts";
export { Module, Parameter } from "./module.ts";
export * from "./norm.ts";
export type { Placement } from "./options.ts";
export * from "./recurrent.ts";
export * from "./sequential.ts";
export type { LoadOptions, LoadResult, StateDict } from "./state.ts";
export * from "./stateless.ts";
