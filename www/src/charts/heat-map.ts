// A tensor as coloured cells, with its planes side by side. A cell can be picked by pointer or by keyboard.
import { formatNumber, signedColor } from "gradlens/viewer";
import { html, nothing, type TemplateResult } from "lit-html";
import { styleMap } from "lit-html/directives/style-map.js";
import { clamp, formatIndex, sizeOf } from "../numbers.ts";
import type { Planes } from "../sandbox/protocol.ts";
import { state } from "../state.ts";
import { bitmap, paint } from "./canvas.ts";
import { css, ink, ownScale, paper } from "./colors.ts";

export interface HeatMap {
  planes: Planes;
  label: string;
  /** By default the scale is the graph's, which is the same for every tensor. */
  hasOwnScale?: boolean;
  /** Flat indices into the whole tensor. */
  marked?: number[];
  /** Lets the user pick a cell, which is then `state.cell`. */
  onChoose?: (cell: number) => void;
  /** The width over the height that the planes are arranged to fill. */
  aspect?: number;
}

/** Where each value goes, in units of one cell. */
class Tiling {
  readonly across: number;
  readonly width: number;
  readonly height: number;
  private readonly gap: number;

  constructor(
    readonly data: Planes,
    aspect: number,
  ) {
    const { planes, rows, columns } = data;
    const ideal = Math.sqrt((planes * rows * aspect) / columns);
    const choices = Array.from({ length: planes }, (_, at) => at + 1);
    const misfit = (across: number) => Math.abs(Math.log(across / ideal)) + (planes % across ? 0.4 : 0);
    this.across = choices.sort((a, b) => misfit(a) - misfit(b))[0];
    this.gap = Math.max(0.8, 0.08 * Math.max(rows, columns));
    this.width = this.across * (columns + this.gap) - this.gap;
    this.height = Math.ceil(planes / this.across) * (rows + this.gap) - this.gap;
  }

  placeOf(at: number): [number, number] {
    const { rows, columns } = this.data;
    const plane = Math.floor(at / (rows * columns));
    return [
      (plane % this.across) * (columns + this.gap) + (at % columns),
      Math.floor(plane / this.across) * (rows + this.gap) + (Math.floor(at / columns) % rows),
    ];
  }

  valueAt(x: number, y: number): number {
    const { rows, columns, values } = this.data;
    const [tileX, tileY] = [Math.floor(x / (columns + this.gap)), Math.floor(y / (rows + this.gap))];
    const column = clamp(Math.floor(x - tileX * (columns + this.gap)), 0, columns - 1);
    const row = clamp(Math.floor(y - tileY * (rows + this.gap)), 0, rows - 1);
    return clamp(((tileY * this.across + tileX) * rows + row) * columns + column, 0, values.length - 1);
  }

  /** From an index into the shown values to one into the tensor, of which they may be a corner. */
  toCell(at: number): number {
    const { rows, columns, shape } = this.data;
    const [height, width] = [1, 1, ...shape].slice(-2);
    return (Math.floor(at / (rows * columns)) * height + (Math.floor(at / columns) % rows)) * width + (at % columns);
  }

  fromCell(cell: number): number | undefined {
    const { planes, rows, columns, shape } = this.data;
    const [height, width] = [1, 1, ...shape].slice(-2);
    const [plane, row, column] = [Math.floor(cell / (height * width)), Math.floor(cell / width) % height, cell % width];
    return plane < planes && row < rows && column < columns ? (plane * rows + row) * columns + column : undefined;
  }
}

const chosenCell = ({ onChoose }: HeatMap): number | undefined => (onChoose ? state.cell : undefined);

