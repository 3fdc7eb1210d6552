// Numbers, shapes and summaries as text.

import type { Summary } from "./snapshot.ts";

/** Three significant digits, so that a tiny gradient never prints as zero. Whole numbers print whole. */
export function formatNumber(value: number): string {
  const size = Math.abs(value);
  let digits: string;
  if (!Number.isFinite(value)) digits = Number.isNaN(value) ? "NaN" : "∞";
  else if (size >= 1e5 || (size < 1e-3 && size > 0)) digits = size.toExponential(2).replace(/\.00|\+/g, "");
  else if (size >= 999.5 || Number.isInteger(size)) digits = size.toFixed(0);
  else digits = size.toPrecision(3);
  return (value < 0 ? `-${digits}` : digits).replaceAll("-", "−");
}

/** For example `[32, 2]`. */
export function formatShape(shape: readonly number[]): string {
  return `[${shape.join(", ")}]`;
}

/** The value of a single element, and otherwise the most telling statistic. */
export function formatSummary(summary: Summary): string {
  if (summary.count === 0) return "empty";
  if (summary.count === 1) return formatNumber(Number(summary.values[0]));
  if (summary.nans > 0) return summary.nans === summary.count ? "all NaN" : `${summary.nans} NaN`;
  if (summary.infinities > 0) return `${summary.infinities} infinite`;
  return summary.min === summary.max ? `all ${formatNumber(summary.min)}` : `rms ${formatNumber(summary.rms)}`;
}

/** A number as someone would write it in a formula: `0.5`, not `0.500`. */
export function formatOperand(value: number): string {
  return formatNumber(value).replace(/(\.\d*?[1-9])0+(?!\d)/, "$1");
}
