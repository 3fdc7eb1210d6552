// Layers as functions: dense, convolution, pooling, resizing, normalisation and attention.

import { build, indices, plain, range, total } from "../plain.mjs";

const ones = (...shape) => build(shape, () => 1);
const mean = (values) => total(values) / values.length;
const pair = (d, low, high) => [d.integer(low, high), d.integer(low, high)];
const maybe = (d, shape) => d.pick(undefined, d.float(shape));
const images = (d, channels, least) => d.float([d.integer(1, 2), channels, ...pair(d, least, least + 3)]);

/** Where tap `tap` of the window at `place` reads, for each spatial dim. */
const reads = (place, tap, { stride, padding, dilation = [1, 1] }) =>
  place.map((at, axis) => at * stride[axis] + tap[axis] * dilation[axis] - padding[axis]);

const isInside = (x, place) => place.every((at, axis) => at >= 0 && at < x.shape[2 + axis]);

/** How many windows fit along each spatial dim. */
const fitting = (x, kernel, { stride, padding, dilation = [1, 1], ceilMode }) =>
  kernel.map((size, axis) => {
    const room = x.shape[2 + axis] + 2 * padding[axis] - dilation[axis] * (size - 1) - 1;
    const last = (ceilMode ? Math.ceil : Math.floor)(room / stride[axis]);
    return ceilMode && last * stride[axis] >= x.shape[2 + axis] + padding[axis] ? last : last + 1;
  });

function convolution(dims) {
  return (d) => {
    const sizes = (low, high) => pair(d, low, high).slice(0, dims);
    const [groups, reading, writing] = [d.integer(1, 2), ...pair(d, 1, 2)];
    const weight = d.float([groups * writing, reading, ...sizes(1, 3)]);
    const options = { stride: sizes(1, 2), padding: sizes(0, 2), dilation: sizes(1, 2), groups };
    const x = d.float([d.integer(1, 2), groups * reading, ...sizes(5, 7)]);
    return [x, weight, { bias: maybe(d, [groups * writing]), ...options }];
  };
}

function convolved(x, weight, options) {
  const [filters, channels, ...kernel] = weight.shape;
  return build([x.shape[0], filters, ...fitting(x, kernel, options)], ([n, filter, ...place]) => {
    const first = Math.floor(filter / (filters / options.groups)) * channels;
    const terms = indices([channels, ...kernel]).map(([channel, ...tap]) => {
      const at = reads(place, tap, options);
      return isInside(x, at) ? x.at([n, first + channel, ...at]) * weight.at([filter, channel, ...tap]) : 0;
    });
    return total(terms) + (options.bias?.at([filter]) ?? 0);
  });
}

function transposed(x, weight, options) {
  const { stride, padding, dilation, outputPadding, groups, bias } = options;
  const [channels, filters, ...kernel] = weight.shape;
  const size = kernel.map(
    (k, i) => (x.shape[2 + i] - 1) * stride[i] - 2 * padding[i] + dilation[i] * (k - 1) + outputPadding[i] + 1,
  );
  return build([x.shape[0], filters * groups, ...size], ([n, filter, ...at]) => {
    const first = (Math.floor(filter / filters) * channels) / groups;
    const terms = indices([channels / groups, ...x.shape.slice(2), ...kernel]).map(([c, row, column, ...tap]) => {
      const arrives = reads([row, column], tap, options).every((place, axis) => place === at[axis]);
      return arrives ? x.at([n, first + c, row, column]) * weight.at([first + c, filter % filters, ...tap]) : 0;
    });
    return total(terms) + (bias?.at([filter]) ?? 0);
  });
}

function pooling(d, extra) {
  const kernel = pair(d, 2, 3);
  return [images(d, 2, 5), kernel, { stride: pair(d, 1, 3), padding: pair(d, 0, 1), ceilMode: d.flag(), ...extra }];
}

/** `combine` gets a window's elements, and the number of its taps that lie within the padding. */
const pooled = (combine) => (x, kernel, options) =>
  build([...x.shape.slice(0, 2), ...fitting(x, kernel, options)], ([n, c, ...place]) => {
    const taps = indices(kernel).map((tap) => reads(place, tap, options));
    const padded = taps.filter((at) => at.every((i, axis) => i < x.shape[2 + axis] + options.padding[axis]));
    const values = taps.filter((at) => isInside(x, at)).map((at) => x.at([n, c, ...at]));
    return combine(values, padded.length, options);
  });

/** `sources(from, to, i)` lists the `[index, weight]` that element `i` of a resized dim is made of. */
const resized = (x, size, sources) =>
  build([...x.shape.slice(0, 2), ...size], ([n, c, ...place]) => {
    const [rows, columns] = place.map((i, axis) => sources(x.shape[2 + axis], size[axis], i));
    return total(rows.flatMap(([row, a]) => columns.map(([column, b]) => x.at([n, c, row, column]) * a * b)));
  });

