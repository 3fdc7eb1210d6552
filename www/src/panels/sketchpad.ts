// A pad to draw on, whose pixels are a tensor in the code.
import { html, type TemplateResult } from "lit-html";
import { paint, stretched } from "../charts/canvas.ts";
import { ink, mix, paper } from "../charts/colors.ts";
import { clamp } from "../numbers.ts";
import { sketch } from "../runner.ts";
import type { Planes } from "../sandbox/protocol.ts";
import { state, update } from "../state.ts";
import { card } from "./controls.ts";

type Point = [number, number];

/** What has been drawn during this run. Until then the pad shows the image that the code gave it. */
let drawing: { sites: unknown; pixels: Float32Array } | undefined;
let pen: Point = [0, 0];

function stroke(pixels: Float32Array, columns: number, from: Point, to: Point): Float32Array {
  const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
  // As wide, for its pad, as the strokes of MNIST.
  const radius = columns / 16;
  return pixels.map((value, at) => {
    const [x, y] = [(at % columns) + 0.5 - from[0], Math.floor(at / columns) + 0.5 - from[1]];
    const along = clamp((x * dx + y * dy) / (dx * dx + dy * dy || 1), 0, 1);
    return Math.max(value, clamp(radius - Math.hypot(x - along * dx, y - along * dy), 0, 1));
  });
}

export function sketchpadCard(title: string, { rows, columns, values }: Planes): TemplateResult {
  const sites = state.result?.sites;
  const drawn = () => (drawing?.sites === sites ? drawing?.pixels : undefined);
  const blank = () => new Float32Array(rows * columns);
  const set = (pixels: Float32Array) => {
    drawing = { sites, pixels };
    sketch(pixels);
    update();
  };
  const drawTo = (point: Point) => {
    set(stroke(drawn() ?? blank(), columns, pen, point));
    pen = point;
  };
  const follow = (event: PointerEvent) => {
    const canvas = event.target as HTMLElement;
    const point: Point = [(event.offsetX / canvas.clientWidth) * columns, (event.offsetY / canvas.clientHeight) * rows];
    if (event.type === "pointerdown") {
      canvas.setPointerCapture(event.pointerId);
      pen = point;
    }
    if (canvas.hasPointerCapture(event.pointerId)) drawTo(point);
  };
  const press = (event: KeyboardEvent) => {
    const move = { ArrowLeft: [-2, 0], ArrowRight: [2, 0], ArrowUp: [0, -2], ArrowDown: [0, 2] }[event.key];
    if (!move) return;
    event.preventDefault();
    if (!drawn()?.some(Boolean)) pen = [columns / 2, rows / 5];
    drawTo([clamp(pen[0] + move[0], 0, columns), clamp(pen[1] + move[1], 0, rows)]);
  };
  const pixels = drawn() ?? values;
  const image = stretched(columns, rows, (at) => mix(paper(), ink(), clamp(pixels[at], 0, 1)));
  const canvas = html`<canvas class="surface sketchpad" role="application" tabindex="0"
    aria-label="${title}. Draw with the pointer or the arrow keys."
    @pointerdown=${follow} @pointermove=${follow} @keydown=${press}
    ${paint([pixels, state.isDark], image)}></canvas>`;
  const aside = html`<button type="button" class="link" @click=${() => set(blank())}>Clear</button>`;
  return card(title, canvas, { kind: "picture", aside });
}
