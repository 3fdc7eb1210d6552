// The inspector: the selected node's value and gradient, and the chain rule that led to the gradient.
import type { Contribution, GraphNode, GraphSnapshot, Summary } from "gradlens/viewer";
import { chainRule, formatNumber, formatShape, formatSummary, gradientAt, nameOf, valueAt } from "gradlens/viewer";
import { html, nothing, type TemplateResult } from "lit-html";
import { heatMap } from "../charts/heat-map.ts";
import { histogram } from "../charts/histogram.ts";
import { formatIndex, sizeOf } from "../numbers.ts";
import type { Feed, Planes, Spread } from "../sandbox/protocol.ts";
import { select, selectedNode } from "../selection.ts";
import { state, update } from "../state.ts";
import { iconButton, toggleSwitch } from "./controls.ts";
import { sliders } from "./sliders.ts";

const MAX_RULES = 6;
const MAX_TERMS = 6;
const BROADCASTING = /^(add|sub|mul|div|pow|where|maximum|minimum|atan2|remainder|addN)$/;

type Known = Summary | "pending" | "none";

export function inspectorPanel(): TemplateResult | typeof nothing {
  const node = selectedNode();
  const snapshot = state.result?.snapshot;
  if (!node || !snapshot) return nothing;
  const { position, fault } = state;
  const detail = state.detail?.id === node.id ? state.detail : undefined;
  const [value, gradient] = [valueAt(node, position), gradientAt(node, position)];
  const arrived = node.contributions.filter(({ step }) => step <= (position ?? Infinity));
  const target = node.contributions[0] ? chainRule(snapshot, node.id, node.contributions[0]).target : undefined;
  const facts = [
    node.op,
    node.shape.length ? formatShape(node.shape) : "scalar",
    node.source && `line ${node.source.line}`,
  ];
  const written = node.update;
  const flipScale = () => update({ hasOwnScale: !state.hasOwnScale });
  return html`<aside class="inspector ${fault ? "stale" : ""}" aria-label="Inspector">
    <header>
      <h2>${nameOf(snapshot, node.id)}</h2>
      ${iconButton("close", "Close the inspector", () => select(null))}
      <p>${facts.filter(Boolean).join(" · ")}</p>
    </header>
    <div class="body" tabindex="0">
      <div class="quantities">
        ${quantity("value", "value", node, value, detail?.value)}
        ${quantity("gradient", target ?? "gradient", node, gradient, detail?.gradient)}
      </div>
      ${sizeOf(node.shape) > 1 ? toggleSwitch("Scale each by itself", state.hasOwnScale, flipScale) : nothing}
      ${node.kind !== "op" && node.name && !state.isPresenting ? sliders(node.name) : nothing}
      ${node.shape.length && arrived.length ? cellSection(snapshot, node, detail?.feeds) : nothing}
      ${arrived.length ? rules(snapshot, node, arrived) : nothing}
      ${
        written && written.step <= (position ?? Infinity)
          ? html`<section><h3>Update</h3><p class="formula">changed by ${formatSummary(written.change)}</p></section>`
          : nothing
      }
    </div>
  </aside>`;
}

function quantity(kind: "value" | "gradient", label: string, node: GraphNode, known: Known, spread?: Spread) {
  const absence = kind === "value" ? "no value" : node.requiresGrad ? "no gradient reaches it" : "no gradient";
  const body =
    typeof known === "string"
      ? html`<p class="absent ${known}">${known === "pending" ? "not computed yet" : absence}</p>`
      : node.shape.length
        ? tensorView(label, node, known, spread)
        : html`<p class="scalar">${formatSummary(known)}</p>
            ${known.zeros ? html`<p class="statistics">exactly zero</p>` : nothing}`;
  return html`<section class="quantity ${kind}"><h3>${label}</h3>${body}</section>`;
}

/** Until the worker's details arrive, or if it has been stopped, the snapshot's few values stand in. */
function cornerOf({ shape }: GraphNode, { corner, values }: Summary): Planes {
  const [rows, columns] = [1, 1, ...corner].slice(-2);
  const count = Math.min(values.length, rows * columns);
  return { shape, planes: count ? 1 : 0, rows, columns, values: Float64Array.from(values.slice(0, count), Number) };
}

function tensorView(label: string, node: GraphNode, summary: Summary, spread?: Spread): TemplateResult {
  const { rms, zeros, nans, infinities, count } = summary;
  const share = (part: number, what: string) => part > 0 && `${part === count ? "all" : formatNumber(part)} ${what}`;
  const zeroShare =
    zeros > 0 && zeros < count ? `${Math.round((100 * zeros) / count)}% zero` : share(zeros, "exactly zero");
  const statistics = [
    zeros < count && `rms ${formatNumber(rms)}`,
    zeroShare,
    share(nans, "NaN"),
    share(infinities, "infinite"),
  ];
  const { hasOwnScale } = state;
  const planes = spread?.planes ?? cornerOf(node, summary);
  return html`${heatMap({ planes, label, hasOwnScale, onChoose: (cell) => select(node.id, cell) })}
    <p class="statistics">${statistics.filter(Boolean).join(" · ")}</p>
    ${spread && count >= 32 ? histogram(spread.histogram) : nothing}`;
}

