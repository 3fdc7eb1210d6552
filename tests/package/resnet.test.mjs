// The ResNet example, with random weights and a stand-in for the hub.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import * as gl from "gradlens";
import sharp from "sharp";
import { load } from "../../examples/resnet/hub.mjs";
import { readImage } from "../../examples/resnet/images.mjs";
import { ResNet18 } from "../../examples/resnet/model.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { assertClose } from "../support/compare.mjs";

await gl.init();
gl.manualSeed(0);

const { path: folder, remove } = mkdtempDisposableSync(path.join(tmpdir(), "gradlens-"));
after(remove);

test("compiled, each of the 20 convolutions is one kernel with its batch norm, residual and relu", () => {
  const model = new ResNet18().eval();
  for (const buffer of model.buffers()) if (buffer.dtype === "float32") buffer.uniform_(0.1, 0.3);
  const predict = (x) => gl.noGrad(() => model.forward(x));
  const [compiled, image] = [gl.compile(predict), gl.randn([1, 3, 64, 64])];
  assertClose(compiled(image), predict(image), "logits", 1e-4);
  const plan = compiled.plan(image);
  const [convolutions, others] = [true, false].map((wanted) =>
    plan.filter(({ kernel }) => (kernel === "conv") === wanted),
  );
  assert.equal(convolutions.length, 20);
  for (const { ops } of convolutions) assert.ok(ops.includes("batchNorm"), String(ops));
  assert.deepEqual([...new Set(others.flatMap(({ ops }) => ops))], ["maxPool2d", "mean", "linear"]);
});

test("a file comes from the hub once, and only one that parses is kept", async (t) => {
  const published = path.join(folder, "hub/lab/net/resolve/main");
  mkdirSync(published, { recursive: true });
  const hub = await serve(path.join(folder, "hub"));
  t.after(hub.close);
  Object.assign(process.env, { HF_ENDPOINT: hub.url, XDG_CACHE_HOME: path.join(folder, "cache") });
  const publish = (text) => writeFileSync(path.join(published, "config.json"), text);
  const config = (source) => load(source, "config.json", JSON.parse);

  await assert.rejects(config("lab/net"), /could not download .*lab\/net.* 404/);
  await assert.rejects(config("../no such"), /neither a folder nor a name/);
  publish("<html>");
  await assert.rejects(config("lab/net"), SyntaxError);
  publish("1");
  assert.equal(await config("lab/net"), 1);
  publish("2");
  assert.deepEqual([await config("lab/net"), await config(published)], [1, 2]);
});

test("a picture reads the same if it is grey, deep, transparent, or turned with a tag that says so", async () => {
  const raw = { width: 235, height: 235, channels: 3 };
  const pixels = Uint8Array.from({ length: 235 * 235 * 3 }, (_, i) => Math.floor(i / 3) % 251);
  const read = async (change) => readImage(await change(sharp(pixels, { raw })).png().toBuffer());
  const expected = await read((picture) => picture);
  for (const change of [
    (picture) => picture.toColourspace("b-w"),
    (picture) => picture.toColourspace("rgb16"),
    (picture) => picture.ensureAlpha(),
    (picture) => picture.rotate(180).withMetadata({ orientation: 3 }),
  ]) {
    assertClose(await read(change), expected, String(change), 0.01);
  }
});
