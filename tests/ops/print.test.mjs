// Tensors as text.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import * as gl from "gradlens";
import { useBrowser } from "../support/browser.mjs";

await gl.init();
const { open } = await useBrowser();

const assertPrints = (tensor, ...lines) => assert.equal(String(tensor), lines.join("\n"));

test("values come with their shape and dtype", () => {
  assertPrints(gl.tensor(2.5, { requiresGrad: true }), "tensor(2.5000, shape=[], dtype=float32, requiresGrad=true)");
  assertPrints(gl.tensor([true, false]), "tensor([ true, false], shape=[2], dtype=bool)");
  assertPrints(gl.zeros([2, 0]), "tensor([], shape=[2, 0], dtype=float32)");
  assertPrints(gl.tensor([NaN, -Infinity, 1]), "tensor([      NaN, -Infinity,         1], shape=[3], dtype=float32)");
  assertPrints(gl.tensor([1e-7, 2]), "tensor([1.0000e-7,  2.0000e0], shape=[2], dtype=float32)");
  assert.equal(inspect(gl.eye(2)), `${gl.eye(2)}`);
});

test("columns line up, in the order of the view", () => {
  assertPrints(
    gl.arange(8).mul(-3).reshape([2, 2, 2]).transpose(1, 2),
    "tensor([[[  0,  -6],",
    "         [ -3,  -9]],",
    "",
    "        [[-12, -18],",
    "         [-15, -21]]], shape=[2, 2, 2], dtype=int32)",
  );
});

test("a long row wraps", () => {
  const lines = String(gl.linspace(0, 1, 100)).split("\n");
  assert.ok(lines.length > 5 && lines.slice(0, -1).every(({ length }) => length <= 80));
});

test("a large tensor shows its ends", () => {
  assertPrints(gl.arange(2000), "tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=[2000], dtype=int32)");
  assert.equal(String(gl.ones([1]).expand([40_000, 40_000])).split("\n").length, 7);
  assert.ok(String(gl.ones([1]).expand(Array(30).fill(2))).length < 100_000);
});

test("a GPU tensor prints without its values", async () => {
  const { run } = await open({ init: { device: "webgpu" } });
  assert.equal(await run((gl) => String(gl.ones([2, 3]))), "tensor(shape=[2, 3], dtype=float32, device=webgpu)");
});
