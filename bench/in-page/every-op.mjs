// Times every op of gradlens, forward and backward, on operands of each size and layout.

import * as gl from "/pkg/dist/index.js";
import { CALLS } from "./calls.mjs";
import { Data } from "./data.mjs";

/** @typedef {{ op: string, label: string, size: string, ms?: number, elements?: number, error?: string }} Timing */

/** The side of the square operands. The large ones hold ten times what the medium ones do. */
const SIDES = { tiny: 4, medium: 160, large: 504 };
const CASES = [
  ["tiny", "contiguous"],
  ["medium", "contiguous"],
  ["large", "contiguous"],
  ["large", "transposed"],
  ["large", "broadcast"],
];
const DURATION_MS = 8;

/** Each makes a view with the shape of a tensor. */
const LAYOUTS = {
  contiguous: (t) => t,
  transposed: (t) => t.transpose(-1, -2).contiguous().transpose(-1, -2),
  broadcast: (t) => t.slice([0, 1]).clone().expand(t.shape),
};

/** @param {{ device: string, only: RegExp }} options */
export async function timeEveryOp({ device, only }) {
  await gl.init({ device });
  const ops = Object.keys(CALLS).filter((op) => only.test(`op: ${op}`));
  /** @type {Timing[]} */
  const timings = [];
  for (const [size, layout] of ops.length > 0 ? CASES : []) {
    const operands = await makeOperands(SIDES[size], layout);
    for (const op of ops) {
      for (const dim of readsDim(op, operands) ? [0, 1] : [undefined]) {
        const label = [op, dim !== undefined && `dim ${dim}`, layout !== "contiguous" && layout]
          .filter(Boolean)
          .join(", ");
        try {
          for (const [pass, timing] of await timeOp(
            gl[op] ?? ((self, ...args) => self[op](...args)),
            CALLS[op]({ ...operands, dim }),
          )) {
            timings.push({ op, size, label: `${label}, ${pass}`, ...timing });
          }
        } catch (error) {
          timings.push({ op, size, label: `${label}, ${size}`, error: error.message });
        }
      }
    }
  }
  const isOp = (name) => name !== "grad" && typeof gl[name] === "function" && name in gl.Tensor.prototype;
  return { timings, untimed: Object.keys(gl).filter((name) => isOp(name) && !(name in CALLS)) };
}

async function makeOperands(size, layout) {
  const data = new Data();
  const load = ({ values, shape }) => gl.tensor(values, { shape });
  // Every op is defined between 0.1 and 0.9.
  const floats = (shape, layout = "contiguous") => leaf(LAYOUTS[layout](load(data.uniform(shape, 0.1, 0.9))));
  const leaf = (t) => Object.assign(t.detach(), { requiresGrad: true });
  const x = floats([size, size], layout);
  const imageSide = Math.max(4, size / 8);
  return {
    size,
    x,
    y: floats([size, size]),
    vector: floats([size * size]),
    mask: x.gt(0.5),
    definite: leaf(load(data.positiveDefinite(size))),
    images: floats([size > 4 ? 4 : 1, 16, imageSide, imageSide], layout),
    filters: floats([16, 16, 3, 3]),
    indices: load(data.indices([size, size], size)),
    labels: load(data.indices([size], size)),
    npy: await gl.saveNpy(x.detach()),
    safetensors: await gl.saveSafetensors({ x: x.detach() }),
  };
}

function readsDim(op, operands) {
  let read = false;
  CALLS[op]({
    ...operands,
    get dim() {
      read = true;
      return 0;
    },
  });
  return read;
}

const tensorsIn = (value) =>
  value instanceof gl.Tensor
    ? [value]
    : value?.constructor === Object || Array.isArray(value)
      ? Object.values(value).flatMap(tensorsIn)
      : [];

/** The forward pass and, if the op has one, the backward pass. An element is one of the largest operand or result. */
async function timeOp(op, args) {
  const outputs = tensorsIn(op(...args));
  const elements = Math.max(...[...tensorsIn(args), ...outputs].map((t) => t.numel));
  const passes = [["forward", { elements, ms: await time(() => op(...args)) }]];
  const roots = outputs.filter((t) => t.requiresGrad);
  if (roots.length > 0) {
    const inputs = [...new Set(tensorsIn(args))].filter((t) => t.requiresGrad);
    const options = { gradOutputs: roots.map((t) => gl.ones(t.shape)), retainGraph: true, allowUnused: true };
    passes.push(["backward", { elements, ms: await time(() => gl.grad(roots, inputs, options)) }]);
  }
  return passes;
}

/** Milliseconds per call, in the better of two turns. Results are freed at once, so that this is the op's own cost. */
async function time(call) {
  const turn = async (calls) => {
    const started = performance.now();
    for (let i = 0; i < calls; i++) gl.scope(() => void call());
    // Waits for the GPU's queue, if that is where the work went.
    await gl.zeros([1]).cpu();
    return performance.now() - started;
  };
  let calls = 1;
  let elapsed = await turn(calls);
  while (elapsed < DURATION_MS / 2) {
    calls *= 3;
    elapsed = await turn(calls);
  }
  return Math.min(elapsed, await turn(calls)) / calls;
}
