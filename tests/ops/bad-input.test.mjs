// A caller's mistake is a `TensorError` that names its cause, and the library works afterwards.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as gl from "gradlens";
import { useBrowser } from "../support/browser.mjs";

await gl.init();
const { open } = await useBrowser();
const x = gl.ones([2, 3]);
const vast = gl.ones([1]).expand([2 ** 31 - 1]);
const disposed = gl.ones([1]);
disposed.dispose();

const MISTAKES = {
  "a wrong shape": [() => x.add(gl.ones([4])), /^add of \[2, 3\], \[4\]: .*do not broadcast/],
  "a wrong dim": [() => x.sum(2), /^sum of \[2, 3\]: expected a dim from -2 to 1, got 2/],
  "a fractional dim": [() => x.sum(0.5), /`dim` must be integers, got 0.5/],
  "a wrong dtype": [() => x.gather(0, x), /index to be int32, got float32/],
  "an unknown dtype": [() => gl.zeros([1], { dtype: "int64" }), /`dtype` must be "float32"/],
  "an unknown device": [() => gl.zeros([1], { device: "cuda" }), /`device` must be "cpu" or "webgpu"/],
  "an index out of range": [() => x.indexSelect(1, [3]), /^indexSelect .*out of range/],
  "a list in place of a range": [() => x.slice([0, 1, 0, 1]), /use `take`/],
  "a ragged array": [() => gl.tensor([[1, 2], [3]]), /ragged/],
  "a negative size": [() => gl.rand([-1]), /not negative, got \[-1\]/],
  "a fractional size": [() => gl.zeros([1.5]), /got \[1.5\]/],
  "an option under another library's name": [() => x.sum({ axis: 0 }), /write `dim`/],
  "an option in another case": [() => x.sum({ keepDims: true }), /write `keepdim`/],
  "an unknown option": [() => x.relu6({ inplace: true }), /^relu6: /],
  "an option that is given twice": [() => x.clamp(0, { min: 1 }), /`min` is given twice/],
  "a missing argument": [() => x.cumsum(), /`dim` must be .*got nothing/],
  "a disposed tensor": [() => x.add(disposed), /disposed/],
  "an operator": [() => x * x, /a\.mul\(b\)/],
  "too many dims": [() => x.reshape([...Array(40).fill(1), 6]), /at most 32 dims/],
  "too many elements": [() => gl.zeros([1e5, 1e5]), /at most 2147483647 elements/],
  "too many elements for memory": [() => vast.exp(), /memory/],
  "too many parts": [() => vast.split(1), /at most 1048576 parts/],
  "too many empty parts": [() => gl.zeros([0]).chunk(1e9), /at most 1048576 parts/],
  "too long a join": [() => gl.cat([vast, vast, vast]), /at most 2147483647 elements/],
  "too much padding": [() => x.pad([2 ** 31 - 1, 2 ** 31 - 1]), /at most 2147483647 elements/],
  "too many repeats": [() => x.repeatInterleave(Array(6).fill(2 ** 30)), /at most 2147483647 elements/],
  "too long a range": [() => gl.arange(0, 1, 1e-12), /at most 2147483647 elements/],
};

for (const [name, [mistake, message]] of Object.entries(MISTAKES)) {
  test(name, () => {
    assert.throws(mistake, (error) => error instanceof gl.TensorError && message.test(error.message));
    assert.equal(x.add(1).sum().item(), 12);
  });
}

test("on the GPU", async () => {
  const { run } = await open({ init: { device: "webgpu" } });
  const [messages, afterwards] = await run(async (gl) => {
    const x = gl.ones([3]);
    const mistakes = [
      () => x.add(gl.ones([3], { device: "cpu" })),
      () => x.lerp(gl.ones([3], { device: "cpu" }), 0.5),
      () => x.to("float64"),
      () => x.equal(x),
      () => x.to("int32").oneHot(),
      () => x.indexSelect(0, [3]).cpu(),
    ];
    const messages = [];
    for (const mistake of mistakes) {
      await Promise.resolve()
        .then(mistake)
        .catch((error) => messages.push(error instanceof gl.TensorError && error.message));
    }
    return [messages, (await x.sum().cpu()).item()];
  });
  const expected = [/one device/, /one device/, /float64/, /await/, /must be on the CPU/, /out of range/];
  assert.equal(messages.length, expected.length);
  for (const [i, pattern] of expected.entries()) assert.match(messages[i], pattern);
  assert.equal(afterwards, 3);
});
