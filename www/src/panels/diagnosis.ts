// The one line that says what is wrong, when something is.
import { html, nothing, type TemplateResult } from "lit-html";
import type { Range } from "../code/syntax.ts";
import { moveTo, select } from "../selection.ts";
import { state, update } from "../state.ts";
import { iconButton } from "./controls.ts";

interface Diagnosis {
  message: string;
  /** Where and when, such as `Step 212 · line 9`. */
  place?: string;
  range?: Range;
  /** The node to blame, and the position on the timeline at which it went wrong. */
  culprit?: { node: number; step: number };
}

export function diagnosis(): Diagnosis | undefined {
  const { fault, result, code } = state;
  if (fault) {
    const line = fault.range && code.slice(0, fault.range.from).split("\n").length;
    return { ...fault, place: line ? `Line ${line}` : undefined };
  }
  if (!result) return undefined;
  const { error, snapshot, progress, sites } = result;
  const problem = snapshot?.problem;
  const source = error ? sites[error.site] : problem && snapshot.nodes[problem.node].source;
  const message = error?.message ?? problem?.message;
  if (message === undefined) return undefined;
  const place = [progress && `step ${progress.step}`, source && `line ${source.line}`].filter(Boolean).join(", ");
  return {
    message,
    place: place && place[0].toUpperCase() + place.slice(1),
    range: source?.from === undefined ? undefined : { from: source.from, to: source.to ?? source.from },
    culprit: !error || problem?.kind === "error" ? problem : undefined,
  };
}

function diagnosisLine({ message, place, culprit }: Diagnosis): TemplateResult {
  const show = ({ step, node }: NonNullable<typeof culprit>) => {
    moveTo(step);
    select(node);
    update({ tab: "graph" });
  };
  return html`<p class="message diagnosis">
    <span>${place ? html`<strong>${place}</strong> ` : nothing}${message}</span>
    ${culprit && html`<button type="button" class="button" @click=${() => show(culprit)}>Show me</button>`}
  </p>`;
}

export function diagnosisPanel(): TemplateResult {
  const { notice, result } = state;
  const found = diagnosis();
  const dismiss = iconButton("close", "Dismiss", () => update({ notice: undefined }));
  const hunting = html`<p class="message">Replaying the run to find its first NaN…</p>`;
  return html`<div class="messages" role="status">
    ${notice && html`<p class="message notice"><span>${notice}</span>${dismiss}</p>`}
    ${result?.progress?.isHunting ? hunting : nothing}
    ${found && diagnosisLine(found)}
  </div>`;
}
