// The `check` helper: sets a user's gradient beside autodiff and float64 finite differences.
import * as gl from "gradlens";
import { sizeOf } from "../numbers.ts";
import type { Check } from "../sandbox/protocol.ts";
import { read } from "./planes.ts";
import { clip } from "./text.ts";
import { centralSlope, judge, type Slopes } from "./verdict.ts";

const MAX_CELLS = 200;
const MAX_MILLISECONDS = 1000;
const ROWS = 24;

export interface Claim {
  tensor: gl.Tensor;
  gradient: gl.Tensor;
  site: number;
}

export async function verify({ tensor, gradient }: Claim, graph: gl.Graph, line: number): Promise<Check> {
  const node = graph.nodeOf(tensor);
  const loss = node?.contributions.at(-1)?.of;
  if (!node?.value || loss === undefined) {
    throw new Error("check: no gradient reached that tensor. Make it with param(), and compute a scalar loss from it.");
  }
  const shape = [...node.shape];
  const autodiff = { shape, values: await read(node.grad as gl.Tensor) };
  const yours = { shape: [...gradient.shape], values: await read(gradient) };
  const point = await read(node.value);
  const evaluate = async () => {
    const moved = gl.tensor(point, { shape, device: "cpu" });
    return Number((await graph.evaluate(loss, new Map([[node.id, moved]]))).item());
  };

  // Cells where the two disagree come first: only finite differences can tell a kink from a slip.
  const sameSize = yours.values.length === point.length;
  const gap = (index: number) => (sameSize ? Math.abs(yours.values[index] - autodiff.values[index]) : 0);
  const cells = [...point.keys()].sort((a, b) => gap(b) - gap(a)).slice(0, MAX_CELLS);
  const slopes = await slopesAt(cells, point, evaluate);
  const rows = slopes
    .slice(0, ROWS)
    .sort((a, b) => a.index - b.index)
    .map((cell) => ({
      index: cell.index,
      yours: sameSize ? yours.values[cell.index] : undefined,
      autodiff: autodiff.values[cell.index],
      numeric: centralSlope(cell),
    }));
  const verdict = judge({ yours, autodiff, slopes, meanSizes: meanSizes(graph, loss) });
  return { name: clip(`∂${graph.nodes[loss].name ?? "L"}/∂${node.name ?? "x"}`), line, shape, rows, ...verdict };
}

/** `evaluate` reads `point`, which is moved one cell at a time. */
async function slopesAt(cells: number[], point: Float64Array, evaluate: () => Promise<number>): Promise<Slopes[]> {
  const centre = await evaluate();
  const deadline = performance.now() + MAX_MILLISECONDS;
  const slopes: Slopes[] = [];
  for (const index of cells) {
    const value = point[index];
    const slope = async (side: number) => {
      const step = side * 1e-6 * Math.max(Math.abs(value), 0.01);
      point[index] = value + step;
      return ((await evaluate()) - centre) / step;
    };
    slopes.push({ index, left: await slope(-1), right: await slope(1) });
    point[index] = value;
    if (performance.now() > deadline) break;
  }
  return slopes;
}

function meanSizes({ nodes }: gl.Graph, loss: number): number[] {
  return nodes.slice(0, loss + 1).flatMap(({ op, shape, inputs }) => {
    if (op === "mean" || /Loss$|^binaryCross/.test(op)) {
      const input = nodes[inputs[0]].shape;
      return op === "nllLoss" ? [input[0]] : [sizeOf(input) / sizeOf(shape)];
    }
    return op === "crossEntropy" ? [nodes[inputs[0]].shape[0]] : [];
  });
}
