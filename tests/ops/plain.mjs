// Tensors as plain JavaScript arrays, in which the tables write their arguments and their twins.

export const count = (shape) => shape.reduce((product, size) => product * size, 1);
export const range = (length) => Array.from({ length }, (_, i) => i);
export const total = (values) => values.reduce((sum, value) => sum + value, 0);

/** A `dtype` of "float" stands for whichever float type the runner is checking. */
export class Plain {
  constructor(shape, data, dtype = "float") {
    Object.assign(this, { shape, data: data.map(Number), dtype });
  }

  get ndim() {
    return this.shape.length;
  }

  /** The element at `index`, which may be that of a shape this one broadcasts to. */
  at(index) {
    const own = index.slice(index.length - this.ndim);
    return this.data[this.shape.reduce((flat, size, dim) => flat * size + (size === 1 ? 0 : own[dim]), 0)];
  }

  /** `dim`, counted from the start. */
  dim(dim) {
    return dim < 0 ? dim + Math.max(this.ndim, 1) : dim;
  }

  /** The elements along `dim` that pass through `index`. */
  line(index, dim) {
    return range(this.shape[dim]).map((i) => this.at(index.with(dim, i)));
  }

  reshaped(shape) {
    return new Plain(shape, this.data, this.dtype);
  }
}

/** Every index of `shape`, in row-major order. */
export function indices(shape) {
  return shape.reduce((heads, size) => heads.flatMap((head) => range(size).map((i) => [...head, i])), [[]]);
}

export function build(shape, element, dtype) {
  return new Plain(shape, indices(shape).map(element), dtype);
}

/** From nested arrays. */
export function plain(nested, dtype) {
  const shape = [];
  for (let first = nested; Array.isArray(first); first = first[0]) shape.push(first.length);
  return new Plain(shape, [nested].flat(Infinity), dtype);
}

export function broadcast(...shapes) {
  const rank = Math.max(0, ...shapes.map((shape) => shape.length));
  return range(rank).map((dim) => shapes.map((shape) => shape.at(dim - rank) ?? 1).find((size) => size !== 1) ?? 1);
}

/** The twin that applies `f` to each element of operands that broadcast. Other arguments reach `f` as they are. */
export function elementwise(f, dtype) {
  return (...args) => {
    const tensors = args.filter((arg) => arg instanceof Plain);
    const element = (index) => f(...args.map((arg) => (arg instanceof Plain ? arg.at(index) : arg)));
    return build(broadcast(...tensors.map(({ shape }) => shape)), element, dtype ?? tensors[0].dtype);
  };
}

/** The twin that gives `f` the elements of each group that `{ dim, keepdim }` reduces, and the options. */
export function reduction(f, dtype) {
  return (x, options = {}) => {
    const dims = options.dim === undefined ? range(x.ndim) : [options.dim].flat().map((dim) => x.dim(dim));
    const kept = x.shape.map((size, dim) => (dims.includes(dim) ? 1 : size));
    const offsets = indices(x.shape.map((size, dim) => (dims.includes(dim) ? size : 1)));
    const group = (index) => offsets.map((offset) => x.at(index.map((i, dim) => i + offset[dim])));
    const result = build(kept, (index) => f(group(index), options), dtype ?? x.dtype);
    return options.keepdim ? result : result.reshaped(kept.filter((_, dim) => !dims.includes(dim)));
  };
}

/** Replaces each line along `dim` with the `length` values that `f` makes of it. */
export function alongDim(x, dim, f, { dtype = x.dtype, length = x.shape.at(dim) } = {}) {
  const axis = x.dim(dim);
  return build(x.shape.with(axis, length), (index) => f(x.line(index, axis))[index[axis]], dtype);
}