function equation(target: string, sides: (string | undefined)[]): TemplateResult {
  const distinct = sides.filter((side, at) => side && sides.lastIndexOf(side) === at);
  const row = (side: string | undefined, at: number) =>
    html`<span>${(at === 0 && target) || nothing}</span><span>${at > 0 || target ? "=" : nothing}</span>
      <span>${side}</span>`;
  return html`<div class="formula equation">
    ${distinct.map(row)}
  </div>`;
}

function link(snapshot: GraphSnapshot, id: number): TemplateResult {
  return html`<button type="button" class="link" @click=${() => select(id)}>${nameOf(snapshot, id)}</button>`;
}

/** The sum that a rule leaves unsaid: a value that was broadcast collects the gradient of every copy. */
function broadcastNote({ shape }: GraphNode, user: GraphNode): string {
  const dims = [...user.shape.keys()].filter((dim) => user.shape[dim] > (shape.at(dim - user.shape.length) ?? 1));
  if (!BROADCASTING.test(user.op) || dims.length === 0) return "";
  return `summed over ${dims.length > 1 ? "dims" : "dim"} ${dims.join(", ")}, where it was broadcast`;
}

function rules(snapshot: GraphSnapshot, node: GraphNode, arrived: Contribution[]): TemplateResult {
  const isShared = node.contributions.length > 1;
  const isScalar = sizeOf(node.shape) === 1;
  const shown = arrived.slice(-MAX_RULES);
  const rule = (contribution: Contribution) => {
    const { target, symbols, numbers, result } = chainRule(snapshot, node.id, contribution);
    const { from } = contribution;
    const remarks = [broadcastNote(node, snapshot.nodes[from ?? node.id]), !isScalar && symbols && result];
    const remark = remarks.filter(Boolean).join(" · ");
    return html`<div class="rule">
      <p class="via">${from === undefined ? "The backward pass starts here" : html`through ${link(snapshot, from)}`}</p>
      ${equation(isShared ? "" : target, [symbols, numbers, isScalar || !symbols ? result : ""])}
      ${remark ? html`<p class="via">${remark}</p>` : nothing}
    </div>`;
  };
  const last = arrived[arrived.length - 1];
  const terms = arrived.map(({ value }) => formatSummary(value)).join(" + ");
  const isSpelledOut = isScalar && arrived.length <= MAX_RULES;
  const total = equation(chainRule(snapshot, node.id, last).target, [
    isSpelledOut ? terms : "",
    formatSummary(last.total),
  ]);
  const [earlier, waiting] = [arrived.length - shown.length, node.contributions.length - arrived.length];
  const tally = waiting ? `so far, with ${waiting} more to come` : `the ${arrived.length} uses add up`;
  return html`<section class="rules">
    <h3>Chain rule</h3>
    ${earlier ? html`<p class="via">${earlier} earlier uses, then</p>` : nothing}
    ${shown.map(rule)}
    ${isShared ? html`<div class="rule total"><p class="via">${tally}</p>${total}</div>` : nothing}
  </section>`;
}

/** The cells downstream that fed the chosen cell of the gradient. */
function cellSection(snapshot: GraphSnapshot, node: GraphNode, feeds?: Feed[]): TemplateResult {
  const { cell } = state;
  if (cell === undefined || !feeds)
    return html`<p class="hint">Pick a cell to see the cells that fed its gradient.</p>`;
  const feed = ({ from, count, cells, upstream }: Feed) => {
    const source = snapshot.nodes[from];
    if (!source) return nothing;
    const name = nameOf(snapshot, from);
    const sum = cells.reduce((total, { upstream, local }) => total + upstream * local, 0);
    const term = ({ index, upstream, local }: Feed["cells"][number]) =>
      html`<tr><th scope="row">${formatIndex(index, source.shape) || name}</th><td>${formatNumber(upstream)}</td>
        <td>${formatNumber(local)}</td><td>${formatNumber(upstream * local)}</td></tr>`;
    const summed = count > cells.length ? `the ${cells.length} largest` : `all ${count}`;
    const marked = cells.map(({ index }) => index);
    return html`<div class="rule feed">
      <p class="via">${count === 1 ? "1 cell" : `${count} cells`} of the gradient of ${link(snapshot, from)}</p>
      ${upstream && source.shape.length ? heatMap({ planes: upstream, label: `Gradient of ${name}`, marked }) : nothing}
      <table class="numbers">
        <thead><tr><th>cell</th><th>gradient</th><th>× slope</th><th>= part</th></tr></thead>
        <tbody>${cells.slice(0, MAX_TERMS).map(term)}</tbody>
        <tfoot><tr>
          <th scope="row" colspan="3">${count > MAX_TERMS ? `${summed} add up to` : "sum"}</th>
          <td>${formatNumber(sum)}</td>
        </tr></tfoot>
      </table>
    </div>`;
  };
  return html`<section class="cell"><h3>Cell ${formatIndex(cell, node.shape)}</h3>${feeds.map(feed)}</section>`;
}
