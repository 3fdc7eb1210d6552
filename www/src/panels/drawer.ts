// The drawer, which appears only when it has something to show: checks, curves, pictures, data and the console.
import { formatNumber } from "gradlens/viewer";
import { html, nothing, type TemplateResult } from "lit-html";
import { css, seriesColor } from "../charts/colors.ts";
import { lineChart } from "../charts/lines.ts";
import { clamp, formatIndex } from "../numbers.ts";
import type { Check } from "../sandbox/protocol.ts";
import { select } from "../selection.ts";
import { state } from "../state.ts";
import { card, icon } from "./controls.ts";
import { dataCard } from "./data.ts";
import { pictureCard } from "./pictures.ts";

/** Gradient size by depth says nothing about a shallow graph. */
const MIN_DEPTH = { training: 4, otherwise: 16 };

export function drawerPanel(): TemplateResult | typeof nothing {
  const { result, curves, log, sources, fault } = state;
  const depth = state.profiles.at(-1)?.levels.length ?? 0;
  const isDeep = depth >= (result?.progress ? MIN_DEPTH.training : MIN_DEPTH.otherwise);
  const dataCards = (isBuiltin: boolean) =>
    [...sources].filter(([, source]) => Boolean(source.isBuiltin) === isBuiltin && (!isBuiltin || source.csv));
  const slots = [
    dataCards(false).map((entry) => dataCard(...entry)),
    (result?.checks ?? []).map(checkCard),
    result?.progress && curves.length ? [lossCard(result.progress.step)] : [],
    result && isDeep ? [healthCard()] : [],
    (result?.pictures ?? []).map(pictureCard),
    result && log.lines.length ? [consoleCard()] : [],
    dataCards(true).map((entry) => dataCard(...entry)),
  ];
  if (slots.flat().length === 0) return nothing;
  return html`<section class="drawer ${fault ? "stale" : ""}" aria-label="Results" tabindex="0">${slots}</section>`;
}

function lossCard(step: number): TemplateResult {
  const { curves } = state;
  const lines = curves.map(({ points }, at) => ({ values: points, color: css(seriesColor(at)) }));
  const aside =
    curves.length === 1
      ? html`<b>${formatNumber(curves[0].latest)}</b>`
      : curves.map(({ name }, at) => html`<span class="key" style="--key: ${lines[at].color}">${name}</span>`);
  const label = curves.map(({ name, latest }) => `${name} is ${formatNumber(latest)} at step ${step}`).join(", ");
  const chart = lineChart({ label, lines, ends: ["step 1", step.toLocaleString("en")] });
  return card(curves.length === 1 ? curves[0].name : "loss", chart, { kind: "chart loss", aside });
}

function healthCard(): TemplateResult {
  const { profiles } = state;
  const { levels } = profiles[profiles.length - 1];
  const lines = profiles.map((profile, at) => ({
    values: profile.levels.map(({ rms }) => rms),
    color: "var(--backward)",
    opacity: at === profiles.length - 1 ? undefined : 0.1 + (0.25 * at) / profiles.length,
  }));
  const [first, last] = [levels[0], levels[levels.length - 1]].map(({ rms }) => formatNumber(rms));
  const chart = lineChart({
    label: `Gradient RMS is ${first} at the first op and ${last} at the last`,
    lines,
    ends: ["first op", "last op"],
    isAlwaysLog: true,
    onPick: (share) => select(levels[Math.round(clamp(share, 0, 1) * (levels.length - 1))].node),
  });
  return card("gradient size by depth", chart, {
    kind: "chart health",
    aside: profiles.length > 1 ? "earlier steps are faint" : "",
  });
}

function checkCard({ name, line, isRight, verdict, rows, shape }: Check): TemplateResult {
  const hasYours = rows.some(({ yours }) => yours !== undefined);
  const row = ({ index, yours, autodiff, numeric }: Check["rows"][number]) =>
    html`<tr>
      <th scope="row">${formatIndex(index, shape) || name}</th>
      ${hasYours ? html`<td class="yours">${formatNumber(yours ?? Number.NaN)}</td>` : nothing}
      <td>${formatNumber(autodiff)}</td><td>${formatNumber(numeric)}</td>
    </tr>`;
  const body = html`<div class="findings">
    <p class="verdict" role="status">${icon(isRight ? "check" : "close")}<span>${verdict}</span></p>
    <div class="scroll" tabindex="0"><table class="numbers">
      <thead><tr>
        <th>cell</th>${hasYours ? html`<th>yours</th>` : nothing}<th>autodiff</th><th>finite differences</th>
      </tr></thead>
      <tbody>${rows.map(row)}</tbody>
    </table></div>
  </div>`;
  return card(`your ${name}`, body, { kind: `check ${isRight ? "right" : "wrong"}`, aside: `line ${line}` });
}

function consoleCard(): TemplateResult {
  const { lines, dropped } = state.log;
  const aside = dropped ? `${dropped.toLocaleString("en")} lines left out` : "";
  return card("console", html`<div class="scroll" tabindex="0"><pre>${lines.join("\n")}</pre></div>`, {
    kind: "console",
    aside,
  });
}
