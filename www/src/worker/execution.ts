// One run of the code from its first line, with the library and the helpers in scope.
import * as gl from "gradlens";
import { RUNTIME } from "../code/contract.ts";
import { LIMITS } from "../sandbox/limits.ts";
import type { Check, Frame, Program, Progress } from "../sandbox/protocol.ts";
import { type Claim, verify } from "./check.ts";
import { createData } from "./datasets.ts";
import { Gallery } from "./pictures.ts";
import { read } from "./planes.ts";
import { isDisposed, Runtime } from "./runtime.ts";
import { clip, describeError, Log } from "./text.ts";
import { type Step, Training, type TrainOptions } from "./training.ts";

const AsyncFunction = (async () => {}).constructor as FunctionConstructor;

/** Thrown through a plain training loop, to end it at its first NaN. */
const HALT = new Error("Stopped at the first NaN.");

export class Execution {
  readonly runtime: Runtime;
  readonly gallery: Gallery;
  readonly log = new Log();
  training?: Training;
  /** The latest capture. */
  graph?: gl.Graph;
  checks: Check[] = [];
  error: Frame["error"];
  /** What the latest captured step cost. */
  recordMilliseconds = 0;
  private recording?: ReturnType<typeof gl.startCapture>;
  private claims: Claim[] = [];
  /** Of a plain loop: the loss of each step, and whether the current capture holds a `backward`. */
  private readonly loop = { losses: [] as gl.Tensor[], hasBackward: false, isTraining: false, isHalted: false };

  constructor(
    private readonly program: Program,
    public gradientGraph: boolean,
  ) {
    this.runtime = new Runtime(program.sites, {
      onBackward: (loss) => this.noteBackward(loss),
      onTrainingLoop: () => this.nextPlainStep(),
    });
    this.gallery = new Gallery(this.runtime);
  }

  /** Runs the top level of the code inside a capture. */
  async run(): Promise<void> {
    const scope = this.scope();
    gl.manualSeed(this.program.seed);
    Math.random = seededRandom(this.program.seed, () => this.runtime.write(this.runtime.site, undefined));
    this.startRecording(true);
    await this.guard(async () => {
      // The inner function lets the code declare any name that the library has taken.
      const body = `"use strict"; return (async () => { ${this.program.code}\n})();`;
      await AsyncFunction(...Object.keys(scope), body)(...Object.values(scope));
    });
    if (this.loop.isHalted) return;
    const previous = this.graph;
    const loss = this.error || (this.training && !this.claims.length) ? undefined : this.likelyLoss();
    this.stopRecording(loss && [loss]);
    if (previous && this.program.device === "cpu" && this.graph?.problem) this.blameEarlier(previous);
    await this.verifyClaims();
  }

  /** Takes one training step inside a capture. */
  async recordStep(training: Training): Promise<void> {
    const start = performance.now();
    this.startRecording(false);
    await this.guard(() => training.takeEagerStep((losses) => this.stopRecording(losses)));
    this.stopRecording();
    await this.guard(() => training.readLosses());
    await this.verifyClaims();
    this.recordMilliseconds = performance.now() - start;
  }

  /** Runs the user's code, and keeps the first error with its place. */
  async guard<T>(work: () => Promise<T>): Promise<T | undefined> {
    this.runtime.resetDeadline();
    try {
      return await work();
    } catch (error) {
      if (error !== HALT) this.error ??= { message: clip(describeError(error)), site: this.runtime.lastSite };
      return undefined;
    }
  }

  /** The progress of a plain `for` loop that trains. */
  async loopProgress(): Promise<Progress | undefined> {
    const { losses, isTraining } = this.loop;
    if (!isTraining) return undefined;
    const values = await read(gl.cat(losses.slice(-LIMITS.stepsPerFrame).map((loss) => loss.detach().reshape([1]))));
    return { step: losses.length, isHunting: false, losses: [{ name: "loss", values }] };
  }

