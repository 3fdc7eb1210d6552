// A card for each data set, which shows what was read.
import { formatShape } from "gradlens/viewer";
import { html, nothing, type TemplateResult } from "lit-html";
import type { Column, Table } from "../data/csv.ts";
import { runAfresh } from "../runner.ts";
import { type LoadedSource, state } from "../state.ts";
import { chooseTarget } from "../transfer.ts";
import { card } from "./controls.ts";

const MAX_ITEMS = 40;

function some(items: string[], max = MAX_ITEMS): string {
  return items.slice(0, max).join(", ") + (items.length > max ? ` and ${items.length - max} more` : "");
}

function leftOutOf({ leftOut }: Table): string {
  const reasons = [...new Set(leftOut.map(({ reason }) => reason))].slice(0, MAX_ITEMS);
  const groups = reasons.map((reason) => {
    const lines = leftOut.filter((row) => row.reason === reason).map(({ line }) => String(line));
    return `${lines.length > 1 ? "lines" : "line"} ${some(lines, 12)} (${reason})`;
  });
  return groups.join("; ");
}

export function dataCard(name: string, { tensors, csv, note, isBuiltin }: LoadedSource): TemplateResult {
  const row = (term: string, meaning: unknown) => html`<dt>${term}</dt><dd>${meaning}</dd>`;
  const shapeOf = (key: string) => formatShape(tensors.find((tensor) => tensor.name === key)?.shape ?? []);
  const describeTable = ({ table, target, features }: NonNullable<typeof csv>) => {
    const option = (column: Column) => html`<option .selected=${column.name === target}>${column.name}</option>`;
    const choose = ({ target }: Event) =>
      chooseTarget(name, table, table.columns[(target as HTMLSelectElement).selectedIndex].name);
    const targets = html`<select aria-label="Column for y" @change=${choose}>${table.columns.map(option)}</select>`;
    const texts = table.columns.filter(({ classes }) => classes).slice(0, MAX_ITEMS);
    return html`${row("x", `${shapeOf("x")} ${some(features)}`)}
      ${row("y", html`${shapeOf("y")} ${targets}`)}
      ${texts.map(({ name, classes = [] }) => row(name, `${classes.length} classes: ${some(classes, 12)}`))}
      ${table.leftOut.length ? row(`${table.leftOut.length} left out`, leftOutOf(table)) : nothing}
      ${table.sparseColumns.length ? row("mostly empty", `${some(table.sparseColumns)} (left out)`) : nothing}`;
  };
  const describeTensors = () => tensors.map(({ name, shape }) => row(name || "shape", formatShape(shape)));
  const body = html`<div class="scroll" tabindex="0">
    <dl>${csv ? describeTable(csv) : describeTensors()}</dl>
    ${note ? html`<p class="remark">${note}</p>` : nothing}
  </div>`;
  const forget = () => {
    state.sources.delete(name);
    runAfresh({});
  };
  const remove = isBuiltin ? nothing : html` <button type="button" class="link" @click=${forget}>Remove</button>`;
  const aside = html`${csv && `${csv.table.rowCount.toLocaleString("en")} rows`}${remove}`;
  return card(html`<code>data.${name}</code>`, body, { kind: csv ? "data table" : "data", aside });
}
