// What a write in place means for views, copies and gradients.

import { gives, gradientOf, throws } from "../scenario.mjs";

const MATRIX = [
  [1, 2],
  [3, 4],
];

const VIEWS = {
  detach: (x) => x.detach(),
  t: (x) => x.t(),
  reshape: (x) => x.reshape([4]),
  flatten: (x) => x.flatten(),
  unsqueeze: (x) => x.unsqueeze(0).squeeze(),
  slice: (x) => x.slice([null, null, -1]),
  split: (x) => x.split(2)[0],
};

/** Each is called so that it has nothing to change, which is when returning a view would be tempting. */
const COPIES = {
  clone: (x) => x.clone(),
  tile: (x) => x.tile([1]),
  repeatInterleave: (x) => x.repeatInterleave(1, 0),
  flip: (x) => x.flip([]),
  roll: (x) => x.roll(0),
  pad: (x) => x.pad([0, 0]),
  cat: (x, gl) => gl.cat([x]),
  addN: (x, gl) => gl.addN([x]),
  sum: (x) => x.unsqueeze(0).sum(0),
  setSlice: (x) => x.setSlice(x),
  tensor: (x, gl) => gl.tensor(x),
};

/** Writes to a tensor and then to `derive` of it. */
const writingToBoth = (derive) => (gl, input) => {
  const base = input.clone();
  const derived = derive(base, gl);
  base.add_(1);
  derived.mul_(10);
  return [base, derived.sum()];
};

const each = (table, entry) => Object.fromEntries(Object.entries(table).map(([op, derive]) => entry(op, derive)));

export default {
  ...each(VIEWS, (op, view) => [
    `${op} shares data both ways`,
    gives(
      [MATRIX],
      writingToBoth(view),
      [
        [20, 30],
        [40, 50],
      ],
      140,
    ),
  ]),
  ...each(COPIES, (op, copy) => [
    `${op} shares no data`,
    gives(
      [MATRIX],
      writingToBoth(copy),
      [
        [2, 3],
        [4, 5],
      ],
      100,
    ),
  ]),

  "a write to a part leaves the rest": gives(
    [MATRIX],
    (_, input) => {
      const x = input.clone();
      x.diagonal().fill_(0);
      x.select(1, 1).add_(5);
      return x;
    },
    [
      [0, 7],
      [3, 5],
    ],
  ),
  "a source that overlaps its target is read first": gives(
    [[1, 2, 3, 4], MATRIX],
    (_, row, matrix) => {
      const [shifted, square] = [row.clone(), matrix.clone()];
      return [shifted.setSlice_(shifted.slice([0, 3]), [1]), square.copy_(square.t()).add_(square.t())];
    },
    [1, 1, 2, 3],
    [
      [2, 5],
      [5, 8],
    ],
  ),
  "a copy that was written from stays apart": gives(
    [MATRIX],
    (_, input) => {
      const source = input.clone();
      const target = input.zerosLike().copy_(source);
      source.zero_();
      return target;
    },
    MATRIX,
  ),
  "what was read before a write keeps the old values": gives(
    [[1, 2]],
    (_, input) => {
      const x = input.clone();
      const doubled = x.mul(2);
      x.add_(10);
      return doubled.add(x);
    },
    [13, 16],
  ),
  "a gradient uses the operand as it was": gives(
    [
      [1, 2],
      [3, 4],
    ],
    gradientOf((gl, a, b) => {
      const product = a.mul(b);
      gl.noGrad(() => b.zero_());
      a.detach().slice(0).fill_(9);
      return product;
    }),
    [3, 4],
    [1, 2],
  ),
  "a gradient uses the result as it was": gives(
    [[0, 1]],
    gradientOf((_, x) => x.exp().mul_(2).add_(1)),
    [2, 2 * Math.E],
  ),
  "an overwritten part gets no gradient": gives(
    [[1, 2, 3], 5],
    gradientOf((_, x, value) => x.mul(2).setSlice_(value, [1]).square()),
    [8, 0, 0],
    20,
  ),
  "a plain tensor takes on the history of what is written to it": gives(
    [[1, 2]],
    gradientOf((_, x) => x.zerosLike().setSlice_(x.slice(0), 1).add_(x).mul([1, 10])),
    [11, 10],
  ),

  "a leaf that requires a gradient is not written to": throws(
    [[1]],
    gradientOf((_, x) => x.add_(1)),
    /noGrad/,
  ),
  "nor is a view of one": throws(
    [[1]],
    gradientOf((_, x) => x.unsqueeze(0).zero_()),
    /noGrad/,
  ),
  "a write through part of a result is not differentiated": throws(
    [[1, 2]],
    gradientOf((_, x) => x.exp().slice(0).mul_(2)),
    /setSlice_/,
  ),
  "a view from before a recorded write is not differentiated": throws(
    [[1, 2]],
    gradientOf((_, x) => {
      const y = x.exp();
      const view = y.slice(0);
      y.mul_(2);
      return view.frac();
    }),
    /overwritten/,
  ),
  "an expanded tensor is not written to": throws([[1]], (_, x) => x.clone().expand([3]).add_(1), /share memory/),
};
