// Sliders for the code's inputs: lines of the form `const x = param(2.0)`.
import { html, nothing, type TemplateResult } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { edit } from "../documents.ts";
import { state } from "../state.ts";

const INPUT = /^((?:const|let) (\w+) = (?:param\(|tensor\()?)(-?\d+\.\d+|(?<=\()-?\d+)(?=\)?;?(?: *\/\/.*)?$)/gm;
const MAX_SLIDERS = 6;

/** A slider keeps the range that it started with, unless its number is typed out of it. */
const reaches = new Map<string, number>();

function slider([, , name, text]: RegExpExecArray): TemplateResult {
  const key = `${state.edition} ${name}`;
  const size = Math.abs(Number(text));
  if (size > (reaches.get(key) ?? -1)) reaches.set(key, Math.max(1, Math.ceil(2 * size)));
  const reach = reaches.get(key) as number;
  const decimals = Math.min(text.split(".")[1]?.length ?? 1, 12);
  const change = ({ target }: Event) => {
    const value = (target as HTMLInputElement).valueAsNumber.toFixed(decimals);
    edit({ code: state.code.replace(INPUT, (line, head, found) => (found === name ? head + value : line)) });
  };
  return html`<label class="slider">
    <span class="name">${name}</span>
    <input type="range" min=${-reach} max=${reach} step=${(10 ** -decimals).toFixed(decimals)}
      .value=${live(String(Number(text)))} @input=${change}>
    <span class="number">${text.replace("-", "−")}</span>
  </label>`;
}

/** A slider for each input, or just for the one called `only`. */
export function sliders(only?: string): TemplateResult | typeof nothing {
  const inputs = [...state.code.matchAll(INPUT)].filter(([, , name]) => only === undefined || name === only);
  return inputs.length ? html`<div class="sliders">${inputs.slice(0, MAX_SLIDERS).map(slider)}</div>` : nothing;
}
