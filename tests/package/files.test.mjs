// safetensors and .npy: files that NumPy and PyTorch wrote (see files/record.py), broken ones, and round trips.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import * as gl from "gradlens";
import { Draw } from "../ops/draw.mjs";

await gl.init();

const FLOATS = ["float32", [6], [1.5, -0, 2 ** -24, NaN, Infinity, -Infinity]];
const INT32_ENDS = ["int32", [3], [-(2 ** 31), -1, 2 ** 31 - 1]];

/** What kinds.safetensors holds. A .npy fixture's name starts with one of these. */
const KINDS = {
  float16: FLOATS,
  bfloat16: FLOATS,
  float32: FLOATS,
  float64: ["float64", [2], [0.1, 1e300]],
  int64: INT32_ENDS,
  int32: INT32_ENDS,
  int16: ["int32", [2], [-32768, 32767]],
  int8: ["int32", [2], [-128, 127]],
  uint8: ["int32", [3], [0, 128, 255]],
  bool: ["bool", [3], [1, 0, 1]],
  cube: ["float32", [2, 3, 4], [...Array(24).keys()]],
  scalar: ["int32", [], [7]],
  empty: ["float32", [2, 0, 3], []],
  ["__proto__"]: ["float32", [1], [1]],
  'größe "1"': ["float32", [1], [2]],
};
const METADATA = { format: "pt", ["__proto__"]: "naïve\n" };
const ARRAYS = [
  ...["float16", "float32", "int64", "uint8", "bool", "scalar", "empty"],
  ...["float16", "float32", "float64", "int64"].map((name) => `${name}-big-endian`),
  ...["fortran", "version-1", "version-2", "version-3"].map((note) => `cube-${note}`),
];

const fixture = (name) => readFileSync(new URL(`fixtures/files/${name}`, import.meta.url));
const contents = (tensor) => [tensor.dtype, tensor.shape, [...tensor.toTypedArray()]];
const allContents = (tensors) => Object.fromEntries(Object.entries(tensors).map(([name, t]) => [name, contents(t)]));
const assertRefused = (fn, message) => assert.throws(fn, { name: "TensorError", message });

/** A safetensors file with any header, followed by `size` zeros. */
function safetensors(header, size) {
  const json = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer), json, Buffer.alloc(size)]);
}

/** A .npy file of floats with any shape, followed by `size` zeros. */
function npy(shape, size) {
  const dict = Buffer.from(`{'descr': '<f4', 'fortran_order': False, 'shape': ${shape}}\n`);
  const length = Buffer.from(Uint32Array.of(dict.length).buffer);
  return Buffer.concat([Buffer.from("\x93NUMPY\x02\x00", "latin1"), length, dict, Buffer.alloc(size)]);
}

const entry = (shape, start, end) => ({ dtype: "F32", shape, data_offsets: [start, end] });

test("PyTorch's safetensors file gives every tensor, and its metadata", () => {
  const tensors = gl.loadSafetensors(fixture("kinds.safetensors"));
  assert.deepEqual(allContents(tensors), KINDS);
  assert.equal(tensors.constructor, undefined);
  assert.deepEqual({ ...gl.safetensorsMetadata(fixture("kinds.safetensors")) }, METADATA);
});

test("NumPy's files give their arrays, in any byte order, element order and version", () => {
  for (const name of ARRAYS) {
    const tensor = gl.loadNpy(fixture(`${name}.npy`));
    assert.deepEqual(contents(tensor), KINDS[name.split("-")[0]], name);
    assert.ok(tensor.isContiguous(), name);
  }
  assert.deepEqual(gl.loadNpy(npy("(2L, 3L)", 24)).shape, [2, 3], "as Python 2 wrote it");
});

test("bytes may be a buffer or an unaligned view, and the tensors do not share them", () => {
  const file = fixture("cube-version-1.npy");
  const shifted = Uint8Array.of(0, ...file).subarray(1);
  const tensors = [gl.loadNpy(shifted), gl.loadNpy(Uint8Array.from(file).buffer)];
  shifted.fill(0);
  assert.deepEqual(tensors.map(contents), [KINDS.cube, KINDS.cube]);
});

