// Losses.

import { build, plain, range, total } from "../plain.mjs";

const BAD_LABEL = [[plain([[1, 2]]), plain([2], "int32")], /out of (the )?range/];
const BAD_SHAPES = [[plain([1, 2]), plain([1, 2, 3])], /do not broadcast/];

const anyReduction = (d) => d.pick("mean", "sum", "none");

function reduced(terms, reduction, divisor = terms.data.length) {
  return reduction === "none" ? terms : plain(total(terms.data) / (reduction === "sum" ? 1 : divisor));
}

/** A loss whose `term` gets an input, a target, and the options as they are at that element. */
function pairwise({ inputs = [-2, 2], targets = [-2, 2], options = () => ({}), term, ...entry }) {
  return {
    args(d) {
      const shape = d.shape({ least: 1 });
      return [
        d.float(shape, ...inputs),
        d.float(shape, ...targets),
        { reduction: anyReduction(d), ...options(d, shape) },
      ];
    },
    twin(x, target, { reduction, ...rest }) {
      const at = (index) => Object.fromEntries(Object.entries(rest).map(([k, v]) => [k, v?.data ? v.at(index) : v]));
      const terms = build(x.shape, (index) => term(x.at(index), target.at(index), at(index)));
      return reduced(terms, reduction, reduction === "batchmean" ? (x.shape[0] ?? 1) : undefined);
    },
    rejects: BAD_SHAPES,
    ...entry,
  };
}

const weights = (d, shape) => d.pick(undefined, d.float(d.within(shape), 0.5, 2));
const binary = (p, t, { weight = 1, posWeight = 1 }) =>
  -weight * (posWeight * t * Math.log(p) + (1 - t) * Math.log(1 - p));

const scores = (d) => d.float([d.integer(2, 4), 3, ...d.shape({ maxRank: 2, least: 1 })]);
const withoutClasses = (x) => x.shape.toSpliced(1, 1);
const classesAt = (x, index) => x.line(index.toSpliced(1, 0, 0), 1);
const logSoftmax = (row) => row.map((value) => value - Math.log(total(row.map(Math.exp))));

function labelled(d, options) {
  const x = scores(d);
  const labels = d.int(withoutClasses(x), 0, 2);
  // At least one label counts.
  labels.data[0] = 0;
  return [x, labels, { ignoreIndex: d.pick(-100, 1), ...options }];
}

const classOptions = (d) => ({ weight: d.pick(undefined, d.float([3], 0.5, 2)), reduction: anyReduction(d) });

/** The weighted cross-entropy between log-probabilities and a distribution, which is smoothed first. */
const against = (logProbs, shares, { weight, labelSmoothing = 0 }) =>
  -total(
    shares.map(
      (share, c) => (share * (1 - labelSmoothing) + labelSmoothing / 3) * logProbs[c] * (weight?.at([c]) ?? 1),
    ),
  );

const classified = (toLogProbs) => (x, labels, options) => {
  const { weight, ignoreIndex, reduction } = options;
  const terms = build(labels.shape, (index) => {
    const shares = range(3).map((c) => Number(c === labels.at(index)));
    return labels.at(index) === ignoreIndex ? 0 : against(toLogProbs(classesAt(x, index)), shares, options);
  });
  const counted = labels.data.filter((label) => label !== ignoreIndex);
  return reduced(terms, reduction, total(counted.map((label) => weight?.at([label]) ?? 1)));
};

export default {
  mseLoss: pairwise({ term: (x, t) => (x - t) ** 2 }),
  l1Loss: pairwise({ term: (x, t) => Math.abs(x - t) }),
  huberLoss: pairwise({
    options: (d) => ({ delta: d.pick(0.5, 1) }),
    term: (x, t, { delta }) => (Math.abs(x - t) < delta ? (x - t) ** 2 / 2 : delta * (Math.abs(x - t) - delta / 2)),
  }),
  binaryCrossEntropy: pairwise({
    inputs: [0.1, 0.9],
    targets: [0.1, 0.9],
    options: (d, shape) => ({ weight: weights(d, shape) }),
    term: binary,
    known: [[[plain([0, 1, 1]), plain([1, 1, 0]), { reduction: "none" }], plain([100, 0, 100])]],
    rejects: [[plain([1.5]), plain([1])], /probability is out of range/],
  }),
  binaryCrossEntropyWithLogits: pairwise({
    targets: [0, 1],
    options: (d, shape) => ({ weight: weights(d, shape), posWeight: weights(d, shape) }),
    term: (x, t, options) => binary(1 / (1 + Math.exp(-x)), t, options),
    known: [[[plain([-1000, 1000]), plain([1, 1]), { reduction: "none" }], plain([1000, 0])]],
    rejects: [[plain([[0.5], [0.5]]), plain([0, 1])], /target of the input's shape/],
  }),
  klDiv: pairwise({
    targets: [0.1, 1],
    options: (d) => ({ logTarget: d.flag(), reduction: d.pick("batchmean", anyReduction(d)) }),
    term: (x, t, { logTarget }) => (logTarget ? Math.exp(t) * (t - x) : t * (Math.log(t) - x)),
    known: [[[plain([-1, -1]), plain([0, 1]), { reduction: "none" }], plain([0, 1])]],
  }),
  crossEntropy: {
    args: (d) => labelled(d),
    twin: classified(logSoftmax),
    known: [
      [[plain([[0, -Infinity]]), plain([0], "int32")], plain(0)],
      [[plain([[1, 2]]), plain([-100], "int32")], plain(NaN)],
    ],
    rejects: BAD_LABEL,
  },
  "crossEntropy with options": {
    args: (d) => labelled(d, { ...classOptions(d), labelSmoothing: d.pick(0, 0.2) }),
    twin: classified(logSoftmax),
    rejects: [[plain([[1, 2]]), plain([1])], /expected int32 labels/],
  },
  "crossEntropy with probabilities": {
    args(d) {
      const x = scores(d);
      return [x, d.float(x.shape, 0, 1), { ...classOptions(d), labelSmoothing: d.pick(0, 0.2) }];
    },
    twin(x, target, options) {
      const term = (index) => against(logSoftmax(classesAt(x, index)), classesAt(target, index), options);
      return reduced(build(withoutClasses(x), term), options.reduction);
    },
    rejects: [[plain([[1, 2]]), plain([[0, 1]]), { ignoreIndex: 0 }], /needs labels/],
  },
  nllLoss: {
    args: (d) => labelled(d, classOptions(d)),
    twin: classified((row) => row),
    rejects: BAD_LABEL,
  },
};
