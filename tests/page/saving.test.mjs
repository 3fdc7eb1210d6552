// Links, drafts and dropped files, in the page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import * as gl from "gradlens";
import { assertClose, exampleCode, linkTo, startPlayground } from "./driver.mjs";

const { open, close } = await startPlayground();
after(close);
await gl.init();

const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), "utf8").trim();

test("one link restores the code, the seed, the step and the selection", async () => {
  const lab = await open(linkTo(exampleCode("spiral"), { seed: 5, step: 30 }));
  await lab.page.locator(".token-call", { hasText: "crossEntropy" }).click();
  await lab.click("Step back");
  const seen = async (lab) => [
    await lab.code(),
    await lab.step(),
    await lab.text(".caption"),
    await lab.text(".inspector h2"),
  ];
  const [before, loss] = [await seen(lab), await lab.node("loss")];
  const copy = await open(await lab.share());
  assert.deepEqual(await seen(copy), before);
  assertClose((await copy.node("loss")).value.values[0], loss.value.values[0], 1e-4);
  const otherSeed = await open(linkTo(exampleCode("spiral"), { step: 30 }));
  assert.ok(Math.abs((await otherSeed.node("loss")).value.values[0] - loss.value.values[0]) > 1e-3);
});

test("the stored version 1 link and draft still open", async () => {
  const lab = await open(`#${fixture("link-v1.txt")}`);
  assert.match(await lab.text(".inspector"), /^y .* 9 /);
  await lab.page.evaluate((draft) => localStorage.setItem("gradlens.draft.old", draft), fixture("draft-v1.json"));
  const later = await open("", { context: lab.page.context() });
  assert.equal((await later.node("x")).grad.values[0], 0.25);
});

test("no link, example or other tab overwrites a draft", async () => {
  const lab = await open();
  const context = lab.page.context();
  await lab.type("const mine = param(1);");
  const twin = await open("", { context });
  await twin.type("const twin = param(2);");
  await lab.page.bringToFront();
  await lab.type("const mine = param(3);");
  const stranger = await open(linkTo("const theirs = param(4);"), { context });
  await stranger.type("const theirs = param(5);");
  const stored = await stranger.page.evaluate(() => Object.values(localStorage).map((text) => JSON.parse(text).code));
  assert.deepEqual(stored.sort(), ["const mine = param(3);", "const theirs = param(5);", "const twin = param(2);"]);
  await lab.page.bringToFront();
  await lab.page.reload();
  await lab.settle();
  assert.equal(await lab.code(), "const mine = param(3);");
});

test("a truncated or oversized link says so, over a working page", async () => {
  const cut = await open(linkTo(exampleCode("spiral")).slice(0, -9));
  assert.match(await cut.text(".messages"), /cut short/);
  await cut.node("L");
  const huge = await open(linkTo(" ".repeat(20e6)));
  assert.match(await huge.text(".messages"), /too large/);
});

test("a dropped CSV becomes tensors, and the page shows what it read", async () => {
  const lab = await open();
  const penguins = readFileSync(new URL("../../www/public/data/penguins.csv", import.meta.url), "utf8");
  const messy = `\uFEFFField notes\n\n${penguins}`.replaceAll(",", ";").replaceAll(".", ",").replaceAll("\n", "\r\n");
  const dataTransfer = await lab.page.evaluateHandle((text) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], "My birds.csv"));
    return transfer;
  }, messy);
  await lab.page.dispatchEvent(".cm-content", "drop", { dataTransfer });
  const card = await lab.text(".card.data");
  assert.match(card, /^data\.myBirds 333 rows Remove x \[333, 5\] bill_length_mm/);
  assert.match(card, /3 classes: Adelie, Chinstrap, Gentoo.*12 left out line 1 \(above the table\); lines 7, 275/);
  await lab.type("console.log(equal(data.myBirds.x, data.penguins.x), equal(data.myBirds.y, data.penguins.y));");
  assert.equal(await lab.text(".console pre"), "true true");
  await lab.assertAccessible();
});

test("a .npy file and an image become tensors, and a broken file is named", async () => {
  const lab = await open();
  const npy = await gl.saveNpy(gl.tensor([[1, 2, 3]]));
  await lab.addFile("row.npy", npy);
  await lab.addFile("shot.png", await lab.page.screenshot({ clip: { x: 0, y: 0, width: 40, height: 4 } }), "image/png");
  await lab.type("console.log(data.row.toArray(), data.shot.shape, data.shot.min().item());");
  assert.equal(await lab.text(".console pre"), "[[1, 2, 3]] [3, 4, 40] 1");
  await lab.addFile("cut.npy", npy.slice(0, -4));
  assert.match(await lab.text(".notice"), /^cut\.npy was not read\. \S/);
});
