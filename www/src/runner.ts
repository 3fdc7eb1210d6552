// Keeps the worker at the most useful job: the latest code first, then training, then the inspector's details.
import { parseSnapshot } from "gradlens/viewer";
import type { Instrumented } from "./code/contract.ts";
import { instrument } from "./code/instrument.ts";
import { CodeError } from "./code/syntax.ts";
import { Curve, profileOf, withProfile } from "./history.ts";
import { clamp } from "./numbers.ts";
import { LIMITS } from "./sandbox/limits.ts";
import { ask, provideSources, replaceSandbox } from "./sandbox/pool.ts";
import type { Focus, Frame, Wanted } from "./sandbox/protocol.ts";
import { type Result, state, update } from "./state.ts";

/** How long the worker gets to finish what it is doing, before it is replaced. */
const PATIENCE_MILLISECONDS = 700;
const FRAMES_PER_SECOND = 30;

/** Where a run should end up, for one that an example or a link starts. */
export interface Destination {
  step?: number;
  /** A node's id, or its name. */
  selected?: number | string;
}

const wishes = {
  run: undefined as (Destination & { code: string; program: Instrumented }) | undefined,
  pixels: undefined as Float32Array | undefined,
  pictures: false,
  detail: false,
};
let impatience = 0;
/** Whether the worker holds the program that `state.result` came from. */
let isLive = false;
/** Whether training is on its way to a link's step, and so ignores its `rate`. */
let isSeeking = false;
let isPausedByUser = false;
let lastFrameAt = 0;

/** Runs the current code from its first line. */
export function run(destination: Destination = {}): void {
  try {
    wishes.run = { ...destination, code: state.code, program: instrument(state.code) };
  } catch (error) {
    if (!(error instanceof CodeError)) throw error;
    wishes.run = undefined;
    update({ fault: { message: error.message, range: error.range }, trainUntil: undefined });
    return;
  }
  interruptSoon();
  work();
}

/** Forgets the last document, and runs the current one in a worker that no other code has touched. */
export function runAfresh(destination: Destination): void {
  replaceSandbox();
  isLive = isPausedByUser = false;
  update({ result: undefined, fault: undefined, selected: null, cell: undefined, trainUntil: undefined });
  run(destination);
}

export function restart(): void {
  isPausedByUser = false;
  run();
}

/** Goes back to the first training step, and waits there. */
export function reset(): void {
  isPausedByUser = true;
  run();
}

/** Pauses training, and ends whatever does not pause. */
export function stop(): void {
  isPausedByUser = state.trainUntil !== undefined;
  wishes.run = undefined;
  wishes.pictures = isPausedByUser;
  update({ trainUntil: undefined });
  // A frame of training ends by itself, and the weights are worth waiting for.
  interruptSoon(isPausedByUser ? 4 * PATIENCE_MILLISECONDS : 0);
}

/** Trains for `steps` more steps. By default, up to the number that the code asks for, or that many again. */
export function train(steps?: number): void {
  const progress = state.result?.progress;
  if (!progress?.controls) return;
  if (!isLive) {
    restart();
    return;
  }
  const { step, controls } = progress;
  isPausedByUser = steps !== undefined;
  lastFrameAt = performance.now();
  update({ trainUntil: step + (steps ?? controls.steps - (step % controls.steps)) });
  work();
}

/** Captures again after one of the graph's switches has changed. */
export function recapture(): void {
  const result = state.result;
  if (!result?.progress?.controls || hasProblem(result)) run();
  else if (state.trainUntil === undefined) train(1);
}

export function refreshDetail(): void {
  wishes.detail = true;
  work();
}

export function sketch(pixels: Float32Array): void {
  wishes.pixels = pixels;
  work();
}

export function hasProblem(result?: Result): boolean {
  return Boolean(result?.error ?? result?.snapshot?.problem);
}

function interruptSoon(milliseconds = PATIENCE_MILLISECONDS): void {
  if (state.isWorking) impatience ||= window.setTimeout(replaceSandbox, milliseconds);
}

async function work(): Promise<void> {
  if (state.isWorking) return;
  update({ isWorking: true });
  for (let job = nextJob(); job; job = nextJob()) {
    const slow = setTimeout(() => update({ isBusy: true }), 300);
    await job().catch((error: Error) => {
      // The code may have broken the worker beyond what another run would mend.
      replaceSandbox();
      isLive = false;
      update({ fault: wishes.run ? state.fault : { message: error.message }, trainUntil: undefined });
    });
    clearTimeout(slow);
    clearTimeout(impatience);
    impatience = 0;
  }
  update({ isWorking: false, isBusy: false });
}

function nextJob(): (() => Promise<void>) | undefined {
  if (wishes.run) return startProgram;
  if (!isLive) return undefined;
  if (wishes.pixels) return redrawPictures;
  if (state.trainUntil !== undefined) return advance;
  if (wishes.detail) return fetchDetail;
  return wishes.pictures ? redrawPictures : undefined;
}

