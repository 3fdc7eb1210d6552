// Stops a program at the op that first makes a NaN.

import { expectFunction, TensorError } from "../errors.ts";
import * as internal from "../generated/internal.ts";
import type { Tensor } from "../tensor.ts";
import { type Listener, listen, type Primitive, type Sighting } from "./events.ts";
import { describeFault, type Fault } from "./fault.ts";
import type { Pass } from "./snapshot.ts";
import { summaryOf } from "./summary.ts";

/** A graph that never gets its backward pass must not pile up names, so only the latest are kept. */
const MAX_REMEMBERED = 500_000;

/** What `detectAnomaly` throws. */
export class AnomalyError extends TensorError {
  /** The op that the user called. In the backward pass, the one whose derivative did it. */
  readonly op: string;
  readonly pass: Pass;
  /** What it read, as it was then. In the backward pass that is its result's gradient, then the values it had saved. */
  readonly operands: Tensor[];

  /** @internal */
  constructor(fault: Fault) {
    super(describeFault(fault), "data");
    this.op = fault.op;
    this.pass = fault.pass;
    this.operands = fault.operands.map(([, tensor]) => tensor);
  }
}

const hasNaN = (tensor: Tensor) => summaryOf(tensor).nans > 0;

/** Operands as they are now, with any names that the user gave them. */
function named(operands: Sighting[]): Fault["operands"] {
  return operands.map(([tensor]) => [tensor.name ?? "", internal.preserve(tensor, false)]);
}

type Origin = Pick<Fault, "op" | "elementwise">;

type Rule = Origin & Pick<Fault, "operands">;

class Detector implements Listener {
  /** For the time outside any backward pass and then for each one that is running: the outermost op in it. */
  readonly #levels: { depth: number; call?: Rule & { given: Sighting[] } }[] = [{ depth: 0 }];
  /** By autodiff node: the op that made it. */
  #origins = new Map<number, Origin>();
  #older = new Map<number, Origin>();
  #rule: Rule = { op: "", elementwise: false, operands: [] };

  get #level() {
    return this.#levels.at(-1)!;
  }

  /** A rule may make a NaN and mask it again, so in the backward pass only what it hands on counts. */
  get #isForward(): boolean {
    return this.#levels.length === 1;
  }

  enter(op: string, operands: Sighting[]): void {
    if (this.#level.depth++ > 0) return;
    this.#level.call = { op, elementwise: true, given: operands, operands: this.#isForward ? named(operands) : [] };
  }

  leave(results: Sighting[] | undefined): void {
    const level = this.#level;
    if (level.depth === 0 || --level.depth > 0) return;
    const call = level.call!;
    level.call = undefined;
    const result = this.#isForward && results?.find(([tensor]) => hasNaN(tensor))?.[0];
    // NaN that was put in on purpose, or came with the data, is not made by the ops that pass it on.
    if (result && call.operands.length > 0 && !call.operands.some(([, tensor]) => hasNaN(tensor))) {
      throw new AnomalyError({ kind: "nan", pass: "forward", ...call, result });
    }
  }

  applied([name, elementwise]: Primitive, _inputs: Sighting[], [output, , , node]: Sighting): void {
    if (output.device !== "cpu") {
      throw new TensorError("detectAnomaly: it needs tensors on the CPU, since a GPU need not produce NaN", "device");
    }
    const { call } = this.#level;
    if (call) call.elementwise &&= elementwise;
    if (node === undefined) return;
    if (this.#origins.size >= MAX_REMEMBERED) [this.#older, this.#origins] = [this.#origins, new Map()];
    this.#origins.set(node, { op: call?.op ?? name, elementwise });
  }

  wrote(targets: Sighting[]): void {
    const { call } = this.#level;
    const result = targets.find(([tensor, , , node]) => node !== undefined && tensor.isLeaf && hasNaN(tensor))?.[0];
    if (!call || !result) return;
    let { operands } = call;
    // An optimizer's operands are all its parameters, and only this one matters.
    if (!call.op.endsWith("_") && result.grad) {
      operands = [...operands.filter((_, i) => call.given[i][0] === result), ["its gradient", result.grad]];
    }
    throw new AnomalyError({ kind: "nan", pass: "update", op: call.op, elementwise: true, operands, result });
  }

  backward(running: boolean): void {
    if (running) this.#levels.push({ depth: 0 });
    else if (!this.#isForward) this.#levels.pop();
  }

  seeded(): void {}

  gradient(node: number, [gradient]: Sighting, saved: (Tensor | null)[]): void {
    const origin = this.#origins.get(node) ?? this.#older.get(node) ?? { op: "an earlier op", elementwise: false };
    if (hasNaN(gradient)) {
      // No contribution held it, so it came from the seed, from a hook, or from adding opposite infinities.
      const op = saved.length > 0 ? origin.op : "a leaf";
      throw new AnomalyError({ kind: "nan", pass: "backward", op, elementwise: false, operands: [], result: gradient });
    }
    const operands = [gradient, ...saved].flatMap((tensor, i): Fault["operands"] =>
      tensor ? [["gyab"[i], tensor]] : [],
    );
    this.#rule = { ...origin, operands };
  }

  contributed(_input: number, formula: string, [result]: Sighting): void {
    if (hasNaN(result))
      throw new AnomalyError({
        kind: "nan",
        pass: "backward",
        ...this.#rule,
        formula: formula.replace(/[{}]/g, ""),
        result,
      });
  }
}

/**
 * Runs `fn`, and throws an `AnomalyError` from the op that first makes a NaN: in the forward pass, in the backward pass
 * or in an optimizer. Infinities raise no alarm. It is slow, and needs tensors on the CPU.
 */
export function detectAnomaly<T>(fn: () => T): T {
  expectFunction("detectAnomaly", fn);
  const stop = listen(new Detector());
  let result: T | undefined;
  try {
    result = fn();
    return result instanceof Promise ? (result.finally(stop) as T) : result;
  } finally {
    if (!(result instanceof Promise)) stop();
  }
}
