// Optimizers, schedules for their learning rates, and gradient clipping.

export * from "./optimizers.ts";
export * from "./schedules.ts";
