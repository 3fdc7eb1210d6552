// The gradient checker accepts every right answer, and names the slip in a wrong one.

import assert from "node:assert/strict";
import test from "node:test";
import { judge } from "../../www/src/worker/verdict.ts";

const numbers = (shape, values) => ({ shape, values: Float64Array.from(values) });
const TRUTH = [0.5, -1.25, 2, 0.125, 3, -0.75];

function verdictOn(shape, values, { truth = numbers([2, 3], TRUTH), slopes, meanSizes = [] } = {}) {
  slopes ??= Array.from(truth.values, (slope, index) => ({ index, left: slope, right: slope }));
  return judge({ yours: numbers(shape, values), autodiff: truth, slopes, meanSizes });
}

const times = (factor) => TRUTH.map((value) => value * factor);

test("accepts rounding, and a spare dim of size 1", () => {
  assert.ok(verdictOn([2, 3], times(1.0005)).isRight);
  assert.ok(verdictOn([1, 2, 3], TRUTH).isRight);
});

test("accepts float32 noise where the gradient is zero", () => {
  const truth = numbers([2], [3e-8, -1e-8]);
  const slopes = [0, 1].map((index) => ({ index, left: 1e-10, right: -1e-10 }));
  assert.ok(verdictOn([2], [0, 6e-8], { truth, slopes }).isRight);
  assert.ok(!verdictOn([2], [0, 0.01], { truth, slopes }).isRight);
});

test("holds a tiny gradient to the same standard", () => {
  const truth = numbers([2, 3], times(1e-9));
  assert.match(verdictOn([2, 3], times(3e-9), { truth }).verdict, /3 times too large/);
});

test("accepts any slope at a kink, and no other", () => {
  const options = { truth: numbers([2], [0, 1]), slopes: [{ index: 0, left: 0, right: 1 }] };
  assert.match(verdictOn([2], [0.5, 1], options).verdict, /^Right, at a kink/);
  assert.match(verdictOn([2], [2, 1], options).verdict, /At \[0\] you have 2, at a kink with slopes 0 and 1/);
});

const SLIPS = [
  [[2, 3], times(-1), /^The sign is flipped\.$/],
  [[2, 3], times(4), /4 times too large: the loss is a mean of 4 values/],
  [[2, 3], times(-4), /sign is flipped\. It is 4 times too large/],
  [[2, 3], times(0.5), /2 times too small: is the 2 from the derivative of a square/],
  [[2, 3], times(1.01), /1\.01 times too large: a constant factor/],
  [[3, 2], [0.5, 0.125, -1.25, 3, 2, -0.75], /^It is transposed\.$/],
  [[2, 2, 3], [...times(0.25), ...times(0.75)], /sum over dim 0 is missing/],
  [[5], [1, 2, 3, 4, 5], /shape \[5\].*\[2, 3\]/],
  [[2, 3], TRUTH.with(4, 7), /1 of 6 cells differ\. At \[1, 1\] you have 7, and it is 3/],
  [[2, 3], TRUTH.with(0, Number.NaN), /you have NaN/],
];

for (const [shape, values, message] of SLIPS) {
  test(`says ${message.source}`, () => {
    const { isRight, verdict } = verdictOn(shape, values, { meanSizes: [4] });
    assert.equal(isRight, false);
    assert.match(verdict, message);
  });
}
