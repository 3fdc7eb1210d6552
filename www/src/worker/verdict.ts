// Judges a hand-derived gradient, and names the likely slip.
import { formatIndex, sizeOf, unravel } from "../numbers.ts";

export interface Numbers {
  shape: number[];
  values: Float64Array;
}

/** The slopes on each side of one cell, from float64 finite differences. */
export interface Slopes {
  index: number;
  left: number;
  right: number;
}

export interface Evidence {
  yours: Numbers;
  autodiff: Numbers;
  slopes: Slopes[];
  /** How many values each mean in the loss is taken over. */
  meanSizes: number[];
}

/** Wide enough for float32 arithmetic in another order, and for an answer typed to three digits. */
const RELATIVE = 2e-3;

const digits = (value: number): string => String(Number(value.toPrecision(4))).replace("-", "−");
const shapeText = (shape: number[]): string => `[${shape.join(", ")}]`;
const squeezed = (shape: number[]): string => shape.filter((length) => length !== 1).join();

export const centralSlope = ({ left, right }: Slopes): number => (left + right) / 2;

export function judge(evidence: Evidence): { isRight: boolean; verdict: string } {
  const { yours, autodiff, slopes } = evidence;
  const reference = new Reference(evidence);
  const wrong = (verdict: string) => ({ isRight: false, verdict });
  const fits = squeezed(yours.shape) === squeezed(autodiff.shape);

  if (fits && reference.accepts(yours.values)) {
    const kink = slopes.find((cell) => reference.isKink(cell));
    if (!kink) return { isRight: true, verdict: "Right: it agrees with autodiff and with finite differences." };
    const where = autodiff.shape.length ? `At ${formatIndex(kink.index, autodiff.shape)}` : "Here";
    const sides = `the slope is ${digits(kink.left)} on the left and ${digits(kink.right)} on the right`;
    return { isRight: true, verdict: `Right, at a kink. ${where} ${sides}, so anything between will do.` };
  }

  for (const { values, slip } of repairs(yours, autodiff.shape)) {
    const factor = reference.factorOf(values);
    if (reference.accepts(values)) return wrong(slip);
    if (!factor || !reference.accepts(values.map((value) => value / factor))) continue;
    return wrong(`${slip} ${describeFactor(factor, evidence.meanSizes)}`.trim());
  }

  if (!fits) {
    return wrong(
      `It has shape ${shapeText(yours.shape)}. A gradient has its tensor's shape: ${shapeText(autodiff.shape)}.`,
    );
  }
  const misses = reference.misses(yours.values);
  const kink = slopes.find((cell) => cell.index === misses[0] && reference.isKink(cell));
  const where = autodiff.shape.length
    ? `${misses.length} of ${yours.values.length} cells differ. At ${formatIndex(misses[0], autodiff.shape)} you`
    : "You";
  const truth = kink
    ? `at a kink with slopes ${digits(kink.left)} and ${digits(kink.right)}`
    : `and it is ${digits(autodiff.values[misses[0]])}`;
  return wrong(
    `${where} have ${digits(yours.values[misses[0]])}, ${truth}. Is a factor or a path of the chain rule missing?`,
  );
}

/** The true gradient, with what counts as equal to it. */
class Reference {
  private readonly autodiff: Float64Array;
  private readonly slopes: Map<number, Slopes>;
  private readonly absolute: number;

  constructor({ autodiff, slopes }: Evidence) {
    this.autodiff = autodiff.values;
    this.slopes = new Map(slopes.map((cell) => [cell.index, cell]));
    const largest = (values: ArrayLike<number>) =>
      Array.from(values).reduce((max, value) => (Number.isFinite(value) ? Math.max(max, Math.abs(value)) : max), 0);
    const scale = largest(autodiff.values);
    // Where terms cancel, float32 leaves noise far above the result. Autodiff's own error says how much.
    const noise = largest(slopes.map((cell) => centralSlope(cell) - this.autodiff[cell.index]));
    const isFlat = scale === 0 || (scale < 1e-5 && noise > scale / 2);
    this.absolute = isFlat ? 1e-5 : 1e-4 * scale + (noise < 1e-6 ? 4 * noise : 0);
  }