  private scope(): Record<string, unknown> {
    const { runtime, gallery, log } = this;
    // The page's switch picks the device.
    const library = { ...gl, init: async () => ({ device: this.program.device }) };
    runtime.library = library;
    const { var: _reserved, ...names } = library;
    const { write } = log;
    return {
      ...names,
      gl: library,
      [RUNTIME]: runtime,
      console: { log: write, info: write, warn: write, error: write, debug: write, table: write },
      data: createData(),
      show: gallery.show,
      surface: gallery.surface,
      sketchpad: gallery.sketchpad,
      param,
      train: (step: Step, options: TrainOptions = {}) => {
        if (this.training) throw new Error("train: call it once. One step can return several losses in an object.");
        this.training = new Training(step, options, runtime, gallery);
      },
      check: (tensor: gl.Tensor, gradient: gl.Tensor | number) => {
        if (!(tensor instanceof gl.Tensor)) throw new Error("check: expected a tensor, then your gradient for it");
        if (!this.recording || this.claims.length === LIMITS.pictures) return;
        this.claims.push({
          tensor,
          gradient: gradient instanceof gl.Tensor ? gradient : gl.tensor(gradient),
          site: runtime.site,
        });
      },
    };
  }

  private startRecording(parts: boolean): void {
    const source = () => this.runtime.source();
    this.recording = gl.startCapture({ source, parts, gradientGraph: this.gradientGraph, maxOps: LIMITS.ops });
    this.loop.hasBackward = false;
  }

  private stopRecording(outputs?: gl.Tensor[]): void {
    const { recording } = this;
    this.recording = undefined;
    if (recording) this.graph = recording.stop(outputs);
  }

  /** Where the code never calls `backward`, the scalar whose gradients are shown all the same. */
  private likelyLoss(): gl.Tensor | undefined {
    if (this.runtime.backwards) return undefined;
    const scalars = [...this.runtime.tensors].filter(([, tensor]) => {
      const isClaim = this.claims.some(({ gradient }) => gradient === tensor);
      return !isDisposed(tensor) && tensor.numel === 1 && tensor.requiresGrad && !isClaim;
    });
    const named = scalars.findLast(([site]) => /^(L|loss|cost)$/.test(this.runtime.sites[site].name as string));
    return (named ?? scalars.at(-1))?.[1];
  }

  private async verifyClaims(): Promise<void> {
    const { graph, runtime } = this;
    const claims = this.claims.splice(0);
    if (!graph || this.error || claims.length === 0) return;
    this.checks = [];
    await this.guard(async () => {
      for (const claim of claims) {
        runtime.at(claim.site);
        this.checks.push(await verify(claim, graph, runtime.source().line));
      }
    });
  }

  private noteBackward(loss: gl.Tensor): void {
    if (this.training?.count || !this.recording || loss.numel !== 1) return;
    this.loop.hasBackward = true;
    this.loop.losses.push(loss);
  }

  /** Starts the capture afresh, so that a plain loop shows its last step, or the one with its first NaN. */
  private nextPlainStep(): void {
    const { loop } = this;
    if (loop.isHalted) throw HALT;
    if (!loop.hasBackward) return;
    const previous = this.graph;
    this.stopRecording();
    this.claims = [];
    loop.isTraining = true;
    const loss = loop.losses.at(-1) as gl.Tensor;
    loop.isHalted = loss.device === "cpu" && !Number.isFinite(loss.item());
    if (loop.isHalted) {
      if (previous) this.blameEarlier(previous);
      throw HALT;
    }
    this.startRecording(false);
  }

  /** A NaN in one step's gradients or update first shows in the loss of the next. */
  private blameEarlier(previous: gl.Graph): void {
    if (!previous.problem) return;
    this.graph = previous;
    this.loop.losses.pop();
  }
}

function param(values: gl.TensorLike): gl.Tensor {
  // A capture sees that a clone which then becomes a parameter was only its initialisation, and leaves it out.
  const tensor = values instanceof gl.Tensor ? gl.noGrad(() => values.clone()) : gl.tensor(values);
  tensor.requiresGrad = true;
  return tensor;
}

/** Mulberry32, so that a link's seed fixes `Math.random` too. */
function seededRandom(seed: number, onDraw: () => void): () => number {
  let state = seed;
  return () => {
    onDraw();
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}
