// Looking inside a computation: `capture` and `detectAnomaly`.

export { AnomalyError, detectAnomaly } from "./anomaly.ts";
export type { CapturedNode } from "./assemble.ts";
export { type Feed, Graph, type SnapshotOptions } from "./graph.ts";
export {
  type CaptureOptions,
  capture,
  enterGroup,
  isCapturing,
  label,
  type Recording,
  startCapture,
} from "./recorder.ts";
export type * from "./snapshot.ts";
export { summarize } from "./summary.ts";
