// The helpers that draw: `show`, `surface` and `sketchpad`.
import * as gl from "gradlens";
import { rangeOf } from "../numbers.ts";
import { LIMITS } from "../sandbox/limits.ts";
import type { Picture, Surface } from "../sandbox/protocol.ts";
import { read, readPlanes } from "./planes.ts";
import type { Runtime } from "./runtime.ts";
import { clip } from "./text.ts";

/** A picture is redrawn only after this many times its own cost, so that pictures never crowd out training. */
const REST = 12;
const GRID = 64;

interface SurfaceOptions {
  title?: string;
  /** Points `[n, 2]` and their classes `[n]`. With them, `fn` gives scores for each class; without, a height. */
  x?: gl.Tensor;
  y?: gl.Tensor;
  extent?: Surface["extent"];
  /** Tensors of two numbers, whose trails are drawn as they train. */
  paths?: Record<string, gl.Tensor>;
}

interface Easel {
  site: number;
  draw(): Promise<Picture>;
  picture?: Picture;
  dueAt: number;
}

export class Gallery {
  /** The points whose place is noted after every training step. */
  readonly paths: { point: gl.Tensor; trail: number[] }[] = [];
  private readonly easels = new Map<string, Easel>();
  private pad?: gl.Tensor;

  constructor(private readonly runtime: Runtime) {}

  readonly show = (subject: unknown, title: unknown = ""): void => {
    this.add(String(title), async () => {
      const value = typeof subject === "function" ? await subject() : subject;
      const tensor = value instanceof gl.Tensor ? value : gl.tensor(value);
      const name = title || this.nameOf(tensor);
      return { kind: "tensor", title: clip(String(name)), planes: await readPlanes(tensor, LIMITS.cells) };
    });
  };

  /** Gives a copy of `image` that follows what is drawn on the page. */
  readonly sketchpad = (image: gl.Tensor = gl.zeros([1, 1, 28, 28]), title: unknown = "draw here"): gl.Tensor => {
    const [rows, columns] = image.shape.slice(-2);
    if (image.numel !== rows * columns || image.numel > 128 * 128) {
      throw new Error(`sketchpad: expected one grey image of at most 128 × 128, got [${image.shape.join(", ")}]`);
    }
    const pad = image.detach().clone();
    this.pad = pad;
    this.add("", async () => ({
      kind: "sketchpad",
      title: clip(String(title)),
      planes: await readPlanes(pad, LIMITS.cells),
    }));
    return pad;
  };

  readonly surface = (fn: (points: gl.Tensor) => gl.Tensor, options: SurfaceOptions = {}): void => {
    const { x, y, title = x ? "decision boundary" : "landscape" } = options;
    if (x && (x.ndim !== 2 || x.shape[1] !== 2 || y?.numel !== x.shape[0])) {
      throw new Error("surface: expected x of shape [n, 2] and y of shape [n]");
    }
    const paths = Object.entries(options.paths ?? {}).map(([name, point]) => {
      if (point.numel !== 2)
        throw new Error(`surface: the path ${name} should have two numbers, and has ${point.numel}`);
      return { name: clip(name), point, start: point.detach().clone(), trail: [] as number[] };
    });
    this.paths.push(...paths);
    this.add(title, async () => {
      const points = x && y ? await labelledPoints(x, y) : new Float64Array();
      const extent = options.extent ?? extentAround(points);
      const heights = gl.noGrad(() => fieldOf(fn(gridOver(extent)), Boolean(x)));
      const trails = paths.slice(0, LIMITS.series).map(async ({ name, start, trail }) => {
        return { name, points: Float64Array.from([...(await read(start)), ...trail]) };
      });
      const field = await readPlanes(heights, LIMITS.cells);
      return {
        kind: "surface",
        title: clip(title),
        extent,
        field,
        isLandscape: !x,
        points,
        paths: await Promise.all(trails),
      };
    });
  };

  sketch(pixels: Float32Array): void {
    const { pad } = this;
    if (pad) gl.noGrad(() => pad.copy_(gl.tensor(pixels, { shape: pad.shape })));
  }

  /** The pictures. Unless `fresh`, one that is costly may be a few frames old. */
  async draw(fresh: boolean): Promise<Picture[]> {
    const pictures: Picture[] = [];
    for (const easel of [...this.easels.values()]) {
      const start = performance.now();
      if (fresh || !easel.picture || start >= easel.dueAt) {
        this.runtime.at(easel.site);
        this.runtime.isNaming = false;
        easel.picture = await easel.draw().finally(() => {
          this.runtime.isNaming = true;
        });
        easel.dueAt = start + REST * this.easels.size * (performance.now() - start);
      }
      pictures.push(easel.picture);
    }
    return pictures;
  }

  private add(title: string, draw: Easel["draw"]): void {
    const { site } = this.runtime;
    const key = `${site} ${title}`;
    this.runtime.write(site, undefined);
    if (this.easels.size >= LIMITS.pictures && !this.easels.has(key)) {
      throw new Error(`The page shows at most ${LIMITS.pictures} pictures.`);
    }
    this.easels.set(key, { site, draw, dueAt: 0 });
  }

  private nameOf(tensor: gl.Tensor): string {
    const [site] = [...this.runtime.tensors].find(([, named]) => named === tensor) ?? [];
    return site === undefined ? "picture" : (this.runtime.sites[site].name as string);
  }
}

async function labelledPoints(x: gl.Tensor, y: gl.Tensor): Promise<Float64Array> {
  const [places, classes] = await Promise.all([read(x), read(y)]);
  const count = Math.min(classes.length, LIMITS.points);
  const triples = Array.from({ length: count }, (_, point) => {
    const at = Math.floor((point * classes.length) / count);
    return [places[2 * at], places[2 * at + 1], classes[at]];
  });
  return Float64Array.from(triples.flat());
}

function extentAround(points: Float64Array): Surface["extent"] {
  const [horizontal, vertical] = [0, 1].map((axis): [number, number] => {
    const [low, high] = rangeOf(points.filter((_, at) => at % 3 === axis));
    return low < high ? [low - 0.08 * (high - low), high + 0.08 * (high - low)] : [-2, 2];
  });
  return [...horizontal, ...vertical];
}

/** The centres of the grid's cells as `[GRID², 2]`, row by row from the top. */
function gridOver([left, right, bottom, top]: Surface["extent"]): gl.Tensor {
  const centres = new Float32Array(2 * GRID * GRID).map((_, at) => {
    const cell = at >> 1;
    if (at % 2 === 0) return left + (((cell % GRID) + 0.5) / GRID) * (right - left);
    return top - ((Math.floor(cell / GRID) + 0.5) / GRID) * (top - bottom);
  });
  return gl.tensor(centres, { shape: [GRID * GRID, 2] });
}

function fieldOf(result: gl.Tensor, isClassifier: boolean): gl.Tensor {
  if (result?.shape?.[0] !== GRID * GRID || (!isClassifier && result.numel !== GRID * GRID)) {
    throw new Error("surface: the function gets points [n, 2], and should give a height or a row of scores for each");
  }
  const scores = result.reshape([GRID * GRID, -1]);
  // One score is the logit of the second of two classes.
  const logits = scores.shape[1] === 1 ? gl.cat([gl.zerosLike(scores), scores], { dim: 1 }) : scores;
  return (isClassifier ? logits.softmax() : scores).t().reshape([-1, GRID, GRID]);
}