  isKink({ left, right }: Slopes): boolean {
    return Math.abs(left - right) > 0.05 * Math.max(Math.abs(left), Math.abs(right)) + 10 * this.absolute;
  }

  private isClose(value: number, truth: number): boolean {
    return value === truth || Math.abs(value - truth) <= RELATIVE * Math.abs(truth) + this.absolute;
  }

  misses(values: Float64Array): number[] {
    return [...values.keys()].filter((index) => {
      const value = values[index];
      const cell = this.slopes.get(index);
      if (this.isClose(value, this.autodiff[index])) return false;
      if (!cell) return true;
      const between = Math.min(Math.max(value, Math.min(cell.left, cell.right)), Math.max(cell.left, cell.right));
      return !this.isClose(value, this.isKink(cell) ? between : centralSlope(cell));
    });
  }

  accepts(values: Float64Array): boolean {
    return this.misses(values).length === 0;
  }

  /** The least-squares ratio of `values` to the truth. */
  factorOf(values: Float64Array): number {
    const dot = (other: Float64Array) => this.autodiff.reduce((sum, truth, at) => sum + truth * other[at], 0);
    return dot(values) / dot(this.autodiff);
  }
}

/** Ways to turn the user's gradient into one of the right shape, each with the slip that it undoes. */
function* repairs(yours: Numbers, shape: number[]): Generator<{ values: Float64Array; slip: string }> {
  if (squeezed(yours.shape) === squeezed(shape)) yield { values: yours.values, slip: "" };
  const rank = yours.shape.length;
  const [rows, columns] = yours.shape.slice(-2);
  if (rank >= 2 && [...yours.shape.slice(0, -2), columns, rows].join() === shape.join()) {
    const values = yours.values.map((_, at) => {
      const cell = at % (rows * columns);
      return yours.values[at - cell + (cell % rows) * columns + Math.floor(cell / rows)];
    });
    yield { values, slip: "It is transposed." };
  }
  for (let mask = 1; mask < 2 ** Math.min(rank, 6); mask++) {
    const dims = [...yours.shape.keys()].filter((dim) => mask & (1 << dim));
    const kept = yours.shape.map((length, dim) => (dims.includes(dim) ? 1 : length));
    if (squeezed(kept) !== squeezed(shape) || dims.some((dim) => yours.shape[dim] === 1)) continue;
    const values = new Float64Array(sizeOf(shape));
    yours.values.forEach((value, at) => {
      values[unravel(at, yours.shape).reduce((flat, index, dim) => flat * kept[dim] + (index % kept[dim]), 0)] += value;
    });
    const over = dims.length > 1 ? `dims ${dims.join(" and ")}` : `dim ${dims[0]}`;
    yield {
      values,
      slip: `The sum over ${over} is missing: a value that was broadcast collects the gradient of every copy.`,
    };
  }
}

function describeFactor(factor: number, meanSizes: number[]): string {
  const size = Math.abs(factor);
  const near = (target: number) => Math.abs(size / target - 1) < 2 * RELATIVE;
  if (near(1)) return "The sign is flipped.";
  const sign = factor < 0 ? "The sign is flipped. " : "";
  const mean = meanSizes.find((count) => near(count));
  const ratio = Math.max(size, 1 / size);
  const amount = `${sign}It is ${digits(ratio)} times too ${size > 1 ? "large" : "small"}`;
  if (mean) return `${amount}: the loss is a mean of ${mean} values, and the division by ${mean} is missing.`;
  if (near(0.5)) return `${amount}: is the 2 from the derivative of a square missing?`;
  return `${amount}: a constant factor is off.`;
}
