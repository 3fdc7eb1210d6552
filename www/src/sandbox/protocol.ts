// What the page and the worker say to each other. The worker only ever answers, once for each request.
// It runs a stranger's code, so each answer has a schema that bounds its types and sizes.
import * as v from "valibot";
import type { Instrumented } from "../code/contract.ts";
import type { Dataset } from "../data/dataset.ts";
import { LIMITS } from "./limits.ts";

export type Device = "cpu" | "webgpu";

/** The node that the inspector shows. */
export interface Focus {
  id: number;
  /** How many contributions to its gradient have arrived. Absent, all of them. */
  arrived?: number;
  /** The chosen cell, as a flat index. */
  cell?: number;
}

/** What the page wants to see of each captured graph. */
export interface Wanted {
  gradientGraph: boolean;
  fusion: boolean;
  focus?: Focus;
}

export interface Program extends Instrumented {
  seed: number;
  device: Device;
}

export interface Requests {
  start: { wasm: ArrayBuffer };
  provide: { name: string; dataset: Dataset };
  run: { program: Program; wanted: Wanted };
  /** Trains for one frame's time, up to step `until` at most. If that step `isLast`, it gets fresh pictures. */
  advance: { until: number; isLast: boolean; wanted: Wanted };
  inspect: { focus: Focus };
  sketch: { pixels: Float32Array };
  pictures: object;
  weights: object;
  usage: object;
}

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const number = v.union([v.number(), v.nan()]);
const text = v.pipe(v.string(), v.maxLength(LIMITS.text));
const list = <T extends v.GenericSchema>(item: T, max: number) => {
  // The length comes first, so that a vast sparse array is refused without being walked.
  const bounded = v.custom<unknown[]>((input) => Array.isArray(input) && input.length <= max);
  return v.pipe(bounded, v.array(item) as v.GenericSchema<unknown[], v.InferOutput<T>[]>);
};
const floats = (max: number) =>
  v.custom<Float64Array>((input) => input instanceof Float64Array && input.length <= max, "Expected numbers");
const shape = list(count, 32);

/** The leading planes of a tensor, whose last two dims are cut to `rows` and `columns`. */
const Planes = v.pipe(
  v.object({ shape, planes: count, rows: count, columns: count, values: floats(LIMITS.cells) }),
  v.check(({ planes, rows, columns, values }) => {
    const sizes = [planes, rows, columns];
    return planes * rows * columns === values.length && sizes.every((size) => size <= values.length);
  }),
  v.check(({ planes }) => planes <= LIMITS.planes),
);
export type Planes = v.InferOutput<typeof Planes>;

const Histogram = v.object({ low: v.number(), high: v.number(), counts: floats(64) });
export type Histogram = v.InferOutput<typeof Histogram>;

const Spread = v.object({ planes: Planes, histogram: Histogram });
export type Spread = v.InferOutput<typeof Spread>;

const Feed = v.object({
  from: count,
  count,
  cells: list(v.object({ index: count, upstream: number, local: number }), 64),
  upstream: v.optional(Planes),
});
export type Feed = v.InferOutput<typeof Feed>;

const Detail = v.object({
  id: count,
  value: v.optional(Spread),
  gradient: v.optional(Spread),
  feeds: v.optional(list(Feed, LIMITS.feeds)),
});
export type Detail = v.InferOutput<typeof Detail>;

const Surface = v.object({
  kind: v.literal("surface"),
  title: text,
  /** Left, right, bottom, top. */
  extent: v.tuple([v.number(), v.number(), v.number(), v.number()]),
  /** One plane of heights, or one plane of probabilities for each class. */
  field: Planes,
  isLandscape: v.boolean(),
  /** Triples of x, y and class. */
  points: floats(3 * LIMITS.points),
  /** Each holds pairs of x and y. */
  paths: list(v.object({ name: text, points: floats(2 * LIMITS.points) }), LIMITS.series),
});
export type Surface = v.InferOutput<typeof Surface>;

const Picture = v.variant("kind", [
  v.object({ kind: v.literal("tensor"), title: text, planes: Planes }),
  v.object({ kind: v.literal("sketchpad"), title: text, planes: Planes }),
  Surface,
]);
export type Picture = v.InferOutput<typeof Picture>;

const Check = v.object({
  name: text,
  line: count,
  isRight: v.boolean(),
  verdict: text,
  rows: list(v.object({ index: count, yours: v.optional(number), autodiff: number, numeric: number }), 64),
  shape,
});
export type Check = v.InferOutput<typeof Check>;

const Progress = v.object({
  /** The steps taken. The graph is of the last. */
  step: count,
  /** Set by `train`. A plain loop has run to its end, and cannot be continued. */
  controls: v.optional(v.object({ steps: v.number(), rate: v.optional(v.number()) })),
  /** Why the steps do not run compiled. */
  eager: v.optional(text),
  /** Whether the run is being repeated to find its first NaN. */
  isHunting: v.boolean(),
  /** The losses of the steps since the last frame. */
  losses: list(v.object({ name: text, values: floats(LIMITS.stepsPerFrame) }), LIMITS.series),
});
export type Progress = v.InferOutput<typeof Progress>;

const Frame = v.object({
  /** Checked by the viewer's `parseSnapshot`. */
  snapshot: v.unknown(),
  error: v.optional(v.object({ message: text, site: count })),
  device: v.picklist(["cpu", "webgpu"]),
  /** Why the device is not the one that was asked for. */
  fallback: v.optional(text),
  progress: v.optional(Progress),
  variables: list(
    v.object({ site: count, shape, node: v.optional(count), value: v.optional(number) }),
    LIMITS.variables,
  ),
  pictures: list(Picture, LIMITS.pictures),
  checks: list(Check, LIMITS.pictures),
  log: v.object({ lines: list(text, LIMITS.logLines), dropped: count }),
  detail: v.optional(Detail),
  hasWeights: v.boolean(),
});
export type Frame = v.InferOutput<typeof Frame>;

export const REPLIES = {
  start: v.undefined(),
  provide: list(v.object({ name: text, shape }), LIMITS.variables),
  run: Frame,
  advance: Frame,
  inspect: v.optional(Detail),
  sketch: list(Picture, LIMITS.pictures),
  pictures: list(Picture, LIMITS.pictures),
  weights: v.custom<Uint8Array<ArrayBuffer>>((input) => input instanceof Uint8Array),
  /** For each site, the kinds of `Operand` that its operator has met; and the library's names. */
  usage: v.object({ operands: v.instance(Uint8Array), names: list(v.pipe(text, v.regex(/^\w+$/)), 1000) }),
} satisfies Record<keyof Requests, v.GenericSchema>;

export type Reply<Kind extends keyof Requests> = v.InferOutput<(typeof REPLIES)[Kind]>;

export const Envelope = v.union([v.object({ failure: text }), v.object({ reply: v.unknown() })]);
