// A check of a binary's CPU kernels that runs alike in Node and, through `run`, in a page.

/**
 * Runs kernels that are large enough to be split among threads, on whole numbers, whose sums are exact in any order.
 * Returns how many results differ from those of plain loops.
 */
export function countWrongResults(gl) {
  const [m, k, n] = [131, 257, 193];
  const numbers = (count, period) => Float32Array.from({ length: count }, (_, i) => ((i * i) % period) - 3);
  const [a, b] = [numbers(m * k, 7), numbers(k * n, 11)];
  const product = new Float32Array(m * n).map((_, at) => {
    let total = 0;
    for (let i = 0; i < k; i++) total += a[Math.floor(at / n) * k + i] * b[i * n + (at % n)];
    return total;
  });
  const long = numbers(1_000_003, 13);

  const [left, right] = [gl.tensor(a, { shape: [m, k] }), gl.tensor(b, { shape: [k, n] })];
  const cases = [
    [() => left.matmul(right), product],
    [() => gl.conv2d(right.reshape([1, k, n, 1]), left.reshape([m, k, 1, 1])), product],
    [() => gl.tensor(long).mul(2).add(1), long.map((x) => 2 * x + 1)],
    [() => gl.tensor(long).sum(), [long.reduce((total, x) => total + x)]],
  ];
  let wrong = 0;
  // A race between threads shows only now and then.
  for (let round = 0; round < 10; round++) {
    for (const [compute, expected] of cases) {
      const actual = compute().toTypedArray();
      wrong += expected.filter((value, i) => value !== actual[i]).length;
    }
  }
  return wrong;
}
