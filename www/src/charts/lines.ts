// A small line chart, on a log scale wherever its values allow one.
import { formatNumber } from "gradlens/viewer";
import { html, nothing, svg, type TemplateResult } from "lit-html";
import { styleMap } from "lit-html/directives/style-map.js";
import { rangeOf } from "../numbers.ts";

export interface Line {
  values: number[];
  color: string;
  /** An earlier state, drawn thin and faint. */
  opacity?: number;
}

export interface Chart {
  label: string;
  lines: Line[];
  /** The words at the two ends of the horizontal axis. */
  ends: [string, string];
  isAlwaysLog?: boolean;
  /** Called with the share of the way across at which the chart was clicked. */
  onPick?: (share: number) => void;
}

function power(exponent: number): string {
  if (Math.abs(exponent) <= 2) return String(10 ** exponent).slice(0, 4);
  return `1e${exponent}`.replace("-", "−");
}

/** The scale's ends and ticks, in the units that `scale` gives. */
function axisOf({ lines, isAlwaysLog }: Chart) {
  const values = lines.flatMap((line) => line.values);
  const [least, most] = rangeOf(values);
  if (isAlwaysLog || (least >= 0 && most > 20 * least)) {
    const [bottom, top] = rangeOf(values.map(Math.log10));
    // At least a decade and a bit, so that there is always a tick.
    const margin = Math.max(0.05, (1.2 - (top - bottom)) / 2);
    const [low, high] = bottom <= top ? [bottom - margin, top + margin] : [-1, 0];
    const [first, stride] = [Math.floor(high), Math.ceil((high - low) / 4)];
    const exponents = Array.from({ length: Math.floor((first - low) / stride) + 1 }, (_, at) => first - at * stride);
    return { low, high, scale: Math.log10, ticks: exponents.map((at) => ({ at, text: power(at) })) };
  }
  const span = most - least || Math.abs(most) || 1;
  const unit = 10 ** Math.floor(Math.log10(span / 3));
  const stride = unit * ([1, 2, 5].find((multiple) => span / (unit * multiple) <= 3) ?? 10);
  const [first, last] = least <= most ? [Math.floor(least / stride), Math.floor(most / stride) + 1] : [0, -1];
  const places = Array.from({ length: Math.min(6, last - first + 1) }, (_, at) => (first + at) * stride);
  const ticks = places.map((at) => ({
    at,
    text: formatNumber(at)
      .replace(/(\.\d*?)0+$/, "$1")
      .replace(/\.$/, ""),
  }));
  return { low: first * stride, high: last * stride, scale: Number, ticks };
}

export function lineChart(chart: Chart): TemplateResult {
  const { low, high, scale, ticks } = axisOf(chart);
  const down = (at: number) => (100 * (high - at)) / (high - low);
  const path = ({ values, color, opacity }: Line) => {
    let pen = "M";
    const moves = values.map((value, at) => {
      const y = down(scale(value));
      const move = Number.isFinite(y)
        ? `${pen}${((100 * at) / (values.length - 1 || 1)).toFixed(2)} ${y.toFixed(2)}h0`
        : "";
      pen = move ? "L" : "M";
      return move;
    });
    return svg`<path d=${moves.join("")} stroke=${color} opacity=${opacity ?? 1} stroke-width=${opacity ? 1 : 1.75} />`;
  };
  const tick = ({ at, text }: (typeof ticks)[number]) =>
    html`<span class="tick" style=${styleMap({ top: `${down(at)}%` })}><span>${text}</span></span>`;
  const pick = ({ clientX, currentTarget }: MouseEvent) => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    chart.onPick?.((clientX - left) / width);
  };
  return html`<figure class="lines" role="img" aria-label=${chart.label}>
    <div class="plot" @click=${chart.onPick ? pick : nothing}>
      ${ticks.map(tick)}
      <svg viewBox="0 0 100 100" preserveAspectRatio="none">${chart.lines.map(path)}</svg>
    </div>
    <div class="ends"><span>${chart.ends[0]}</span><span>${chart.ends[1]}</span></div>
  </figure>`;
}
