// The distributions of the random ops, and how they are seeded.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { beforeEach, test } from "node:test";
import * as gl from "gradlens";
import { ROOT, useBrowser } from "../support/browser.mjs";
import { range, total } from "./plain.mjs";

await gl.init();
const { open } = await useBrowser();
const COUNT = 60_000;

beforeEach(() => gl.manualSeed(7));

/** Checks that each integer comes up within five standard deviations of its share. */
function assertShares(draws, weights) {
  const counts = weights.map(() => 0);
  for (const draw of draws.toTypedArray()) counts[draw]++;
  assert.equal(total(counts), draws.numel);
  for (const [i, weight] of weights.entries()) {
    const share = weight / total(weights);
    const deviation = Math.sqrt(draws.numel * share * (1 - share));
    assert.ok(Math.abs(counts[i] - draws.numel * share) <= 5 * deviation, `${i} came up ${counts[i]} times`);
  }
}

const evenly = (length) => Array(length).fill(1);

test("rand and uniform_ are uniform", () => {
  assertShares(gl.rand([COUNT]).mul(16).floor(), evenly(16));
  assertShares(gl.empty([COUNT]).uniform_(-3, 5).add(3).floor(), evenly(8));
});

test("successive draws, and those of neighbouring seeds, are independent", () => {
  const quarter = () => gl.randint(4, [COUNT]);
  const first = quarter();
  assertShares(first.mul(4).add(quarter()), evenly(16));
  assertShares(first.mul(4).add(first.roll(1)), evenly(16));
  gl.manualSeed(8);
  assertShares(first.mul(4).add(quarter()), evenly(16));
});

test("randn, normal and normal_ are normal", () => {
  const distribution = (x) => x.div(Math.SQRT2).erf().add(1).div(2);
  for (const x of [gl.randn([COUNT]), gl.normal(3, 2, [COUNT]).sub(3).div(2), gl.empty([COUNT]).normal_()]) {
    assertShares(distribution(x.to("float64")).mul(50).floor(), evenly(50));
  }
});

test("randint is uniform over small and huge ranges", () => {
  assertShares(gl.randint(-2, 5, [COUNT]).add(2), evenly(7));
  const huge = gl.randint(3 * 2 ** 29, [COUNT]);
  assertShares(huge.div(2 ** 29, { roundingMode: "floor" }), evenly(3));
  assertShares(huge.remainder(8), evenly(8));
});

test("randperm puts an element anywhere", () => {
  assertShares(gl.stack(range(2000).map(() => gl.randperm(5).argmin())), evenly(5));
});

test("bernoulli and dropout keep their share", () => {
  assertShares(gl.full([COUNT], 0.3).bernoulli(), [7, 3]);
  assertShares(gl.empty([COUNT], { dtype: "bool" }).bernoulli_(0.9), [1, 9]);
  assertShares(gl.ones([COUNT]).dropout({ p: 0.75 }), [3, 0, 0, 0, 1]);
});

test("multinomial follows the weights", () => {
  const weights = [0, 1, 0, 5, 2, 2, 0];
  assertShares(gl.tensor(weights).multinomial(COUNT, { replacement: true }), weights);
  const rows = gl.tensor([1, 3, 0, 4]).expand([COUNT, 4]);
  assertShares(rows.multinomial(1), [1, 3, 0, 4]);
  const [first, second] = rows.multinomial(2).unbind(1);
  assertShares(first, [1, 3, 0, 4]);
  assertShares(second, [
    (3 / 8) * (1 / 5) + 1 / 8,
    (1 / 8) * (3 / 7) + 3 / 8,
    0,
    (1 / 8) * (4 / 7) + (3 / 8) * (4 / 5),
  ]);
});

test("an unseeded start differs from run to run", () => {
  const script = 'const gl = await import("gradlens"); await gl.init(); console.log(gl.rand([4]).toArray());';
  const draw = () => execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: ROOT }).toString();
  assert.notEqual(draw(), draw());
});

test("one seed gives the same draws in Node and on WebGPU", async () => {
  const draw = async (gl) => {
    gl.manualSeed(7);
    const weights = gl.tensor([1, 2, 3, 4, 5]);
    const exact = [gl.rand([33]), gl.randint(-5, 2 ** 30, [33]), gl.randperm(33), gl.ones([33]).dropout()];
    exact.push(weights.div(6).bernoulli(), weights.multinomial(3), weights.multinomial(33, true));
    return Promise.all([gl.randn([1000]), ...exact].map(async (draws) => (await draws.cpu()).toArray()));
  };
  const { run } = await open({ init: { device: "webgpu" } });
  const [[normal, ...exact], [normalOnGpu, ...exactOnGpu]] = [await draw(gl), await run(draw)];
  assert.deepEqual(exactOnGpu, exact);
  assert.ok(gl.tensor(normalOnGpu).allclose(normal, { atol: 1e-4 }));
});
