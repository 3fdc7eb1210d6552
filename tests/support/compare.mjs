// Assertions on tensors.

import assert from "node:assert/strict";

/** Asserts that two CPU tensors, or two arrays of them, agree to `tolerance` times the largest expected value. */
export function assertClose(actual, expected, label = "", tolerance = 1e-5) {
  if (Array.isArray(expected)) {
    assert.equal(actual.length, expected.length, label);
    for (const [i, item] of expected.entries()) assertClose(actual[i], item, `${label}[${i}]`, tolerance);
    return;
  }
  if (expected === null || actual === null) return assert.equal(actual, expected, label);
  assert.deepEqual([actual.shape, actual.dtype], [expected.shape, expected.dtype], label);
  const [got, wanted] = [actual.toTypedArray(), expected.toTypedArray()];
  const scale = wanted.reduce(
    (largest, value) => (Number.isFinite(value) ? Math.max(largest, Math.abs(value)) : largest),
    1,
  );
  const wrong = wanted.findIndex(
    (value, i) => !(Object.is(got[i], value) || Math.abs(got[i] - value) <= tolerance * scale),
  );
  assert.equal(wrong, -1, `${label}: element ${wrong} is ${got[wrong]}, expected ${wanted[wrong]}`);
}
