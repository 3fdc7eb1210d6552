// The bar at the top: examples and drafts, run and stop, the device, and sharing.
import { html, nothing, type TemplateResult } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { edit, headingOf, isEmbedded } from "../documents.ts";
import { EXAMPLES } from "../examples.ts";
import { restart, run, stop } from "../runner.ts";
import type { Device } from "../sandbox/protocol.ts";
import { type Draft, deleteDraft, listDrafts } from "../saving/drafts.ts";
import { state, update } from "../state.ts";
import { addFiles, copyEmbed, copyLink, downloadModule, downloadSvg, downloadWeights } from "../transfer.ts";
import { icon, iconButton, segmented } from "./controls.ts";
import { graphElement, graphSwitches } from "./graph.ts";

/** Read when the menu opens, since other tabs change them. */
let drafts: Draft[] = [];

export function setPresenting(isPresenting: boolean): void {
  history.replaceState(null, "", `${location.pathname}${isPresenting ? "?present" : ""}${location.hash}`);
  update({ isPresenting, tab: "graph", selected: isPresenting ? null : state.selected });
}

export function tabs(): TemplateResult {
  const options = { code: "Code", graph: "Graph", table: "Table" };
  const choose = (tab: keyof typeof options) => update(tab === "code" ? { tab } : { tab: "graph", view: tab });
  const current = state.tab === "code" ? "code" : state.view;
  return html`<div class="tabs">${segmented("Panel", options, current, choose)}</div>`;
}

export function header(): TemplateResult {
  if (state.isPresenting) return presentingHeader();
  const isRunning = state.isBusy || state.trainUntil !== undefined;
  const chooseDevice = ({ target }: Event) => {
    update({ device: (target as HTMLSelectElement).value as Device, notice: undefined });
    run();
  };
  return html`<header class="bar">
    <h1 class="brand"><img src="icon.svg" alt=""><span>gradlens</span></h1>
    <button type="button" class="button examples" popovertarget="examples" aria-label="Examples: ${state.title}">
      <span>${state.title || "Examples"}</span>${icon("down")}
    </button>
    ${examplesMenu()}
    <button type="button" class="button run" @click=${isRunning ? stop : restart}>
      ${icon(isRunning ? "stop" : "play")}<span class="label">${isRunning ? "Stop" : "Run"}</span>
    </button>
    <span class="select">
      <select class="button" aria-label="Device" .value=${live(state.device)} @change=${chooseDevice}>
        <option value="cpu">CPU</option>
        <option value="webgpu">WebGPU</option>
      </select>${icon("down")}
    </span>
    <span class="spacer"></span>
    <button type="button" class="button quiet wide-only" @click=${() => setPresenting(true)}>
      ${icon("present")}Present
    </button>
    <button type="button" class="button primary wide-only" @click=${copyLink}>${icon("share")}Share</button>
    <button type="button" class="button quiet square" popovertarget="more" aria-label="More">${icon("more")}</button>
    ${moreMenu()}
  </header>`;
}

function presentingHeader(): TemplateResult {
  const showsCode = state.tab === "code";
  return html`<header class="bar">
    <h1 class="question">${headingOf(state.code) ?? "gradlens"}</h1>
    <span class="spacer"></span>
    <button type="button" class="toggle" aria-pressed=${showsCode}
      @click=${() => update({ tab: showsCode ? "graph" : "code" })}>Code</button>
    <button type="button" class="toggle" @click=${() => downloadSvg(graphElement)}>SVG</button>
    ${
      isEmbedded
        ? html`<a class="toggle" href=${location.pathname + location.hash} target="_blank">Open</a>`
        : iconButton("close", "Stop presenting", () => setPresenting(false))
    }
  </header>`;
}

function closeOnChoice({ target, currentTarget }: Event): void {
  if ((target as Element).closest(".item:not(label)")) (currentTarget as HTMLElement).hidePopover();
}

function examplesMenu(): TemplateResult {
  const refresh = () => {
    drafts = listDrafts();
    update();
  };
  const item = (id: string, title: string, subtitle?: string) =>
    html`<a class="item" href="#${id}" aria-current=${location.hash === `#${id}` || title === state.title}>
      <b>${title}</b><small>${subtitle}</small>
    </a>`;
  const draftItem = ({ id, code, savedAt }: Draft) => {
    const title = headingOf(code) ?? (code.trim().slice(0, 60) || "Empty");
    const remove = () => {
      if (confirm(`Delete the draft “${title}”?`)) deleteDraft(id);
      refresh();
    };
    const time = new Date(savedAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    return html`<div class="draft">
      ${item(`draft-${id}`, title, time)}${iconButton("close", "Delete draft", remove)}
    </div>`;
  };
  return html`<nav id="examples" class="menu" popover aria-label="Examples"
    @beforetoggle=${refresh} @click=${closeOnChoice}>
    <h2>Examples</h2>
    <div class="items">${EXAMPLES.map(({ id, title, code }) => item(id, title, headingOf(code)))}</div>
    ${drafts.length ? html`<h2>Your drafts</h2><div class="items">${drafts.map(draftItem)}</div>` : nothing}
  </nav>`;
}

const HELPERS = {
  "param(values)": "a tensor that wants a gradient",
  "train(step, { steps })": "calls step again and again",
  "show(tensor, title)": "draws it",
  "surface(fn, { x, y })": "a decision boundary",
  "check(x, myGradient)": "finds the slip",
  "data.mnist": "or a file that you drop",
};

function moreMenu(): TemplateResult {
  const item = (label: string, action: () => unknown, { isOff = false, kind = "" } = {}) =>
    html`<button type="button" class="item ${kind}" ?disabled=${isOff} @click=${action}>${label}</button>`;
  const pick = ({ target }: Event) => {
    const input = target as HTMLInputElement;
    addFiles([...(input.files ?? [])]);
    input.value = "";
  };
  const setSeed = ({ target }: Event) => {
    const input = target as HTMLInputElement;
    if (input.reportValidity()) edit({ seed: input.valueAsNumber });
  };
  const picker = () => document.querySelector<HTMLInputElement>("#files")?.click();
  return html`<div id="more" class="menu" popover @click=${closeOnChoice}>
    ${item("Share", copyLink, { kind: "narrow-only" })}
    ${item("Present", () => setPresenting(true), { kind: "narrow-only" })}
    <div class="narrow-only switches">${graphSwitches()}</div>
    ${item("Add data…", picker)}
    <input id="files" type="file" multiple hidden @change=${pick}>
    <hr>
    ${item("Copy embed code", copyEmbed)}
    ${item("Export graph as SVG", () => downloadSvg(graphElement), { isOff: !state.result?.snapshot })}
    ${item("Download as module", downloadModule, { isOff: !state.result || state.fault !== undefined })}
    ${item("Download weights", downloadWeights, { isOff: !state.result?.hasWeights })}
    <hr>
    ${item(state.isDark ? "Light theme" : "Dark theme", () => update({ isDark: !state.isDark }))}
    <label class="item">Seed
      <input type="number" required min="0" max="4294967295" .value=${String(state.seed)} @change=${setSeed}>
    </label>
    <a class="item" href="data/credits.txt" target="_blank">Credits for the data sets</a>
    <hr>
    <h2>In scope, with all of gradlens</h2>
    <dl>${Object.entries(HELPERS).map(([call, meaning]) => html`<dt>${call}</dt><dd>${meaning}</dd>`)}</dl>
  </div>`;
}