export function heatMap(map: HeatMap): TemplateResult | typeof nothing {
  const { planes, label, marked, onChoose } = map;
  if (planes.values.length === 0) return nothing;
  const tiling = new Tiling(planes, map.aspect ?? 2);
  const placeOf = (cell?: number) => (cell === undefined ? undefined : tiling.fromCell(cell));
  const chosen = chosenCell(map);
  const at = placeOf(chosen);
  const click = ({ offsetX, offsetY, target }: MouseEvent) => {
    const { clientWidth, clientHeight } = target as Element;
    const place = tiling.valueAt((offsetX / clientWidth) * tiling.width, (offsetY / clientHeight) * tiling.height);
    onChoose?.(tiling.toCell(place));
  };
  const press = (event: KeyboardEvent) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -planes.columns, ArrowDown: planes.columns, Enter: 0 }[
      event.key
    ];
    if (move === undefined) return;
    event.preventDefault();
    // An earlier key may have moved it since the last frame.
    const from = placeOf(chosenCell(map));
    onChoose?.(tiling.toCell(from === undefined ? 0 : clamp(from + move, 0, planes.values.length - 1)));
  };
  const total = sizeOf(planes.shape);
  const readout =
    at === undefined ? "" : `${formatIndex(chosen as number, planes.shape)} = ${formatNumber(planes.values[at])}`;
  const cut =
    total > planes.values.length
      ? `${planes.values.length.toLocaleString("en")} of ${total.toLocaleString("en")} cells`
      : "";
  const hasFewCells = tiling.width <= 6 && tiling.height <= 8;
  const isAnnounced = onChoose && state.trainUntil === undefined;
  return html`<figure class="heat-map ${hasFewCells ? "few" : ""}"
    style=${styleMap({ "--across": tiling.width, "--down": tiling.height })}>
    <canvas role=${onChoose ? "application" : "img"} tabindex=${onChoose ? 0 : nothing}
      aria-label="${label}: heat map${onChoose ? ". Arrow keys pick a cell." : ""}" @click=${click} @keydown=${press}
      ${paint([planes, chosen, marked?.join(), map.hasOwnScale, state.isDark], (...canvas) => draw(map, tiling, ...canvas))}></canvas>
    <figcaption aria-live=${isAnnounced ? "polite" : "off"}>${readout || cut}</figcaption>
  </figure>`;
}

function draw(map: HeatMap, tiling: Tiling, context: CanvasRenderingContext2D, width: number, height: number): void {
  const { planes, rows, columns, values } = map.planes;
  const { hasOwnScale, marked } = map;
  const colorOf = hasOwnScale ? ownScale(values) : (value: number) => signedColor(value, state.isDark);
  const [cellWidth, cellHeight] = [width / tiling.width, height / tiling.height];
  const box = (at: number): [number, number, number, number] => {
    const [x, y] = tiling.placeOf(at);
    return [x * cellWidth, y * cellHeight, cellWidth, cellHeight];
  };
  const colorAt = (at: number) => (Number.isNaN(values[at]) ? paper() : colorOf(values[at]));

  context.imageSmoothingEnabled = cellWidth < 1;
  for (let start = 0; start < planes * rows * columns; start += rows * columns) {
    const [x, y] = box(start);
    context.drawImage(
      bitmap(columns, rows, (at) => colorAt(start + at)),
      x,
      y,
      columns * cellWidth,
      rows * cellHeight,
    );
  }
  context.fillStyle = context.createPattern(hatching(), "repeat") as CanvasPattern;
  for (let at = 0; at < values.length; at++) if (Number.isNaN(values[at])) context.fillRect(...box(at));

  if (Math.min(cellWidth, cellHeight) >= 12) {
    context.font = `${cellWidth >= 56 ? 12 : 10.5}px "Inter Variable", sans-serif`;
    context.textAlign = "center";
    context.textBaseline = "middle";
    const texts = Array.from(values, formatNumber);
    const fits = cellHeight >= 16 && texts.every((text) => context.measureText(text).width <= cellWidth - 3);
    for (const [at, text] of texts.entries()) {
      const [x, y] = box(at);
      const [red, green, blue] = colorAt(at);
      context.fillStyle = 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#10141c" : "#fff";
      if (fits) context.fillText(text, x + cellWidth / 2, y + cellHeight / 2 + 0.5);
      context.clearRect(x + cellWidth - 1, y, 1, cellHeight);
      context.clearRect(x, y + cellHeight - 1, cellWidth, 1);
    }
  }

  context.strokeStyle = css(ink());
  context.lineWidth = cellWidth >= 12 ? 2 : 1;
  for (const cell of marked ?? [chosenCell(map) ?? -1]) {
    const at = cell < 0 ? undefined : tiling.fromCell(cell);
    if (at === undefined) continue;
    const [x, y] = box(at);
    const inset = cellWidth >= 12 ? 1 : -1;
    context.strokeRect(x + inset, y + inset, cellWidth - 2 * inset, cellHeight - 2 * inset);
  }
}

function hatching(): OffscreenCanvas {
  return bitmap(6, 6, (at) => ((at + Math.floor(at / 6)) % 6 === 0 ? [215, 50, 80] : paper()));
}
