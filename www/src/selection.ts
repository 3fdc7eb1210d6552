// The selected node and the place on the timeline.
import type { GraphNode } from "gradlens/viewer";
import { clamp } from "./numbers.ts";
import { refreshDetail, stop } from "./runner.ts";
import { state, update } from "./state.ts";

export function selectedNode(): GraphNode | undefined {
  return state.selected === null ? undefined : state.result?.snapshot?.nodes[state.selected];
}

export function select(id: number | null, cell?: number): void {
  if (id === state.selected && cell === state.cell) return;
  update({ selected: id, cell });
  refreshDetail();
}

/** Selects the node that the code at `offset` stands for, where `word` is the name there. */
export function selectAt(offset: number, line: number, word: string): void {
  const { result } = state;
  if (!result?.snapshot || result.code !== state.code) return;
  const variables = result.variables.filter(({ node }) => node !== undefined);
  const bound = variables.filter(({ site }) => result.sites[site]?.name === word);
  const variable = bound.findLast(({ site }) => result.sites[site].from <= offset) ?? bound[0];
  const ops = result.snapshot.nodes.filter(({ kind, partOf, pass, source: { from = 0, to = -1 } = {} }) => {
    return kind === "op" && partOf === undefined && pass === "forward" && from <= offset && offset <= to;
  });
  const width = ({ source }: GraphNode) => (source?.to ?? 0) - (source?.from ?? 0);
  const innermost = ops.reverse().sort((a, b) => width(a) - width(b))[0];
  const onLine = variables.findLast(({ site }) => result.sites[site]?.line === line);
  const id = variable?.node ?? innermost?.id ?? onLine?.node;
  if (id !== undefined && result.snapshot.nodes[id]) select(id);
}

export function timelineLength(): number {
  return state.result?.snapshot?.steps.length ?? 0;
}

export function currentPosition(): number {
  return Math.min(state.position ?? Infinity, timelineLength());
}

/** Moves along the timeline. An open inspector follows the step. */
export function moveTo(wanted: number): void {
  const position = clamp(wanted, 0, timelineLength());
  const step = state.result?.snapshot?.steps[position - 1];
  if (state.trainUntil !== undefined) stop();
  if (step && state.selected !== null && step.node !== state.selected) update({ selected: step.node, cell: undefined });
  update({ position });
  refreshDetail();
}

export function moveBy(steps: number): void {
  update({ isPlayingTimeline: false });
  moveTo(currentPosition() + steps);
}

let player = 0;

export function toggleTimeline(): void {
  clearInterval(player);
  update({ isPlayingTimeline: !state.isPlayingTimeline });
  if (!state.isPlayingTimeline) return;
  if (currentPosition() === timelineLength()) moveTo(0);
  // A short timeline goes at reading pace, and a long one is over in about twelve seconds.
  const interval = clamp(12_000 / timelineLength(), 60, 900);
  const stride = Math.ceil((timelineLength() * interval) / 12_000);
  player = window.setInterval(() => {
    if (state.isPlayingTimeline) moveTo(currentPosition() + stride);
    if (currentPosition() === timelineLength()) update({ isPlayingTimeline: false });
    if (!state.isPlayingTimeline) clearInterval(player);
  }, interval);
}