/** Normalises the elements that share a `key`, then applies the weight and bias at `slot`. */
function normalised(x, { weight, bias, eps }, key, slot = (index) => index) {
  const all = indices(x.shape);
  return build(x.shape, (index) => {
    const peers = all.filter((other) => String(key(other)) === String(key(index))).map((other) => x.at(other));
    const centre = mean(peers);
    const deviation = Math.sqrt(mean(peers.map((value) => (value - centre) ** 2)) + eps);
    return ((x.at(index) - centre) / deviation) * (weight?.at(slot(index)) ?? 1) + (bias?.at(slot(index)) ?? 0);
  });
}

const affine = (d, shape) => ({ weight: maybe(d, shape), bias: maybe(d, shape), eps: d.pick(0.01, 0.5) });
const channelOf = ([, channel]) => [channel];
const signals = (d, channels) => d.float([d.integer(2, 3), channels, ...d.shape({ maxRank: 1, least: 1 })]);

function attended(query, key, value, { attnMask, isCausal, scale = query.shape.at(-1) ** -0.5 }) {
  return build([...query.shape.slice(0, -1), value.shape.at(-1)], (index) => {
    const [batch, [row, column]] = [index.slice(0, -2), index.slice(-2)];
    const weights = range(key.shape.at(-2)).map((k) => {
      const score = total(range(key.shape.at(-1)).map((f) => query.at([...batch, row, f]) * key.at([...batch, k, f])));
      const mask = attnMask?.at([...batch, row, k]) ?? 0;
      const isBarred = (isCausal && k > row) || (attnMask?.dtype === "bool" && !mask);
      return isBarred ? 0 : Math.exp(score * scale + mask);
    });
    return total(weights.map((weight, k) => weight * value.at([...batch, k, column]))) / (total(weights) || 1);
  });
}

const ONE_OPENING = build([2, 2], ([row, column]) => (column > row ? 0 : -Infinity));

