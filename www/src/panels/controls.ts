// Icons, and the kinds of button that the panels share.
import { html, type TemplateResult } from "lit-html";

const OUTLINES = {
  first: "M5 4.5v11M15 4.5 8.5 10l6.5 5.5",
  back: "M13 4.5 6.5 10l6.5 5.5",
  next: "m7 4.5 6.5 5.5L7 15.5",
  last: "M15 4.5v11M5 4.5l6.5 5.5L5 15.5",
  down: "m6 8.25 4 4 4-4",
  close: "m5.5 5.5 9 9m0-9-9 9",
  reset: "M4.5 10a5.5 5.5 0 1 0 1.7-4L4.3 7.8M4.3 4v3.8h3.8",
  present: "M3.5 7.5v-4h4m5 0h4v4m0 5v4h-4m-5 0h-4v-4",
  share: "M10 12.5v-9m-3.2 3L10 3.3l3.2 3.2M4 11v5.5h12V11",
  check: "m4.5 10.5 3.7 3.7 7.3-8",
};
const SOLIDS = {
  play: "M6.5 4.5v11l9-5.5z",
  pause: "M6 5h2v10H6zm6 0h2v10h-2z",
  stop: "M6 6h8v8H6z",
  more: "M4 9.5h1v1H4zm5.5 0h1v1h-1zm5.5 0h1v1h-1z",
};
const PATHS = { ...OUTLINES, ...SOLIDS };

export type Icon = keyof typeof PATHS;

export function icon(name: Icon): TemplateResult {
  const fill = name in SOLIDS ? "currentColor" : "none";
  return html`<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d=${PATHS[name]} fill=${fill} /></svg>`;
}

/** A button that is out of use stays focusable, so that the keyboard does not lose its place. */
export function iconButton(name: Icon, label: string, action: () => void, isOff = false): TemplateResult {
  return html`<button type="button" class="button quiet square" aria-label=${label} title=${label}
    aria-disabled=${isOff} @click=${() => isOff || action()}>${icon(name)}</button>`;
}

export function toggle(label: string, isOn: boolean, action: () => void): TemplateResult {
  return html`<button type="button" class="toggle" aria-pressed=${isOn} @click=${action}>${label}</button>`;
}

export function toggleSwitch(label: string, isOn: boolean, action: () => void): TemplateResult {
  return html`<button type="button" class="switch" role="switch" aria-checked=${isOn}
    @click=${action}>${label}</button>`;
}

export function segmented<T extends string>(
  label: string,
  options: Record<T, string>,
  current: T,
  choose: (value: T) => void,
) {
  const entries = Object.entries(options) as [T, string][];
  return html`<div class="segmented" role="group" aria-label=${label}>
    ${entries.map(([value, text]) => toggle(text, value === current, () => choose(value)))}
  </div>`;
}

export function card(title: unknown, body: unknown, { kind = "", aside }: { kind?: string; aside?: unknown } = {}) {
  return html`<section class="card ${kind}">
    <header><h2>${title}</h2><span class="aside">${aside}</span></header>
    ${body}
  </section>`;
}
