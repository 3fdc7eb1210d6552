// A decision boundary with its points, or a loss landscape with the paths taken across it.
import { html, type TemplateResult } from "lit-html";
import { clamp, rangeOf } from "../numbers.ts";
import type { Planes, Surface } from "../sandbox/protocol.ts";
import { state } from "../state.ts";
import { bitmap, paint, type Rgb } from "./canvas.ts";
import { css, ink, mix, paper, seriesColor } from "./colors.ts";

const CONTOURS = 10;
/** Contours are cut from heights interpolated to this many pixels a side. */
const LANDSCAPE_SIDE = 256;

function landscape({ rows, columns, values }: Planes): OffscreenCanvas {
  const [low, high] = rangeOf(values);
  const shades = Array.from({ length: CONTOURS + 1 }, (_, band) => mix(paper(), ink(), (0.17 * band) / CONTOURS));
  const between = (pixel: number, cells: number) => {
    const place = clamp(((pixel + 0.5) / LANDSCAPE_SIDE) * cells - 0.5, 0, cells - 1.001);
    return [Math.floor(place), place % 1];
  };
  return bitmap(LANDSCAPE_SIDE, LANDSCAPE_SIDE, (pixel) => {
    const [row, down] = between(Math.floor(pixel / LANDSCAPE_SIDE), rows);
    const [column, across] = between(pixel % LANDSCAPE_SIDE, columns);
    const along = (at: number) => values[at] * (1 - across) + values[at + 1] * across;
    const height = along(row * columns + column) * (1 - down) + along((row + 1) * columns + column) * down;
    return shades[Math.floor(CONTOURS * ((height - low) / (high - low)) ** 0.35)] ?? shades[0];
  });
}

function regions({ planes, rows, columns, values }: Planes): OffscreenCanvas {
  return bitmap(columns, rows, (cell): Rgb => {
    let best = 0;
    for (let at = 1; at < planes; at++)
      if (values[at * rows * columns + cell] > values[best * rows * columns + cell]) best = at;
    const confidence = (values[best * rows * columns + cell] - 1 / planes) / (1 - 1 / planes);
    return mix(paper(), seriesColor(best), 0.42 * confidence || 0);
  });
}

/** A landscape stays the same while paths cross it, and is slow to shade. */
let lastLandscape: { key: string; image: OffscreenCanvas } | undefined;

function background({ field, isLandscape }: Surface): OffscreenCanvas {
  if (!isLandscape) return regions(field);
  const key = `${state.isDark} ${field.values.reduce((sum, value, at) => sum + value * (at + 1), 0)}`;
  if (lastLandscape?.key !== key) lastLandscape = { key, image: landscape(field) };
  return lastLandscape.image;
}

function draw(surface: Surface, context: CanvasRenderingContext2D, width: number, height: number): void {
  const { extent, points, paths, field } = surface;
  const [left, right, bottom, top] = extent;
  const place = (numbers: Float64Array, at: number): [number, number] => [
    (width * (numbers[at] - left)) / (right - left),
    (height * (top - numbers[at + 1])) / (top - bottom),
  ];
  const dot = ([x, y]: [number, number], radius: number, series: number) => {
    context.fillStyle = css(seriesColor(series));
    context.strokeStyle = css(paper());
    context.lineWidth = 1;
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.stroke();
    context.fill();
  };
  if (field.values.length) context.drawImage(background(surface), 0, 0, width, height);
  for (let at = 0; at < points.length; at += 3) dot(place(points, at), 2.2, points[at + 2]);
  for (const [series, { points: trail }] of paths.entries()) {
    context.strokeStyle = css(seriesColor(series));
    context.lineWidth = 1.5;
    context.lineJoin = "round";
    context.beginPath();
    for (let at = 0; at < trail.length; at += 2) context.lineTo(...place(trail, at));
    context.stroke();
    dot(place(trail, trail.length - 2), 4, series);
  }
}

export function surfaceChart(surface: Surface): TemplateResult {
  return html`<canvas class="surface ${surface.isLandscape ? "landscape" : ""}" role="img" aria-label=${surface.title}
    ${paint([surface, state.isDark], (...canvas) => draw(surface, ...canvas))}></canvas>`;
}