test("what a tensor cannot hold is refused by name", () => {
  assertRefused(() => gl.loadSafetensors(fixture("too-large.safetensors")), /`ids`: element 1 does not fit in int32/);
  assertRefused(() => gl.loadSafetensors(fixture("float8.safetensors")), /`scale` has the dtype F8_E4M3/);
  assertRefused(() => gl.loadNpy(fixture("too-small.npy")), /element 1 does not fit in int32/);
  assertRefused(() => gl.loadNpy(fixture("too-large.npy")), /element 1 does not fit in int32/);
  assertRefused(() => gl.loadNpy(fixture("complex.npy")), /dtype <c8/);
  assertRefused(() => gl.loadNpy(fixture("records.npy")), /array of numbers/);
  assertRefused(() => gl.loadNpy(npy(`(${"1,".repeat(33)})`, 4)), /at most 32 dims/);
  assertRefused(() => gl.loadNpy(npy(`(${"1,".repeat(40_000)})`, 4)), /header .* limit/);
});

test("a file that is cut short anywhere says so", () => {
  for (const [load, name] of [
    [gl.loadSafetensors, "kinds.safetensors"],
    [gl.loadNpy, "cube-version-2.npy"],
  ]) {
    const file = fixture(name);
    for (let length = 9; length < file.length; length++) {
      assertRefused(() => load(file.subarray(0, length)), /cut short|takes 96 bytes, but the file holds/);
    }
  }
});

test("another kind of file is named", () => {
  const others = [
    ["", /empty/],
    ["PK\x03\x04 and so on", /zip archive/],
    ["<!doctype html>", /web page/],
    ["version https://git-lfs", /Git LFS/],
    [gzipSync(fixture("bool.npy")), /gzip/],
  ];
  for (const load of [gl.loadSafetensors, gl.loadNpy]) {
    for (const [file, message] of others) assertRefused(() => load(Buffer.from(file)), message);
    assertRefused(() => load("weights.bin"), /must be a Uint8Array/);
  }
  assertRefused(() => gl.loadSafetensors(fixture("bool.npy")), /it is a \.npy file/);
});

test("a header that disagrees with the file is refused before any tensor is made", () => {
  const before = gl.memory().cpuBytes;
  for (const [header, size, message] of [
    [{ a: entry([10 ** 8], 0, 4 * 10 ** 8) }, 8, /cut short/],
    [{ a: entry([2], 0, 8) }, 12, /bytes past its last tensor/],
    [{ a: entry([3], 0, 8) }, 8, /inconsistent/],
    [{ a: entry([2], 0, 8), overlap: entry([2], 4, 12) }, 12, /inconsistent.*overlap/],
    [{ a: entry([1], 0, 4), gap: entry([1], 8, 12) }, 12, /inconsistent.*gap/],
    [{ a: entry([-1], 0, 4) }, 4, /inconsistent/],
    [{ a: entry([2 ** 27], 0, 2 ** 29) }, 0, /512 MiB/],
    [{ a: entry([0, 2 ** 20, 2 ** 20], 0, 0) }, 0, /`a`.*at most/],
    [{ __metadata__: { step: 1 } }, 0, /inconsistent/],
  ]) {
    assertRefused(() => gl.loadSafetensors(safetensors(header, size)), message);
  }
  assertRefused(() => gl.loadSafetensors(safetensors({}, 0).fill(255, 0, 8)), /claims more than it holds/);
  assertRefused(() => gl.loadNpy(npy("(1000000000,)", 8)), /takes 4000000000 bytes, but the file holds 8/);
  assertRefused(() => gl.loadNpy(npy("(1073741825,)", 4)), /takes 4294967300 bytes/);
  assertRefused(() => gl.loadNpy(npy("(65536, 65536)", 0)), /at most/);
  assertRefused(() => gl.loadNpy(npy("(1,)", 8)), /takes 4 bytes, but the file holds 8/);
  assertRefused(() => gl.loadNpy(npy("(1,)", 4).fill(255, 8, 12)), /cut short/);
  assert.ok(gl.memory().cpuBytes <= before);
});

