// Seeded random arguments, and tensors that hold them in random layouts.

import { build, count, indices, Plain, range } from "./plain.mjs";

export class Draw {
  /** `roomy` draws give no empty and no scalar shapes, so that one such draw exercises an op's kernels. */
  constructor(seed, { roomy = false } = {}) {
    this.state = [...String(seed)].reduce((hash, letter) => (hash * 131 + letter.charCodeAt(0)) % 2147483646, 7) + 1;
    this.roomy = roomy;
  }

  /** From Park and Miller's generator. */
  uniform(low = 0, high = 1) {
    this.state = (this.state * 48271) % 2147483647;
    return low + (high - low) * (this.state / 2147483647);
  }

  /** From `low` to `high`, both included. */
  integer(low, high) {
    return Math.floor(this.uniform(low, high + 1));
  }

  pick(...choices) {
    return choices[this.integer(0, choices.length - 1)];
  }

  flag() {
    return this.pick(false, true);
  }

  shuffled(items) {
    const keyed = items.map((item) => [this.uniform(), item]);
    return keyed.sort(([a], [b]) => a - b).map(([, item]) => item);
  }

  /** A shape of `rank` to `maxRank` dims. Now and then a dim is empty, unless sizes are at `least` 1. */
  shape({ rank = 0, maxRank = Math.max(rank, 4), least = 0 } = {}) {
    const smallest = Math.max(least, this.roomy ? 2 : Number(this.uniform() > 0.2));
    const length = this.integer(this.roomy ? Math.min(Math.max(rank, 2), maxRank) : rank, maxRank);
    return range(length).map(() => this.integer(smallest, smallest + (length > 2 ? 2 : 8)));
  }

  /** A shape that broadcasts to `shape`. */
  within(shape) {
    return shape.slice(this.pick(0, 0, this.integer(0, shape.length))).map((size) => this.pick(size, size, 1));
  }

  /** A dim of `x`, counted from either end. */
  dim(x) {
    return this.integer(-x.ndim, x.ndim - 1);
  }

  /** At least one of the dims of `x`, in any order. */
  dims(x) {
    const dims = this.shuffled(range(x.ndim)).slice(0, this.integer(1, x.ndim));
    return dims.map((dim) => this.pick(dim, dim - x.ndim));
  }

  /** Floats that `float32` holds exactly. */
  float(shape = this.shape(), low = -2, high = 2) {
    return build(shape, () => Math.fround(this.uniform(low, high)));
  }

  int(shape = this.shape(), low = -5, high = 5) {
    return build(shape, () => this.integer(low, high), "int32");
  }

  bool(shape = this.shape()) {
    return build(shape, () => this.flag(), "bool");
  }

  /** Floats, or now and then integers. */
  numbers(shape = this.shape()) {
    return this.roomy || this.uniform() > 0.25 ? this.float(shape) : this.int(shape);
  }

  /** A tensor with the values of `x`: contiguous, or a view with permuted, stepped, reversed and offset dims. */
  tensor(gl, x, { float = "float32", device = "cpu" } = {}) {
    const options = { dtype: x.dtype === "float" ? float : x.dtype, device };
    if (this.flag() || x.ndim === 0 || count(x.shape) > 1000) return gl.tensor(x.data, { shape: x.shape, ...options });
    const order = this.shuffled(range(x.ndim));
    const spans = order.map((dim) => ({ dim, margin: this.pick(0, 0, 1), step: this.pick(1, 1, 2, -1) }));
    const shape = spans.map(({ dim, margin, step }) => x.shape[dim] * Math.abs(step) + margin);
    const place = ({ dim, margin, step }, i) => margin + (step > 0 ? i * step : x.shape[dim] - 1 - i);
    // What lies between the elements is NaN, so that reading it shows.
    const data = new Float64Array(count(shape)).fill(x.dtype === "float" ? NaN : 1);
    for (const [i, index] of indices(x.shape).entries()) {
      data[spans.reduce((flat, span, k) => flat * shape[k] + place(span, index[span.dim]), 0)] = x.data[i];
    }
    const forwards = gl.tensor(data, { shape, ...options }).slice(...spans.map(({ margin }) => [margin]));
    const view = forwards.slice(...spans.map(({ step }) => [null, null, step]));
    return view.permute(range(x.ndim).map((dim) => order.indexOf(dim))).detach();
  }
}

/** `args` with each `Plain` in it, however deep, replaced by `f` of it. */
export function mapPlain(args, f) {
  if (args instanceof Plain) return f(args);
  if (Array.isArray(args)) return args.map((arg) => mapPlain(arg, f));
  if (args?.constructor !== Object) return args;
  return Object.fromEntries(Object.entries(args).map(([name, arg]) => [name, mapPlain(arg, f)]));
}
