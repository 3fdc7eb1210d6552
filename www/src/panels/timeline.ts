// The timeline over forward, backward and update, and the controls of a training run.
import type { GraphSnapshot, Pass } from "gradlens/viewer";
import { chainRule, formatShape, formatSummary, nameOf } from "gradlens/viewer";
import { html, nothing, type TemplateResult } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { styleMap } from "lit-html/directives/style-map.js";
import { hasProblem, reset, stop, train } from "../runner.ts";
import type { Progress } from "../sandbox/protocol.ts";
import { currentPosition, moveBy, moveTo, timelineLength, toggleTimeline } from "../selection.ts";
import { state, update } from "../state.ts";
import { icon, iconButton } from "./controls.ts";

const MAX_STRETCHES = 12;

/** What happened at a position, as an equation. */
function captionAt(snapshot: GraphSnapshot, position: number): string {
  const step = snapshot.steps[position - 1];
  if (!step) return "Only the inputs have values so far";
  const node = snapshot.nodes[step.node];
  const name = nameOf(snapshot, node.id);
  const arrival = node.contributions.findIndex((contribution) => contribution.step === position);
  if (arrival >= 0) {
    const { target, symbols, numbers, result } = chainRule(snapshot, node.id, node.contributions[arrival]);
    const sides = [symbols, numbers, result].filter((side, at, all) => side && all.indexOf(side) === at);
    return `${target} ${arrival > 0 ? "+=" : "="} ${sides.join(" = ")}`;
  }
  if (node.update?.step === position) return `${name} changes by ${formatSummary(node.update.change)}`;
  if (!node.value) return `${node.op} fails`;
  return node.shape.length
    ? `${name} ${formatShape(node.shape)}: ${formatSummary(node.value)}`
    : `${name} = ${formatSummary(node.value)}`;
}

/** The runs of steps that belong to one pass. */
function stretchesOf({ steps }: GraphSnapshot): { pass: Pass; length: number }[] {
  const stretches: { pass: Pass; length: number }[] = [];
  for (const { pass } of steps) {
    const last = stretches.at(-1);
    if (last && (last.pass === pass || stretches.length === MAX_STRETCHES)) last.length++;
    else stretches.push({ pass, length: 1 });
  }
  return stretches;
}

export function timelinePanel(): TemplateResult {
  const { result, isPlayingTimeline } = state;
  const snapshot = result?.snapshot;
  const [position, length] = [currentPosition(), timelineLength()];
  const caption = snapshot && state.position !== null ? captionAt(snapshot, position) : "";
  const hint = length > 0 && (result?.progress ? "Play to look inside this step" : "Play to follow it step by step");
  const scrub = ({ target }: Event) => moveTo((target as HTMLInputElement).valueAsNumber);
  const stretch = ({ pass, length }: { pass: Pass; length: number }) =>
    html`<span class=${pass} style=${styleMap({ flexGrow: length })}><span>${pass}</span></span>`;
  return html`<section class="timeline" aria-label="Timeline">
    <div class="transport">
      ${iconButton("first", "Go to the start", () => moveBy(-Infinity), position === 0)}
      ${iconButton("back", "Step back", () => moveBy(-1), position === 0)}
      <button type="button" class="button primary round" aria-label="${isPlayingTimeline ? "Pause" : "Play"} the timeline"
        ?disabled=${length === 0} @click=${toggleTimeline}>${icon(isPlayingTimeline ? "pause" : "play")}</button>
      ${iconButton("next", "Step forward", () => moveBy(1), position === length)}
      ${iconButton("last", "Go to the end", () => moveBy(Infinity), position === length)}
    </div>
    <div class="track ${length ? "" : "unused"}" style=${styleMap({ "--done": length ? position / length : 0 })}>
      <div class="stretches" aria-hidden="true">${snapshot ? stretchesOf(snapshot).map(stretch) : nothing}</div>
      <input type="range" aria-label="Position" aria-valuetext="${position} of ${length}" min="0" max=${length}
        .value=${live(String(position))} @input=${scrub}>
    </div>
    <p class="caption ${caption ? "" : "hint"}" aria-live="polite">${caption || hint || nothing}</p>
    ${result?.progress ? trainingControls(result.progress) : nothing}
  </section>`;
}

function trainingControls({ step, controls, eager }: Progress): TemplateResult {
  const isTraining = state.trainUntil !== undefined;
  const isOver = hasProblem(state.result) || state.fault !== undefined;
  const play = () => {
    update({ position: null, isPlayingTimeline: false });
    train();
  };
  const mode = eager ? `Runs eagerly, because ${eager}` : "Runs compiled";
  const counter = html`<span class="counter" title=${controls ? mode : nothing}>
    step <b>${step.toLocaleString("en")}</b>${eager ? html` <small>eager</small>` : nothing}
  </span>`;
  if (!controls) return html`<div class="training">${counter}</div>`;
  return html`<div class="training" role="group" aria-label="Training">
    ${counter}
    <button type="button" class="button play" ?disabled=${isOver} @click=${isTraining ? stop : play}>
      ${icon(isTraining ? "pause" : "play")}${isTraining ? "Pause" : "Train"}
    </button>
    <button type="button" class="button" aria-label="+1: train one step" ?disabled=${isOver}
      @click=${() => train(1)}>+1</button>
    ${iconButton("reset", "Reset training", reset)}
  </div>`;
}
