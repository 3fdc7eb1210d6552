// A long random program that keeps, drops, overwrites and revisits tensors, beside a twin in plain arrays.
// It checks that values survive every way of leaving the engine. Runs in Node and in a page.

import { generator } from "./programs.mjs";

const KEPT = 40;

const each = (f) => (a, b) => a.map((value, i) => f(value, b[i]));

/** Pairs of an op on two `int32` vectors and its twin. */
const opsOf = (gl) => [
  [(a, b) => a.add(b), each((a, b) => a + b)],
  [(a, b) => gl.scope(() => a.mul(3).sub(b.neg()).add(1)), each((a, b) => 3 * a + b + 1)],
  [gl.compile((a, b) => a.flip([0]).cumsum(0).sub(b)), (a, b) => each((a, b) => a - b)(sums(a.toReversed()), b)],
  [(a, b) => gl.cat([a.slice([5]), b.slice([0, 5])]), (a, b) => Int32Array.of(...a.subarray(5), ...b.subarray(0, 5))],
  [(a, b) => a.clone().sub_(b), each((a, b) => a - b)],
  [(a, b) => a.add(b.slice([0, 1]).mul(2)), (a, b) => a.map((value) => value + 2 * b[0])],
];

function sums(values) {
  for (let i = 1; i < values.length; i++) values[i] += values[i - 1];
  return values;
}

/** The first step at which a tensor of `length` elements differs from its twin, or null. */
export async function firstDifference(gl, { seed, length, steps }) {
  const [below, ops] = [generator(seed), opsOf(gl)];
  const fresh = () => {
    const twin = Int32Array.from({ length }, () => below(100));
    return { tensor: gl.tensor(twin), twin };
  };
  const isIntact = async ({ tensor, twin }) => (await tensor.cpu()).toTypedArray().every((x, i) => x === twin[i]);
  const kept = Array.from({ length: KEPT }, fresh);
  // Most steps use the first few places, so the others go cold.
  const place = () => below(below(12) === 0 ? KEPT : 4);
  for (let step = 0; step < steps; step++) {
    const [a, b, action] = [kept[place()], kept[place()], below(40)];
    if (action === 0) {
      if (!(await isIntact(kept[below(KEPT)]))) return step;
    } else if (action < 4) {
      a.tensor.add_(b.tensor);
      a.twin = each((a, b) => a + b)(a.twin, b.twin);
    } else {
      const [op, twin] = ops[below(ops.length)];
      const result = action === 4 ? fresh() : { tensor: op(a.tensor, b.tensor), twin: twin(a.twin, b.twin) };
      const [replaced] = kept.splice(place(), 1, result);
      if (below(8) === 0) replaced.tensor.dispose();
    }
  }
  return (await Promise.all(kept.map(isIntact))).every(Boolean) ? null : steps;
}
