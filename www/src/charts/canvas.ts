// A canvas in a template, painted at the screen's resolution whenever its data or its size changes.
import { noChange } from "lit-html";
import { Directive, directive, type ElementPart } from "lit-html/directive.js";

export type Rgb = readonly [number, number, number];
/** Paints in CSS pixels. */
export type Painter = (context: CanvasRenderingContext2D, width: number, height: number) => void;

const painters = new WeakMap<Element, Painter>();

const sizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const canvas = target as HTMLCanvasElement;
    canvas.width = Math.round(contentRect.width * devicePixelRatio);
    canvas.height = Math.round(contentRect.height * devicePixelRatio);
    repaint(canvas);
  }
});

function repaint(canvas: HTMLCanvasElement): void {
  const context = canvas.getContext("2d");
  if (!context || canvas.width === 0 || canvas.height === 0) return;
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  painters.get(canvas)?.(context, canvas.width / devicePixelRatio, canvas.height / devicePixelRatio);
}

class Paint extends Directive {
  private inputs?: unknown[];

  render(_inputs: unknown[], _painter: Painter): symbol {
    return noChange;
  }

  override update({ element }: ElementPart, [inputs, painter]: [unknown[], Painter]): symbol {
    painters.set(element, painter);
    if (!this.inputs) sizes.observe(element);
    else if (inputs.some((input, at) => input !== this.inputs?.[at])) repaint(element as HTMLCanvasElement);
    this.inputs = inputs;
    return noChange;
  }
}

/** `<canvas ${paint([what, it, depends, on], painter)}>`. CSS has to give the canvas its size. */
export const paint = directive(Paint);

/** An image with one pixel for each cell. */
export function bitmap(width: number, height: number, colorAt: (index: number) => Rgb): OffscreenCanvas {
  const image = new ImageData(width, height);
  for (let index = 0; index < width * height; index++) {
    const [red, green, blue] = colorAt(index);
    image.data[4 * index] = red;
    image.data[4 * index + 1] = green;
    image.data[4 * index + 2] = blue;
    image.data[4 * index + 3] = 255;
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/** Paints a bitmap smoothly over the whole canvas. */
export function stretched(columns: number, rows: number, colorAt: (index: number) => Rgb): Painter {
  return (context, width, height) => {
    if (columns * rows > 0) context.drawImage(bitmap(columns, rows, colorAt), 0, 0, width, height);
  };
}