test("every kind of tensor, name and metadata comes back as it was saved", async () => {
  const tensors = gl.loadSafetensors(fixture("kinds.safetensors"));
  const file = await gl.saveSafetensors(tensors, { metadata: METADATA });
  assert.deepEqual(allContents(gl.loadSafetensors(file)), KINDS);
  assert.deepEqual({ ...gl.safetensorsMetadata(file) }, METADATA);
  assert.deepEqual(allContents(gl.loadSafetensors(await gl.saveSafetensors({}))), {});
  for (const [name, tensor] of Object.entries(tensors)) {
    assert.deepEqual(contents(gl.loadNpy(await gl.saveNpy(tensor))), KINDS[name], name);
  }
});

test("what NumPy wrote is written again with the same header fields and data", async () => {
  const squeezed = (file) => Buffer.from(file).toString("latin1").replace(/[ ,]/g, "");
  for (const name of ["bool.npy", "empty.npy", "cube-version-1.npy"]) {
    assert.equal(squeezed(await gl.saveNpy(gl.loadNpy(fixture(name)))), squeezed(fixture(name)));
  }
});

test("views of any layout are saved in row-major order", async () => {
  const draw = new Draw("views");
  for (let trial = 0; trial < 40; trial++) {
    const view = draw.tensor(gl, draw[draw.pick("float", "int", "bool")](), { float: draw.pick("float32", "float64") });
    const tensors = { view, expanded: view.expand([2, ...view.shape]), again: view };
    assert.deepEqual(allContents(gl.loadSafetensors(await gl.saveSafetensors(tensors))), allContents(tensors));
    assert.deepEqual(contents(gl.loadNpy(await gl.saveNpy(view))), contents(view));
  }
});

test("a file has the values from the time of the call", async () => {
  const x = gl.ones([2], { requiresGrad: true });
  const files = [gl.saveNpy(x), gl.saveSafetensors({ x })];
  gl.noGrad(() => x.zero_());
  x.dispose();
  const saved = [gl.loadNpy(await files[0]), gl.loadSafetensors(await files[1]).x];
  for (const tensor of saved) assert.deepEqual([tensor.toArray(), tensor.requiresGrad], [[1, 1], false]);
});

test("saving refuses what it would lose", async () => {
  const x = gl.ones([2]);
  for (const [save, message] of [
    [() => gl.saveNpy("x"), /tensor/],
    [() => gl.saveSafetensors(x), /object of tensors/],
    [() => gl.saveSafetensors(new Map([["x", x]])), /object of tensors/],
    [() => gl.saveSafetensors(new gl.nn.Linear(2, 2)), /expected tensors/],
    [() => gl.saveSafetensors({ model: { x } }), /`model`/],
    [() => gl.saveSafetensors({ __metadata__: x }), /reserved/],
    [() => gl.saveSafetensors({ x }, { metadata: { step: 1 } }), /strings.*`step`/],
  ]) {
    await assert.rejects(save, { name: "TensorError", message });
  }
});

test("the checkpoint in docs/files.md resumes with identical losses", async () => {
  const { nn } = gl;
  const page = readFileSync(new URL("../../docs/files.md", import.meta.url), "utf8");
  const [, code] = page.match(/## Checkpoints.*?```js\n(.*?)```/s);
  const [save, resume] = new Function("gl", `${code}; return [saveCheckpoint, resume];`)(gl);
  const [images, labels] = [gl.randn([8, 2, 3, 3]), gl.randint(0, 4, [8])];
  const start = () => {
    const model = new nn.Sequential(new nn.Conv2d(2, 4, 3), new nn.BatchNorm2d(4), new nn.Dropout(), new nn.Flatten());
    const optimizer = new gl.optim.AdamW(model.parameters(), { lr: 0.05 });
    const step = gl.compile(() => {
      optimizer.zeroGrad();
      const loss = gl.crossEntropy(model.forward(images), labels);
      loss.backward();
      optimizer.step();
      return loss;
    });
    const train = (epoch) => {
      gl.manualSeed(epoch);
      return [step(), step(), step()].map((loss) => loss.item());
    };
    return { parts: { model, optimizer }, train };
  };
  const [first, second] = [start(), start()];
  first.train(0);
  const checkpoint = save(first.parts, 1);
  const expected = first.train(1);
  second.train(5);
  assert.deepEqual(second.train(resume(second.parts, await checkpoint)), expected);
  assert.equal(new Set(expected).size, 3);
});
