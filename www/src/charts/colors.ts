// The colours of pictures and curves.
import { rangeOf } from "../numbers.ts";
import { state } from "../state.ts";
import type { Rgb } from "./canvas.ts";

/** For classes and curves. Neighbours differ for colour-blind readers too. */
const SERIES: Rgb[] = [
  [47, 125, 225],
  [235, 125, 25],
  [20, 160, 120],
  [190, 90, 200],
  [215, 70, 95],
  [140, 150, 30],
  [30, 170, 200],
  [150, 110, 80],
];

export const seriesColor = (index: number): Rgb => SERIES[Math.abs(Math.trunc(index) || 0) % SERIES.length];
export const paper = (): Rgb => (state.isDark ? [30, 34, 42] : [245, 246, 249]);
export const ink = (): Rgb => (state.isDark ? [232, 235, 241] : [24, 29, 39]);
export const css = (color: Rgb): string => `rgb(${color.join(" ")})`;

export function mix(from: Rgb, to: Rgb, share: number): Rgb {
  const at = (channel: number) => from[channel] + (to[channel] - from[channel]) * share;
  return [at(0), at(1), at(2)];
}

/** A linear scale out to the largest of `values`: blue to orange if any is negative, and otherwise grey. */
export function ownScale(values: Float64Array): (value: number) => Rgb {
  const [low, high] = rangeOf(values);
  const reach = Math.max(-low, high) || 1;
  const [background, positive] = [paper(), low < 0 ? seriesColor(1) : ink()];
  return (value) => mix(background, value < 0 ? seriesColor(0) : positive, Math.min(1, Math.abs(value / reach)));
}
