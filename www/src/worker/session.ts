// One program's life in the worker: its first run, its frames of training, and the hunt for a first NaN.
import * as gl from "gradlens";
import { LIMITS } from "../sandbox/limits.ts";
import type { Detail, Focus, Frame, Picture, Program, Requests, Wanted } from "../sandbox/protocol.ts";
import { detailOf } from "./detail.ts";
import { Execution } from "./execution.ts";
import { isDisposed } from "./runtime.ts";
import { clip, describeError } from "./text.ts";
import type { Training } from "./training.ts";
import { weightHolders, weightsOf } from "./weights.ts";

/** Training runs unobserved for this many times the cost of the last look inside it, within these milliseconds. */
const FRAME = { ratio: 8, shortest: 50, longest: 1500 };

/**
 * The run is repeated from its seed up to the last step that was seen to be clean, and each step after that is
 * captured. Eager and compiled steps may round differently, so the steps that were eager before are eager again.
 */
interface Hunt {
  eagerSteps: number[];
  giveUpAt: number;
}

export class Session {
  private execution!: Execution;
  private fallback?: string;
  /** The steps that were captured and had no problem. */
  private cleanSteps: number[] = [];
  private hunt?: Hunt;
  private lookMilliseconds = 0;

  constructor(private program: Program) {}

  async start(wanted: Wanted): Promise<Frame> {
    try {
      await gl.init({ device: this.program.device });
    } catch (error) {
      if (this.program.device === "cpu") throw error;
      return this.restartOnCpu(`${describeError(error)} Running on the CPU.`, wanted);
    }
    this.execution = new Execution(this.program, wanted.gradientGraph);
    await this.execution.run();
    const { training, error } = this.execution;
    if (training && !error) await this.execution.recordStep(training);
    return this.frame(wanted, true);
  }

  async advance({ until, isLast, wanted }: Requests["advance"]): Promise<Frame> {
    const { execution, hunt } = this;
    const training = execution.training as Training;
    const deadline =
      performance.now() + Math.min(FRAME.longest, Math.max(FRAME.shortest, this.lookMilliseconds * FRAME.ratio));
    execution.gradientGraph = wanted.gradientGraph;
    if (hunt) {
      await this.continueHunt(training, hunt, deadline);
      return this.frame(wanted, false);
    }
    await execution.guard(() => training.takeFastSteps(until - 1, deadline));
    if (!execution.error) await execution.recordStep(training);
    return this.frame(wanted, isLast && training.count >= until);
  }

  async inspect(focus: Focus): Promise<Detail | undefined> {
    const { graph } = this.execution;
    return graph && detailOf(graph, focus);
  }

  sketch(pixels: Float32Array): Promise<Picture[]> {
    this.execution.gallery.sketch(pixels);
    return this.pictures();
  }

  pictures(): Promise<Picture[]> {
    this.execution.runtime.resetDeadline();
    return this.execution.gallery.draw(true);
  }

  async weights(): Promise<Uint8Array<ArrayBuffer>> {
    return (await gl.saveSafetensors(weightsOf(this.execution.runtime))) as Uint8Array<ArrayBuffer>;
  }

  operands(): Uint8Array<ArrayBuffer> {
    return this.execution.runtime.operands.slice();
  }

  private async continueHunt(training: Training, { eagerSteps, giveUpAt }: Hunt, deadline: number): Promise<void> {
    const { execution } = this;
    while (performance.now() < deadline && !execution.error && !execution.graph?.problem && training.count < giveUpAt) {
      const next = eagerSteps.find((step) => step > training.count) ?? 0;
      await execution.guard(() => training.takeFastSteps(next - 1, deadline));
      if (training.count >= next - 1 || training.hasDiverged) await execution.recordStep(training);
    }
  }

  private variables(): Frame["variables"] {
    const { runtime, graph } = this.execution;
    return [...runtime.tensors].slice(0, LIMITS.variables).flatMap(([site, tensor]) => {
      const node = graph?.nodeOf(tensor);
      if (node) return { site, shape: node.shape, node: node.id };
      if (isDisposed(tensor)) return [];
      const isReadable = tensor.ndim === 0 && tensor.device === "cpu";
      return { site, shape: tensor.shape, value: isReadable ? Number(tensor.item()) : undefined };
    });
  }

  private restartOnCpu(reason: string, wanted: Wanted): Promise<Frame> {
    this.fallback = clip(reason);
    this.program = { ...this.program, device: "cpu" };
    return this.start(wanted);
  }

  private async frame(wanted: Wanted, fresh: boolean): Promise<Frame> {
    const { execution, program } = this;
    const { graph, training, runtime } = execution;
    const pictures = (await execution.guard(() => execution.gallery.draw(fresh))) ?? [];
    const start = performance.now();
    const snapshot = await execution.guard(async () => graph?.snapshot({ fusion: wanted.fusion }));
    const progress = training?.takeProgress() ?? (await execution.guard(() => execution.loopProgress()));
    const { error } = execution;

    const onGpu = program.device === "webgpu";
    if (onGpu && error && /\blost\b/i.test(error.message)) {
      return this.restartOnCpu("The GPU was lost, so the code has started again on the CPU.", wanted);
    }
    const hasNaN = !error && (snapshot?.problem !== undefined || training?.hasDiverged === true);
    const step = training?.count ?? 0;
    const mayBeEarlier = step > (this.cleanSteps.at(-1) ?? 0) + 1;
    if (hasNaN && !this.hunt && (onGpu || mayBeEarlier)) {
      if (training) this.hunt = { eagerSteps: this.cleanSteps, giveUpAt: 2 * step + 10 };
      if (onGpu)
        return this.restartOnCpu("A NaN or infinity appeared. It is traced on the CPU, where they are exact.", wanted);
      return this.start(wanted);
    }
    if (this.hunt && (snapshot?.problem || step >= this.hunt.giveUpAt)) this.hunt = undefined;
    if (!this.hunt && !hasNaN) this.cleanSteps.push(step);

    const detail = wanted.focus && (await this.inspect(wanted.focus).catch(() => undefined));
    const variables = this.variables();
    this.lookMilliseconds = execution.recordMilliseconds + performance.now() - start;
    return {
      snapshot,
      error,
      device: program.device,
      fallback: this.fallback,
      progress: progress && { ...progress, isHunting: this.hunt !== undefined },
      variables,
      pictures,
      checks: execution.checks,
      log: execution.log.take(),
      detail,
      hasWeights: weightHolders(runtime).length > 0,
    };
  }
}
