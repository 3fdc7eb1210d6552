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

export function diagnosisPanel(): TemplateResult {
  const found = diagnosis();
  const culprit = found?.culprit;
  const show = () => {
    if (!culprit) return;
    moveTo(culprit.step);
    select(culprit.node);
    update({ tab: "graph" });
  };
  return html`<div class="messages">
    <div role="status">
      ${
        state.notice
          ? html`<p class="message notice">
              <span>${state.notice}</span>${iconButton("close", "Dismiss", () => update({ notice: undefined }))}
            </p>`
          : nothing
      }
      ${state.result?.progress?.isHunting ? html`<p class="message notice">Replaying the run to find its first NaN…</p>` : nothing}
      ${
        found
          ? html`<p class="message diagnosis">
              <span>${found.place ? html`<strong>${found.place}</strong> ` : nothing}${found.message}</span>
              ${culprit ? html`<button type="button" class="button" @click=${show}>Show me</button>` : nothing}
            </p>`
          : nothing
      }
    </div>
  </div>`;
}
