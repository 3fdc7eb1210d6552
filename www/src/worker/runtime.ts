// What instrumented code calls: operators, names, groups, and the deadline.
import * as gl from "gradlens";
import { Operand, type Site } from "../code/contract.ts";
import type { Arithmetic } from "../code/syntax.ts";
import { LIMITS } from "../sandbox/limits.ts";

type Operation = Arithmetic["name"];

// Typed as numbers for the compiler's sake. Strings and everything else get JavaScript's own meaning too.
const PLAIN: Record<Operation, (a: number, b: number) => number> = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  pow: (a, b) => a ** b,
  neg: (a) => -a,
};

/** Methods, besides the library's, that do the same on every call and leave JavaScript's state alone. */
const STATELESS = new Set([
  ...["forward", "parameters", "namedParameters", "zeroGrad"],
  ...["map", "flatMap", "filter", "forEach", "reduce", "at", "concat", "entries", "keys", "values", "from"],
]);

const NOTHING: never[] = [];

/** What the code has told the runtime about a loop or a function call that it is in. */
interface Level {
  /** The site to go back to. */
  caller: number;
  backwardsBefore: number;
  leaveGroup?: () => void;
}

export interface Hooks {
  /** Called just before `loss.backward()`. */
  onBackward(loss: gl.Tensor): void;
  /** Called between two iterations of a loop that has been calling `backward`. */
  onTrainingLoop(): void;
}

export class Runtime {
  /** What `import "gradlens"` gives. */
  library: unknown;
  /** The site that new nodes belong to. */
  site = 0;
  /** The last site reached. Unlike `site`, it stays put while an error unwinds the stack. */
  lastSite = 0;
  /** The first site, since this was last cleared, that changed or depended on JavaScript's own state. */
  statefulSite?: number;
  /** Off while `compile` traces or a picture is drawn: those tensors are not the ones in the graph. */
  isNaming = true;
  /** The latest tensor bound at each site, in order of binding. */
  readonly tensors = new Map<number, gl.Tensor>();
  /** The latest modules and lists, by name. */
  readonly containers = new Map<string, unknown>();
  readonly operands: Uint8Array;
  backwards = 0;
  private readonly levels: Level[] = [];
  private checkedAt = performance.now();
  private millisecondsSpent = 0;

  constructor(
    readonly sites: Site[],
    private readonly hooks: Hooks,
  ) {
    this.operands = new Uint8Array(sites.length);
  }

  readonly source = (site = this.site): gl.Source => {
    const { line = 1, from, to } = this.sites[site] ?? {};
    return { line, from, to };
  };

  at(site: number): void {
    this.site = this.lastSite = site;
  }

  call(site: number, receiver?: unknown): never[] {
    this.at(site);
    const { method } = this.sites[site];
    if (method === undefined) return NOTHING;
    if (method === "backward" && receiver instanceof gl.Tensor) {
      this.backwards++;
      this.hooks.onBackward(receiver);
    } else if (this.statefulSite === undefined && !isStateless(method, receiver)) {
      this.statefulSite = site;
    }
    return NOTHING;
  }

  write<T>(site: number, value: T): T {
    this.statefulSite ??= site;
    return value;
  }

  operate(site: number, operation: Operation, a: unknown, b?: unknown): unknown {
    const hasTensor = a instanceof gl.Tensor || b instanceof gl.Tensor;
    if (!hasTensor || typeof a === "string" || typeof b === "string") {
      this.operands[site] |= Operand.plain;
      const [left, right] = hasTensor ? [String(a), String(b)] : [a, b];
      return PLAIN[operation](left as number, right as number);
    }
    this.operands[site] |= Operand.tensor;
    this.at(site);
    return operation === "neg" ? gl.neg(a as gl.Tensor) : gl[operation](a as gl.Tensor, b as gl.Tensor);
  }

  /** `w -= change` writes into a parameter, as it does in PyTorch. Anything else gets a new tensor. */
  update(site: number, operation: Operation, a: unknown, b: unknown): unknown {
    if (!(isParameter(a) && operation !== "pow" && operation !== "neg")) return this.operate(site, operation, a, b);
    this.operands[site] |= Operand.parameter;
    this.at(site);
    return a[`${operation}_`](b as gl.Tensor);
  }

  name<T>(site: number, value: T): T {
    if (typeof value !== "object" || !this.isNaming) return value;
    const name = this.sites[site].name as string;
    if (value instanceof gl.Tensor) {
      gl.label(value, name, this.source(site));
      this.tensors.delete(site);
      this.tensors.set(site, value);
    } else if (value instanceof gl.nn.Module) {
      this.containers.set(name, value);
    } else if (Array.isArray(value) && (isParameter(value[0]) || value[0] instanceof gl.nn.Module)) {
      this.containers.set(name, value);
      for (const [at, item] of value.entries()) gl.label(item, `${name}[${at}]`, this.source(site));
    }
    return value;
  }

  /** Starts a function call or a whole loop. */
  enter(site: number): void {
    this.checkDeadline();
    const { name } = this.sites[site];
    const leaveGroup = name ? gl.enterGroup(name, this.source(site)) : undefined;
    this.levels.push({ caller: this.site, backwardsBefore: this.backwards, leaveGroup });
  }

  iterate(site: number): void {
    this.at(site);
    const loop = this.levels.at(-1);
    // A few passes are drawn together, as when gradients are accumulated. More than that is training.
    if (loop && this.backwards - loop.backwardsBefore >= 4) this.hooks.onTrainingLoop();
    this.enter(site);
  }

  leave(): void {
    const level = this.levels.pop();
    level?.leaveGroup?.();
    this.site = level?.caller ?? 0;
  }

  resetDeadline(): void {
    this.checkedAt = performance.now();
    this.millisecondsSpent = 0;
  }

  checkDeadline(): void {
    const seconds = this.backwards ? LIMITS.trainingSeconds : LIMITS.seconds;
    const now = performance.now();
    // A long gap may be the machine sleeping. If it is the code, the page's watchdog ends it.
    this.millisecondsSpent += Math.min(now - this.checkedAt, 1000);
    this.checkedAt = now;
    if (this.millisecondsSpent < 1000 * seconds) return;
    const advice = this.backwards ? "To train for longer, pass one step to train()." : "Does this loop ever end?";
    throw new Error(`Stopped after ${seconds} seconds. ${advice}`);
  }
}

export function isParameter(value: unknown): value is gl.Tensor {
  return value instanceof gl.Tensor && !isDisposed(value) && value.requiresGrad && value.isLeaf;
}

/** The code may free a tensor that it has named, with `dispose` or `scope`. Any use of it then throws. */
export function isDisposed(tensor: gl.Tensor): boolean {
  try {
    return !tensor.dtype;
  } catch {
    return true;
  }
}

function isStateless(method: string, receiver: unknown): boolean {
  if (receiver === Math) return method !== "random";
  if (method === "step") return receiver instanceof gl.optim.Optimizer;
  if (STATELESS.has(method)) return true;
  if (Array.isArray(receiver)) return method === "slice";
  // The receiver is unknown where it is the result of another call.
  if (receiver === undefined || receiver instanceof gl.Tensor) return method in gl.Tensor.prototype;
  const member = Reflect.get(Object(receiver), method);
  return [gl, gl.optim, gl.nn.Module.prototype].some((home) => Reflect.get(home, method) === member);
}
