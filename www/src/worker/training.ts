// The `train` helper: takes steps at compiled speed, and gathers their losses.
import * as gl from "gradlens";
import { LIMITS } from "../sandbox/limits.ts";
import type { Progress } from "../sandbox/protocol.ts";
import type { Gallery } from "./pictures.ts";
import { read } from "./planes.ts";
import type { Runtime } from "./runtime.ts";
import { clip } from "./text.ts";

export type Step = (index: number) => unknown;

export interface TrainOptions {
  /** Stop after this many steps. */
  steps?: number;
  /** At most this many steps a second, for a run that would be over too soon to watch. */
  rate?: number;
}

export class Training {
  /** The steps taken. */
  count = 0;
  /** Whether a loss has been NaN or infinite. */
  hasDiverged = false;
  readonly controls: NonNullable<Progress["controls"]>;
  private readonly site: number;
  private eager?: string;
  private compiled?: () => gl.Tensor;
  private names: string[] = [];
  private losses: number[][] = [];
  /** One tensor for each step not yet read: its losses, then the place of each path. */
  private unread: gl.Tensor[] = [];

  constructor(
    private readonly step: Step,
    { steps = Infinity, rate }: TrainOptions,
    private readonly runtime: Runtime,
    private readonly gallery: Gallery,
  ) {
    if (typeof step !== "function")
      throw new Error("train: expected a function that takes one step and returns the loss");
    if (!(steps >= 1) || !((rate ?? 1) > 0)) throw new Error("train: steps and rate should be positive numbers");
    this.controls = { steps: Math.floor(steps), rate: rate && Number(rate) };
    this.site = runtime.site;
  }

  /** Takes one step eagerly. `finish` is called with its losses before anything else is computed. */
  async takeEagerStep(finish?: (losses: gl.Tensor[]) => void): Promise<void> {
    const { runtime } = this;
    runtime.statefulSite = undefined;
    runtime.resetDeadline();
    const result = this.step(this.count++);
    if (this.count === 1) this.eager = this.reasonToStayEager(result);
    const losses = this.lossesOf(await result);
    finish?.(losses);
    this.unread.push(this.pack(losses));
  }

  /** Takes steps without looking inside them, until step `until` or the time `deadline`. */
  async takeFastSteps(until: number, deadline: number): Promise<void> {
    const last = Math.min(until, this.count + LIMITS.stepsPerFrame - 2);
    // A GPU only queues its work, so its time shows when a batch of steps is read.
    for (let batch = 1; this.count < last && !this.hasDiverged;) {
      const start = performance.now();
      if (start >= deadline) break;
      for (const end = Math.min(last, this.count + batch); this.count < end;) {
        if (this.eager || !this.takeCompiledStep()) await this.takeEagerStep();
      }
      await this.readLosses();
      if (performance.now() - start < 4) batch = Math.min(2 * batch, 256);
    }
  }

  async readLosses(): Promise<void> {
    if (this.unread.length === 0) return;
    const width = this.unread[0].numel;
    const values = await read(gl.cat(this.unread.splice(0)));
    for (let row = 0; row < values.length; row += width) {
      this.losses.forEach((series, at) => {
        series.push(values[row + at]);
        this.hasDiverged ||= !Number.isFinite(values[row + at]);
      });
      this.gallery.paths.forEach(({ trail }, at) => {
        const place = row + this.names.length + 2 * at;
        if (place < row + width && trail.length < 2 * LIMITS.points - 2) trail.push(values[place], values[place + 1]);
      });
    }
  }

  /** The progress, with the losses read since this was last called. */
  takeProgress(): Omit<Progress, "isHunting"> {
    const losses = this.names.map((name, at) => ({ name, values: Float64Array.from(this.losses[at].splice(0)) }));
    return { step: this.count, controls: this.controls, eager: this.eager, losses };
  }

  /**
   * JavaScript inside a compiled function runs only once. That is safe if the first step left JavaScript's state as it
   * was, since every later step must then take the same path.
   */
  private reasonToStayEager(result: unknown): string | undefined {
    const { statefulSite, sites } = this.runtime;
    if (this.step.length > 0) return "the step uses its index";
    if (result instanceof Promise) return "the step is async";
    return statefulSite === undefined ? undefined : `line ${sites[statefulSite].line} has to run at every step`;
  }

  private takeCompiledStep(): boolean {
    const isFirst = !this.compiled;
    this.compiled ??= gl.compile(() => this.pack(this.lossesOf(this.step(0))));
    this.runtime.resetDeadline();
    this.runtime.isNaming = false;
    try {
      this.unread.push(this.compiled());
      this.count++;
      return true;
    } catch (error) {
      // The step has run eagerly before, so it does something that cannot be traced, such as reading a value.
      if (!isFirst || !(error instanceof gl.TensorError)) throw error;
      this.eager = clip(error.message);
      return false;
    } finally {
      this.runtime.isNaming = true;
    }
  }

  private lossesOf(result: unknown): gl.Tensor[] {
    const named = result instanceof gl.Tensor || typeof result === "number" ? { loss: result } : (result ?? {});
    const entries = Object.entries(named).slice(0, LIMITS.series);
    const losses = entries.map(([, loss]) => (typeof loss === "number" ? gl.tensor(loss) : loss));
    const isScalar = (loss: unknown) => loss instanceof gl.Tensor && loss.numel === 1;
    if (losses.length === 0 || !losses.every(isScalar) || (this.names.length && losses.length !== this.names.length)) {
      this.runtime.at(this.site);
      throw new Error("train: each step should return its loss, as one number or as an object of them");
    }
    if (this.names.length === 0) {
      this.names = entries.map(([name]) => clip(name));
      this.losses = entries.map(() => []);
    }
    return losses as gl.Tensor[];
  }

  private pack(losses: gl.Tensor[]): gl.Tensor {
    const parts = [...losses, ...this.gallery.paths.map(({ point }) => point)];
    return gl.cat(parts.map((part) => part.detach().reshape([-1])));
  }
}
