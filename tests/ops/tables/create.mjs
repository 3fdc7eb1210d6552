// Making, copying and describing tensors.

import { build, plain, range } from "../plain.mjs";

const NEGATIVE_SIZE = /not negative/;
const dtypeOf = (d) => d.pick("float32", "int32", "bool");
const filled = (shape, value, dtype) => build(shape, () => (dtype === "bool" ? value !== 0 : value), dtype);
const spaced = (start, end, steps) => range(steps).map((i) => start + ((end - start) * i) / Math.max(steps - 1, 1));

const constant = (value) => ({
  args: (d) => [d.shape(), { dtype: dtypeOf(d) }],
  twin: (shape, { dtype }) => filled(shape, value, dtype),
  known: [[[2, 1], filled([2, 1], value, "float32")]],
  rejects: [[[2, -1]], NEGATIVE_SIZE],
});
const like = (value) => ({
  args: (d) => [d.numbers()],
  twin: (x) => filled(x.shape, value, x.dtype),
  rejects: [[plain([1], "int32"), { requiresGrad: true }], /only floats/],
});
const identity = (method) => ({
  args: (d) => [d.numbers()],
  call: (_, x, ...surplus) => x[method](...surplus),
  twin: (x) => x,
  rejects: [[plain([1]), 1], /takes 1 arguments/],
});

export default {
  zeros: constant(0),
  ones: constant(1),
  empty: constant(0),
  full: {
    args: (d) => [d.shape(), d.integer(-2, 2), { dtype: dtypeOf(d) }],
    twin: (shape, value, { dtype }) => filled(shape, value, dtype),
    rejects: [[[1], 2 ** 31, { dtype: "int32" }], /does not fit/],
  },
  zerosLike: like(0),
  onesLike: like(1),
  fullLike: { ...like(3), args: (d) => [d.numbers(), 3], rejects: [[plain([1])], /`value` must be a number/] },
  eye: {
    args: (d) => [d.integer(0, 5), d.pick(undefined, d.integer(0, 5))],
    twin: (n, m = n) => build([n, m], ([row, column]) => row === column, "float32"),
    rejects: [[1.5], /integer/],
  },
  arange: {
    args: (d) => d.pick([d.integer(-4, 0), d.integer(0, 9), d.pick(1, 3, 0.25)], [d.integer(0, 9), -1, -2]),
    twin: (start, end, step) =>
      plain(
        range(Math.ceil((end - start) / step)).map((i) => start + i * step),
        step % 1 ? "float32" : "int32",
      ),
    known: [
      [[3], plain([0, 1, 2], "int32")],
      [[1, 3, { dtype: "float64" }], plain([1, 2], "float64")],
    ],
    rejects: [[0, 5, -1], /do not lead/],
  },
  linspace: {
    args: (d) => [d.uniform(-3, 3), d.uniform(-3, 3), d.integer(0, 9)],
    twin: (...args) => plain(spaced(...args), "float32"),
    rejects: [[0, 1, -1], NEGATIVE_SIZE],
  },
  logspace: {
    args: (d) => [d.uniform(-3, 3), d.uniform(-3, 3), d.integer(0, 9), { base: d.pick(undefined, 2) }],
    twin: (start, end, steps, { base = 10 }) =>
      plain(
        spaced(start, end, steps).map((x) => base ** x),
        "float32",
      ),
    rejects: [[0, 1], /`steps` must be/],
  },

  clone: identity("clone"),
  contiguous: identity("contiguous"),
  detach: { ...identity("detach"), gradient: false },
  to: {
    args: (d) => [d.numbers(), d.pick("int32", "bool")],
    call: (_, x, target) => x.to(target),
    twin: (x, dtype) => build(x.shape, (at) => (dtype === "bool" ? x.at(at) !== 0 : Math.trunc(x.at(at))), dtype),
    rejects: [[plain([1]), "float16"], /a dtype such as/],
  },
  isContiguous: {
    ...identity("isContiguous"),
    args: (d) => [d.numbers(d.shape({ rank: 2, least: 2 }))],
    call: (_, x, ...surplus) => [x.clone().isContiguous(...surplus), x.clone().transpose(0, 1).isContiguous()],
    twin: () => [true, false],
    reads: true,
  },
  toString: {
    ...identity("toString"),
    args: (d) => [d.int([3], 0, 9)],
    twin: (x) => `tensor([${x.data.join(", ")}], shape=[3], dtype=int32)`,
    reads: true,
  },
};
