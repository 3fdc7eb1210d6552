// The cards for what the code draws with `show`, `surface` and `sketchpad`.
import { formatNumber } from "gradlens/viewer";
import { html, type TemplateResult } from "lit-html";
import { paint, type Rgb, stretched } from "../charts/canvas.ts";
import { heatMap } from "../charts/heat-map.ts";
import { bars } from "../charts/histogram.ts";
import { surfaceChart } from "../charts/surface.ts";
import { clamp, rangeOf } from "../numbers.ts";
import type { Picture, Planes } from "../sandbox/protocol.ts";
import { card } from "./controls.ts";
import { sketchpadCard } from "./sketchpad.ts";

const MAX_BARS = 16;

export function pictureCard(picture: Picture): TemplateResult {
  if (picture.kind === "surface") return card(picture.title, surfaceChart(picture), { kind: "picture" });
  const { title, planes } = picture;
  if (picture.kind === "sketchpad") return sketchpadCard(title, planes);
  const { values, rows, columns } = planes;
  const [low, high] = rangeOf(values);
  if (values.length === 1)
    return card(title, html`<p class="metric">${formatNumber(values[0])}</p>`, { kind: "picture" });
  if (values.length === columns && columns <= MAX_BARS) return card(title, bars(values), { kind: "picture" });
  if (planes.planes === 3 && Math.min(rows, columns) > 16 && low >= 0 && high <= 1) {
    return card(title, photograph(title, planes), { kind: "picture" });
  }
  // A picture is there to show its pattern, so unlike a gradient it has a linear scale of its own.
  const reach = Math.max(-low, high);
  const aside = low < 0 ? `±${formatNumber(reach)}` : `0 to ${formatNumber(reach)}`;
  return card(title, heatMap({ planes, label: title, hasOwnScale: true, aspect: 1 }), { kind: "picture", aside });
}

function photograph(title: string, planes: Planes): TemplateResult {
  const { rows, columns, values } = planes;
  const channel = (plane: number, at: number) => 255 * clamp(values[plane * rows * columns + at], 0, 1);
  const colorAt = (at: number): Rgb => [channel(0, at), channel(1, at), channel(2, at)];
  return html`<canvas class="surface" role="img" aria-label=${title} style="aspect-ratio: ${columns / rows}"
    ${paint([planes], stretched(columns, rows, colorAt))}></canvas>`;
}
