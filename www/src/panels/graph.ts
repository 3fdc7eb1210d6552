// The graph panel: the package's `<gradlens-graph>` with its switches.
import "gradlens/viewer";
import { html, nothing, type TemplateResult } from "lit-html";
import { recapture } from "../runner.ts";
import { select } from "../selection.ts";
import { type State, state, update } from "../state.ts";
import { segmented, toggleSwitch } from "./controls.ts";

export const graphElement = document.createElement("gradlens-graph");

graphElement.addEventListener("nodeselect", ({ detail }) => select(detail.id));

let shown: Pick<State, "position" | "selected"> & { snapshot?: unknown } = { position: null, selected: null };

function sync(): void {
  const { position, selected, result, isPlayingTimeline } = state;
  const snapshot = result?.snapshot;
  if (snapshot !== shown.snapshot) graphElement.graph = snapshot ?? null;
  if (position !== shown.position) graphElement.step = position;
  const isNews = selected !== graphElement.selected;
  if (isNews) graphElement.selected = selected;
  // Following the timeline leaves the folds alone, so that the layout does not jump under a lecturer.
  if (isNews && selected !== null && shown.snapshot && position === shown.position && !isPlayingTimeline) {
    graphElement.reveal(selected);
  }
  if (graphElement.getAttribute("view") !== state.view) graphElement.setAttribute("view", state.view);
  graphElement.toggleAttribute("fused", state.showsFusion);
  shown = { position, selected, snapshot };
}

function flip(name: "showsGradientGraph" | "showsFusion"): void {
  update({ [name]: !state[name], position: null });
  recapture();
}

export function graphSwitches(): TemplateResult {
  return html`${toggleSwitch("Gradient’s graph", state.showsGradientGraph, () => flip("showsGradientGraph"))}
    ${toggleSwitch("Fused", state.showsFusion, () => flip("showsFusion"))}`;
}

export function graphPanel(): TemplateResult {
  sync();
  const { result, fault } = state;
  const isEmpty = !result?.snapshot?.nodes.length;
  const hint = result ? "Make a tensor, such as param(3), and its graph appears here." : "Starting…";
  return html`<section class="graph ${fault ? "stale" : ""}" aria-label="Graph" aria-busy=${state.isWorking}>
    <div class="toolbar">
      ${segmented("View", { graph: "Graph", table: "Table" }, state.view, (view) => update({ view }))}
      <span class="spacer"></span>
      ${graphSwitches()}
    </div>
    ${graphElement}
    ${isEmpty && !fault && !result?.error ? html`<p class="empty">${hint}</p>` : nothing}
  </section>`;
}
