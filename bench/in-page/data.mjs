// Seeded numbers in PyTorch's layouts, so that every library works on the same ones.

/**
 * @typedef {{ shape: number[], values: Float32Array | Int32Array, classes?: number }} Values
 * @typedef {{ mean: Values, variance: Values, scale: Values, shift: Values }} Norm
 * @typedef {{ weight: Values, bias?: Values, norm?: Norm, groups?: number }} Layer
 */

export const LEARNING_RATE = 1e-3;
export const EPSILON = 1e-5;

/** @param {number[]} shape */
export const countOf = (shape) => shape.reduce((product, size) => product * size, 1);

export class Data {
  #state = 0x2545f491;

  /** Xorshift, scaled to [0, 1). */
  #next() {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  /** @returns {Values} */
  uniform(shape, low = -1, high = -low) {
    return { shape, values: new Float32Array(countOf(shape)).map(() => low + (high - low) * this.#next()) };
  }

  /** @returns {Values} */
  indices(shape, limit) {
    return { shape, values: new Int32Array(countOf(shape)).map(() => limit * this.#next()) };
  }

  /** @returns {Values} Class labels, which a library may expand to one-hot rows. */
  labels(count, classes) {
    return { ...this.indices([count], classes), classes };
  }

  /** @returns {Values} A symmetric matrix whose diagonal dominates, and so is positive definite. */
  positiveDefinite(size) {
    const { shape, values } = this.uniform([size, size]);
    const entry = (row, column) =>
      row === column ? size : values[Math.min(row, column) * size + Math.max(row, column)];
    return { shape, values: values.map((_, i) => entry(Math.floor(i / size), i % size)) };
  }

  /** @returns {Layer} Its weight is `[from, to]`. */
  dense(from, to) {
    return { weight: this.uniform([from, to], -Math.sqrt(3 / from)), bias: this.uniform([to], -0.1) };
  }

  /** @returns {Layer} */
  conv({ from, to, kernel, groups = 1, bias = true, norm = false }) {
    const near = (centre) => this.uniform([to], centre - 0.1, centre + 0.1);
    const fanIn = (from / groups) * kernel ** 2;
    return {
      groups,
      weight: this.uniform([to, from / groups, kernel, kernel], -Math.sqrt(3 / fanIn)),
      bias: bias ? near(0) : undefined,
      norm: norm ? { mean: near(0), variance: near(1), scale: near(1), shift: near(0) } : undefined,
    };
  }
}

/**
 * A layer's weight and bias with its batch norm multiplied in, for the libraries that do not do that themselves.
 * @param {Layer} layer
 * @returns {Values[]}
 */
export function foldNorm({ weight, bias, norm }) {
  if (!norm) return [weight, bias];
  const factors = norm.scale.values.map((scale, c) => scale / Math.sqrt(norm.variance.values[c] + EPSILON));
  const perChannel = weight.values.length / factors.length;
  const offsets = factors.map(
    (factor, c) => ((bias?.values[c] ?? 0) - norm.mean.values[c]) * factor + norm.shift.values[c],
  );
  return [
    { shape: weight.shape, values: weight.values.map((value, i) => value * factors[Math.floor(i / perChannel)]) },
    { shape: [factors.length], values: offsets },
  ];
}
