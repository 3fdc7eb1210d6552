// Reductions, scans and sorts.

import { alongDim, elementwise, plain, range, reduction, total } from "../plain.mjs";

const BAD_DIM = [[plain([1, 2]), { dim: 1 }], /dim from -1 to 0, got 1/];
const NOTHING_TO_CHOOSE = [[plain([[], []]), { dim: 1 }], /empty dim/];
const NOT_FOR_INT = [[plain([1, 2], "int32")], /expected float32 or float64/];

const product = (values) => values.reduce((all, value) => all * value, 1);
const mean = (values) => total(values) / values.length;
const variance = (values, { correction }) =>
  total(values.map((value) => (value - mean(values)) ** 2)) / (values.length - correction);
const logsumexp = (values) => Math.log(total(values.map(Math.exp)));

function norm(values, { p }) {
  const sizes = values.map(Math.abs);
  if (Math.abs(p) === Infinity) return p > 0 ? Math.max(...sizes) : Math.min(...sizes);
  return p === 0 ? sizes.filter(Boolean).length : total(sizes.map((size) => size ** p)) ** (1 / p);
}

/** `x`, and options that reduce all, one or several of its dims. */
function over(d, x, extra) {
  const dim = x.ndim === 0 ? undefined : d.pick(undefined, d.dim(x), d.dims(x));
  return [x, { dim, keepdim: d.flag(), ...extra }];
}

const full = (d) => d.shape({ least: 1 });
const choosing = (f) => ({
  args: (d) => over(d, d.numbers(full(d))),
  twin: reduction((values) => f(...values)),
  rejects: NOTHING_TO_CHOOSE,
});
const locating = (f) => ({
  args(d) {
    const x = d.numbers(d.shape({ rank: 1, least: 1 }));
    return [x, { dim: d.pick(undefined, d.dim(x)), keepdim: d.flag() }];
  },
  twin: reduction((values) => values.indexOf(f(...values)), "int32"),
  rejects: NOTHING_TO_CHOOSE,
});
const quantifying = (method) => ({
  args: (d) => over(d, d.flag() ? d.bool() : d.int()),
  twin: reduction((values) => values[method](Boolean), "bool"),
  rejects: BAD_DIM,
});
const spread = (f) => ({
  args: (d) => over(d, d.float(d.shape({ rank: 1, least: 3 })), { correction: d.pick(0, 1, 1.5) }),
  twin: reduction(f),
  rejects: NOT_FOR_INT,
});
const running = (f) => ({
  args(d) {
    const x = d.numbers(d.shape({ rank: 1 }));
    return [x, d.dim(x)];
  },
  twin: (x, dim) => alongDim(x, dim, (row) => row.map((_, i) => f(row.slice(0, i + 1)))),
  rejects: [[plain([1, 2]), 1], BAD_DIM[1]],
});

function sortable(d) {
  const x = d.numbers(d.shape({ rank: 1 }));
  return [x, { dim: d.dim(x), descending: d.flag() }];
}

function sorted(x, { dim, descending }, length) {
  const order = (row) => range(row.length).sort((i, k) => (descending ? row[k] - row[i] : row[i] - row[k]));
  const values = alongDim(x, dim, (row) => order(row).map((i) => row[i]), { length });
  return [values, alongDim(x, dim, order, { dtype: "int32", length })];
}

export default {
  sum: {
    args: (d) => over(d, d.numbers()),
    twin: reduction(total),
    known: [[[plain([true, true], "bool")], plain(2, "int32")]],
    rejects: [[plain([[1]]), [0, -2]], /appears twice/],
  },
  mean: { args: (d) => over(d, d.float(full(d))), twin: reduction(mean), rejects: NOT_FOR_INT },
  prod: { args: (d) => over(d, d.float(d.shape(), -1.5, 1.5)), twin: reduction(product), rejects: BAD_DIM },
  max: choosing(Math.max),
  min: choosing(Math.min),
  argmax: locating(Math.max),
  argmin: locating(Math.min),
  any: quantifying("some"),
  all: quantifying("every"),
  var: spread(variance),
  std: spread((values, options) => Math.sqrt(variance(values, options))),
  logsumexp: {
    args(d) {
      const x = d.float(d.shape({ rank: 1, least: 1 }));
      return [x, d.dims(x), { keepdim: d.flag() }];
    },
    twin: (x, dim, options) => reduction(logsumexp)(x, { dim, ...options }),
    known: [
      [
        [
          plain([
            [1000, 1000],
            [-Infinity, -Infinity],
          ]),
          1,
        ],
        plain([1000 + Math.LN2, -Infinity]),
      ],
      [[plain([[], []]), 1], plain([-Infinity, -Infinity])],
    ],
    rejects: [[plain([1, 2])], /`dim` must be/],
  },
  norm: {
    args: (d) => over(d, d.float(full(d)), { p: d.pick(2, 2, 0, 1, 3, 1.5, -1, Infinity, -Infinity) }),
    twin: reduction(norm),
    rejects: NOT_FOR_INT,
  },
  normalize: {
    args(d) {
      const x = d.float(d.shape({ rank: 1, least: 1 }));
      return [x, { p: d.pick(1, 2, 3), dim: d.dim(x) }];
    },
    twin: (x, options) => elementwise((a, b) => a / b)(x, reduction(norm)(x, { ...options, keepdim: true })),
    known: [[[plain([[0, 0]])], plain([[0, 0]])]],
    rejects: BAD_DIM,
  },
  cumsum: running(total),
  cumprod: running(product),
  argsort: { args: sortable, twin: (x, options) => sorted(x, options)[1], rejects: BAD_DIM },
  sort: {
    args: sortable,
    twin: (x, options) => sorted(x, options),
    known: [[[plain([NaN, 2, 1])], [plain([1, 2, NaN]), plain([2, 1, 0], "int32")]]],
    rejects: BAD_DIM,
  },
  topk: {
    args(d) {
      const [x, { dim, descending }] = sortable(d);
      return [x, d.integer(0, x.shape.at(dim)), { dim, largest: descending }];
    },
    twin: (x, k, { dim, largest }) => sorted(x, { dim, descending: largest }, k),
    rejects: [[plain([1, 2]), 3], /at most 2, got 3/],
  },
};
