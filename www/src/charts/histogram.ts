// Bars: the histogram of a tensor, and a short vector cell by cell.
import { formatNumber } from "gradlens/viewer";
import { html, nothing, svg, type TemplateResult } from "lit-html";
import { styleMap } from "lit-html/directives/style-map.js";
import { rangeOf } from "../numbers.ts";
import type { Histogram } from "../sandbox/protocol.ts";

export function histogram({ low, high, counts }: Histogram): TemplateResult | typeof nothing {
  if (!(low < high)) return nothing;
  const tallest = Math.max(...counts);
  const bar = (count: number, at: number) => {
    // On a square-root scale, the spike at zero that follows a relu does not flatten the rest.
    const height = count > 0 ? Math.max(0.04, Math.sqrt(count / tallest)) : 0;
    return svg`<rect x=${at + 0.08} y=${1 - height} width="0.84" height=${height} />`;
  };
  return html`<figure class="histogram">
    <svg viewBox="0 0 ${counts.length} 1" preserveAspectRatio="none" role="img" aria-label="Histogram">
      ${Array.from(counts, bar)}
    </svg>
    <figcaption><span>${formatNumber(low)}</span><span>${formatNumber(high)}</span></figcaption>
  </figure>`;
}

export function bars(values: Float64Array): TemplateResult {
  const [low, high] = rangeOf([0, ...values]);
  const share = (value: number) => `${(100 * value) / (high - low || 1)}%`;
  const bar = (value: number, at: number) => {
    const size = Number.isFinite(value) ? value : 0;
    const place = { bottom: share(Math.min(size, 0) - low), height: share(Math.abs(size)) };
    return html`<li aria-label="${at}: ${formatNumber(value)}" class=${value === high ? "highest" : ""}>
      <div><i class=${value < 0 ? "negative" : ""} style=${styleMap(place)}></i></div>${at}
    </li>`;
  };
  return html`<ol class="bars">${Array.from(values, bar)}</ol>`;
}
