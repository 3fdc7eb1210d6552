// Everything that the page shows. Panels read it; changing it through `update` redraws them.
import type { GraphSnapshot } from "gradlens/viewer";
import type { Site } from "./code/contract.ts";
import type { Range } from "./code/syntax.ts";
import type { Source } from "./data/files.ts";
import type { Curve, Profile } from "./history.ts";
import type { Detail, Device, Frame } from "./sandbox/protocol.ts";

/** The latest frame from the worker, with the code that its positions refer to. */
export interface Result extends Omit<Frame, "snapshot"> {
  snapshot?: GraphSnapshot;
  code: string;
  sites: Site[];
}

export interface LoadedSource extends Source {
  tensors: { name: string; shape: number[] }[];
}

const query = new URLSearchParams(location.search);
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export const state = {
  code: "",
  seed: 0,
  device: "cpu" as Device,
  /** What the examples menu calls the open document. */
  title: "",
  /** Counts the documents that have been opened. */
  edition: 0,
  /** Dropped files, and the built-in sets that the code uses. */
  sources: new Map<string, LoadedSource>(),

  result: undefined as Result | undefined,
  /** Why `result` is not of the current code. */
  fault: undefined as { message: string; range?: Range } | undefined,
  /** A message about something other than the code, such as a link or a file. */
  notice: undefined as string | undefined,
  curves: [] as Curve[],
  profiles: [] as Profile[],
  log: { lines: [] as string[], dropped: 0 },

  /** Whether the worker has a job, and whether it has been at it for long enough to notice. */
  isWorking: false,
  isBusy: false,
  /** While training plays, the step at which it will stop. */
  trainUntil: undefined as number | undefined,
  /** The place on the timeline. `null` is the end. */
  position: null as number | null,
  isPlayingTimeline: false,
  selected: null as number | null,
  /** The chosen cell of the selected node, as a flat index. */
  cell: undefined as number | undefined,
  detail: undefined as Detail | undefined,

  /** Whether the inspector scales each heat map by itself, to bring out the pattern in a faint one. */
  hasOwnScale: false,

  view: "graph" as "graph" | "table",
  showsGradientGraph: false,
  showsFusion: false,
  isPresenting: query.has("present"),
  /** Which of the two is in front, where there is room for only one. */
  tab: "graph" as "code" | "graph",
  isDark: systemIsDark.matches,
  isDraggingFile: false,
  /** A word of confirmation that goes away by itself. */
  toast: undefined as string | undefined,
};

export type State = typeof state;

let draw = (): void => {};
let isScheduled = false;

export function onUpdate(listener: () => void): void {
  draw = listener;
}

export function update(changes: Partial<State> = {}): void {
  Object.assign(state, changes);
  if (isScheduled) return;
  isScheduled = true;
  requestAnimationFrame(() => {
    isScheduled = false;
    draw();
  });
}

let toastTimer = 0;

export function toast(message: string): void {
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => update({ toast: undefined }), 3000);
  update({ toast: message });
}

systemIsDark.addEventListener("change", ({ matches }) => update({ isDark: matches }));