export default {
  linear: {
    args(d) {
      const [x, outputs] = [d.float(d.shape({ rank: 1, maxRank: 3 })), d.integer(1, 5)];
      return [x, d.float([outputs, x.shape.at(-1)]), { bias: maybe(d, [outputs]) }];
    },
    twin: (x, weight, { bias }) =>
      build(x.shape.with(-1, weight.shape[0]), (index) => {
        const row = x.line(index, x.ndim - 1);
        return total(row.map((value, i) => value * weight.at([index.at(-1), i]))) + (bias?.at(index) ?? 0);
      }),
    rejects: [[ones(2, 3), ones(4, 2)], /expects an input of shape \[…, 2\]/],
  },
  conv1d: {
    args: convolution(1),
    twin: convolved,
    known: [[[plain([[1, 2, 3]]), plain([[[1, 10]]]), { padding: "same" }], plain([[21, 32, 3]])]],
    rejects: [[ones(1, 3, 5), ones(2, 2, 1)], /expects 2 input channels, got 3/],
  },
  conv2d: {
    args: convolution(2),
    twin: convolved,
    rejects: [[ones(1, 3, 5, 2), ones(4, 3, 3, 3)], /window that spans 3 does not fit/],
  },
  "conv2d whose stride leaves rows over": {
    args: (d) => [d.float([1, 3, 16, 16]), d.float([1, 3, 7, 7]), { stride: [2, 2], padding: [3, 3], groups: 1 }],
    twin: convolved,
    rejects: [[ones(1, 1, 4, 4), ones(1, 1, 2, 2), { stride: 2, padding: "same" }], /stride of 1/],
  },
  convTranspose2d: {
    args(d) {
      const [groups, filters, stride] = [d.integer(1, 2), d.integer(1, 2), pair(d, 1, 3)];
      const outputPadding = stride.map((step) => d.integer(0, step - 1));
      const options = { stride, outputPadding, padding: pair(d, 0, 1), dilation: pair(d, 1, 2), groups };
      const weight = d.float([2, filters, ...pair(d, 1, 3)]);
      return [d.float([d.integer(1, 2), 2, 3, 3]), weight, { bias: maybe(d, [filters * groups]), ...options }];
    },
    twin: transposed,
    rejects: [[ones(1, 1, 2, 2), ones(1, 1, 2, 2), { outputPadding: 1 }], /less than the stride/],
  },
  maxPool2d: {
    args: (d) => pooling(d, { dilation: pair(d, 1, 2) }),
    twin: pooled((values) => Math.max(...values)),
    rejects: [[ones(1, 4, 4), 2, { padding: 2 }], /at most half/],
  },
  avgPool2d: {
    args: (d) => pooling(d, { countIncludePad: d.flag(), divisorOverride: d.pick(undefined, undefined, 3) }),
    twin: pooled(
      (values, padded, { countIncludePad, divisorOverride }) =>
        total(values) / (divisorOverride ?? (countIncludePad ? padded : values.length)),
    ),
    rejects: [[ones(1, 4, 4), 5], /does not fit/],
  },
  adaptiveAvgPool2d: {
    args: (d) => [images(d, 2, 3), d.pick([1, 1], pair(d, 1, 7))],
    twin: (x, size) =>
      resized(x, size, (from, to, i) => {
        const [start, end] = [Math.floor((i * from) / to), Math.ceil(((i + 1) * from) / to)];
        return range(end - start).map((k) => [start + k, 1 / (end - start)]);
      }),
    rejects: [[ones(4, 4), 2], /\[channels, height, width\]/],
  },
  "interpolate to the nearest": {
    args: (d) => [images(d, 2, 1), { size: pair(d, 1, 8) }],
    twin: (x, { size }) => resized(x, size, (from, to, i) => [[Math.floor((i * from) / to), 1]]),
    rejects: [[ones(1, 1, 2, 2)], /either `size` or `scaleFactor`/],
  },
  "interpolate linearly": {
    args: (d) => [images(d, 2, 1), { size: pair(d, 2, 8), mode: "bilinear", alignCorners: d.flag() }],
    twin: (x, { size, alignCorners }) =>
      resized(x, size, (from, to, i) => {
        const at = alignCorners ? (i * (from - 1)) / (to - 1) : ((i + 0.5) * from) / to - 0.5;
        return range(from).map((k) => [k, Math.max(0, 1 - Math.abs(k - Math.min(Math.max(at, 0), from - 1)))]);
      }),
    known: [[[plain([[[0, 4]]]), { scaleFactor: 2, mode: "linear" }], plain([[[0, 1, 3, 4]]])]],
    rejects: [[ones(1, 1, 2), { size: 3, mode: "bilinear" }], /2 more dims/],
  },
  "batchNorm in training": {
    args: (d) => [signals(d, 3), null, null, { training: true, ...affine(d, [3]) }],
    twin: (x, _mean, _variance, options) => normalised(x, options, channelOf, channelOf),
    rejects: [[ones(1, 3), null, null, { training: true }], /more than one value/],
  },
  "batchNorm in inference": {
    args: (d) => [signals(d, 3), d.float([3]), d.float([3], 0.5, 2), affine(d, [3])],
    twin: (x, centre, variance, { weight, bias, eps }) =>
      build(x.shape, (index) => {
        const at = channelOf(index);
        const standard = (x.at(index) - centre.at(at)) / Math.sqrt(variance.at(at) + eps);
        return standard * (weight?.at(at) ?? 1) + (bias?.at(at) ?? 0);
      }),
    rejects: [[ones(2, 3), null, null], /running mean/],
  },
  layerNorm: {
    args(d) {
      const x = d.float(d.shape({ rank: 1, maxRank: 3 }));
      const shape = x.shape.slice(d.integer(0, x.ndim - 1));
      return [x, shape, affine(d, shape)];
    },
    twin: (x, shape, options) => normalised(x, options, (index) => index.slice(0, -shape.length)),
    rejects: [[ones(3, 5), [3]], /last dims of the input to be \[3\]/],
  },
  groupNorm: {
    args: (d) => [signals(d, 4), d.pick(1, 2, 4), affine(d, [4])],
    twin: (x, groups, options) => normalised(x, options, ([n, c]) => [n, Math.floor((c * groups) / 4)], channelOf),
    rejects: [[ones(2, 4), 3], /4 channels do not make 3 equal groups/],
  },
  scaledDotProductAttention: {
    args(d) {
      const [batch, [queries, keys], features] = [d.pick([], [2], [2, 2]), pair(d, 1, 4), d.integer(1, 3)];
      const masks = [d.bool([queries, keys]), d.float(d.within([...batch, queries, keys]))];
      const options = d.pick({}, { isCausal: true }, ...masks.map((attnMask) => ({ attnMask })));
      const rows = (...shape) => d.float([...batch, ...shape]);
      return [
        rows(queries, features),
        rows(keys, features),
        rows(keys, 2),
        { scale: d.pick(undefined, 0.3), ...options },
      ];
    },
    twin: attended,
    known: [[[ones(2, 1), ones(2, 1), plain([[3], [5]]), { attnMask: ONE_OPENING }], plain([[5], [0]])]],
    rejects: [[ones(3, 2), ones(4, 2), ones(5, 2)], /4 keys and 5 values/],
  },
};