async function startProgram(): Promise<void> {
  const { code, program, step, selected } = wishes.run as NonNullable<typeof wishes.run>;
  wishes.run = undefined;
  await provideSources(code);
  if (wishes.run) return;
  const frame = await ask("run", { program: { ...program, seed: state.seed, device: state.device }, wanted: wanted() });
  isLive = true;
  const result = toResult(frame, code, program.sites);
  const controls = result.progress?.controls;
  const until = step ?? (isPausedByUser ? 1 : controls?.steps);
  isSeeking = step !== undefined;
  lastFrameAt = performance.now();
  update({ curves: [], profiles: [], log: { lines: [], dropped: 0 }, trainUntil: controls && until });
  if (code === state.code) update({ fault: undefined });
  accept(result, selected);
}

async function advance(): Promise<void> {
  const { code, sites, progress } = state.result as Result;
  const step = progress?.step ?? 0;
  const rate = isSeeking || progress?.isHunting ? undefined : progress?.controls?.rate;
  // At a set rate, slow frames show fewer of the steps, and training keeps its pace.
  const seconds = clamp((performance.now() - lastFrameAt) / 1000, 1 / FRAMES_PER_SECOND, 0.5);
  const steps = Math.max(1, Math.round((rate ?? Infinity) * seconds));
  const until = Math.min(state.trainUntil as number, step + steps);
  const pause = rate ? clamp(1 / rate, 1 / FRAMES_PER_SECOND, 0.5) : 0;
  const pace = pause && new Promise((resolve) => setTimeout(resolve, 1000 * pause));
  const isLast = until === state.trainUntil;
  lastFrameAt = performance.now();
  wishes.detail = false;
  accept(toResult(await ask("advance", { until, isLast, wanted: wanted() }), code, sites));
  await pace;
}

async function fetchDetail(): Promise<void> {
  wishes.detail = false;
  const target = focus();
  // Without the details, the inspector still has what the snapshot holds.
  if (target) update({ detail: await ask("inspect", { focus: target }).catch(() => undefined) });
}

async function redrawPictures(): Promise<void> {
  const { pixels } = wishes;
  wishes.pixels = undefined;
  wishes.pictures = false;
  if (hasProblem(state.result)) return;
  const pictures = await (pixels ? ask("sketch", { pixels }) : ask("pictures", {}));
  update({ result: state.result && { ...state.result, pictures } });
}

function toResult(frame: Frame, code: string, sites: Result["sites"]): Result {
  return { ...frame, code, sites, snapshot: frame.snapshot ? parseSnapshot(frame.snapshot) : undefined };
}

function accept(result: Result, wantedSelection?: number | string): void {
  const { snapshot, progress, log } = result;
  const selected = selectionIn(result, wantedSelection);
  if (selected !== state.selected) wishes.detail = true;
  if (progress) {
    const hasRestarted = progress.step <= (progress.losses[0]?.values.length ?? 0) || state.curves.length === 0;
    if (hasRestarted) update({ curves: progress.losses.map(({ name }) => new Curve(name)) });
    for (const [at, { values }] of progress.losses.entries()) state.curves[at]?.extend(values);
  }
  const hasArrived = !progress?.isHunting && (progress?.step ?? 0) >= (state.trainUntil ?? 0);
  if (hasArrived || hasProblem(result)) {
    isSeeking = false;
    update({ trainUntil: undefined });
  } else if (progress?.isHunting) {
    update({ trainUntil: Math.max(state.trainUntil ?? 0, progress.step + 1) });
  }
  const lines = [...state.log.lines, ...log.lines];
  const overflow = Math.max(0, lines.length - LIMITS.logLines);
  update({
    result,
    selected,
    cell: selected === state.selected ? state.cell : undefined,
    detail: result.detail,
    device: result.fallback ? result.device : state.device,
    notice: result.fallback !== state.result?.fallback ? (result.fallback ?? state.notice) : state.notice,
    profiles: snapshot ? withProfile(state.profiles, profileOf(snapshot, progress?.step ?? 1)) : [],
    log: { lines: lines.slice(overflow), dropped: state.log.dropped + log.dropped + overflow },
  });
}

/** The node that was asked for, or else the one that the selected node has become. */
function selectionIn({ snapshot }: Result, wanted?: number | string): number | null {
  const nodes = snapshot?.nodes ?? [];
  if (typeof wanted === "number") return nodes[wanted]?.id ?? null;
  const before = state.selected === null ? undefined : state.result?.snapshot?.nodes[state.selected];
  const same = before && nodes[before.id];
  if (!wanted && same && same.op === before.op && same.name === before.name) return same.id;
  const name = wanted ?? before?.name;
  return nodes.find((node) => name !== undefined && node.name === name)?.id ?? null;
}

function focus(): Focus | undefined {
  const { selected, position, cell, result } = state;
  const node = selected === null ? undefined : result?.snapshot?.nodes[selected];
  if (!node?.shape.length) return undefined;
  const arrived = position === null ? undefined : node.contributions.filter(({ step }) => step <= position).length;
  return { id: node.id, arrived, cell };
}

function wanted(): Wanted {
  return { gradientGraph: state.showsGradientGraph, fusion: state.showsFusion, focus: focus() };
}
