// The page's side of a race: prepares one library for a workload, and times it.

import { Data } from "./data.mjs";
import { MODELS } from "./models.mjs";
import { PRIMITIVES } from "./primitives.mjs";

/** Results are compared at this call, so that in training the gradients and the optimizer count too. */
const CHECKED_CALL = 3;

class Unsupported extends Error {}

export class Contestant {
  #library;
  #call;
  #gpuCalls = { dispatches: 0, submits: 0 };

  /** @param library A module of libraries/. */
  constructor(library) {
    this.#library = library;
  }

  async start(options) {
    if (options.device === "webgpu") {
      this.#count(GPUComputePassEncoder.prototype, "dispatchWorkgroups", "dispatches");
      this.#count(GPUQueue.prototype, "submit", "submits");
    }
    await this.#library.start(options);
  }

  /** Builds a workload and makes its first calls. Returns null if the library lacks its mode or one of its ops. */
  async prepare(row) {
    const model = row.kind ? MODELS[row.kind](row, new Data()) : PRIMITIVES[row.name](new Data());
    const { ops, modes, load, loadLayer, read } = this.#library;
    if (!modes[model.mode]) return null;
    // Only the first call goes through the proxy, which would slow the timed ones.
    let F = new Proxy(ops, { get: (_, name) => ops[name] ?? raise(new Unsupported()) });
    try {
      const layers = (model.layers ?? []).map((layer) => loadLayer(layer, model.mode === "train"));
      const inputs = model.inputs.map((input, i) => load(input, model.mode === "gradient" && i === 0));
      const started = performance.now();
      const evaluate = await modes[model.mode]((...args) => model.run(F, ...args), layers, inputs);
      this.#call = () => read(evaluate(), model.nested);
      let result = await this.#call();
      const firstMs = performance.now() - started;
      F = ops;
      for (let call = 2; call <= CHECKED_CALL; call++) {
        this.#gpuCalls = { dispatches: 0, submits: 0 };
        result = await this.#call();
      }
      return { firstMs, digest: rootMeanSquare(model.nested ? result.flat() : result), ...this.#gpuCalls };
    } catch (error) {
      if (error instanceof Unsupported) return null;
      throw error;
    }
  }

  /** The milliseconds that a call takes, with its result read back, averaged over `durationMs`. */
  async time(durationMs) {
    const started = performance.now();
    for (let calls = 1; ; calls++) {
      await this.#call();
      const elapsed = performance.now() - started;
      if (elapsed >= durationMs) return elapsed / calls;
    }
  }

  #count(prototype, method, counter) {
    prototype[method] = new Proxy(prototype[method], {
      apply: (...call) => {
        this.#gpuCalls[counter]++;
        return Reflect.apply(...call);
      },
    });
  }
}

function raise(error) {
  throw error;
}

function rootMeanSquare(values) {
  let total = 0;
  for (const value of values) total += Number(value) ** 2;
  return Math.sqrt(total / values.length);
}
