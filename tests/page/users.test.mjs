// The tasks of the four people that the playground is for.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { assertClose, exampleCode, linkTo, runInNode, startPlayground } from "./driver.mjs";

const { open, close } = await startPlayground();
after(close);

const places = (lab) =>
  lab.page.locator("gradlens-graph .card").evaluateAll((cards) => cards.map((card) => card.getAttribute("transform")));

test("a lecturer steps through a link with a clicker, asks what if, and exports the picture", async () => {
  const lab = await open(`?present${linkTo(exampleCode("fan-out"), { position: 0 })}`);
  const before = await places(lab);
  const frame = await lab.page.locator("gradlens-graph").boundingBox();
  const captions = [];
  for (const _ of (await lab.snapshot()).steps) {
    await lab.press("PageDown");
    captions.push(await lab.text(".caption"));
  }
  assert.deepEqual(captions.slice(0, 3), ["a = 2.25", "b = 0.997", "L = 2.24"]);
  assert.match(captions.at(-2), /^∂L\/∂x = /);
  assert.match(captions.at(-1), /^∂L\/∂x \+= /);
  await lab.press("PageUp");
  assert.equal(await lab.text(".caption"), captions.at(-2));

  await lab.page.getByRole("slider", { name: /^x/ }).fill("2");
  await lab.settle();
  assertClose((await lab.node("L")).value.values[0], 4 * Math.sin(2));
  assert.ok(before.length >= 4 && before.every(Boolean));
  assert.deepEqual(await places(lab), before);
  assert.deepEqual(await lab.page.locator("gradlens-graph").boundingBox(), frame);
  await lab.assertAccessible();

  const [download] = await Promise.all([lab.page.waitForEvent("download"), lab.click("SVG")]);
  const svg = (await (await download.createReadStream()).toArray()).join("");
  assert.match(svg, /<svg[^>]*xmlns=.*>3\.64</s);
});

test("a student learns that the mean is missing, and a right answer is accepted", async () => {
  const lab = await open();
  const attempt = async (gradient) => {
    await lab.type(`const w = param([0.5, -1, 2, 0.25]);
const error = w * 3 - tensor([1, 0, 2, 1]);
const loss = mean(error ** 2);
check(w, ${gradient});`);
    return lab.text(".verdict");
  };
  assert.match(await attempt("6 * error"), /4 times too large: the loss is a mean of 4 values/);
  assert.match(await attempt("-1.5 * error"), /sign is flipped/);
  assert.match(await attempt("6 * error / 4"), /^Right/);
  assert.match(await lab.text(".check tbody"), /^\[0\] 0\.750 0\.750 0\.750 /);
  await lab.type("const x = param([0, 2]);\nsum(relu(x)).backward();\ncheck(x, [1, 1]);");
  assert.match(await lab.text(".verdict"), /^Right, at a kink/);
});

// The variance falls by 1/64 a step, and is below zero when step 212 takes its root.
const SETUP = `const variance = param(210.5 / 64);
const sgd = new optim.SGD([variance], { lr: 1 / 64 });`;
const BODY = `
  sgd.zeroGrad();
  const spread = sqrt(variance.detach());
  const loss = variance + spread;
  loss.backward();
  sgd.step();`;

for (const [form, code] of Object.entries({
  "train()": `${SETUP}\ntrain(() => {${BODY}\n  return loss;\n});`,
  "a plain loop": `${SETUP}\nfor (let step = 0; step < 1000; step++) {${BODY}\n}`,
})) {
  test(`an engineer is shown the line, the pass and the operand of a NaN at step 212 of ${form}`, async () => {
    const lab = await open();
    await lab.type(code);
    assert.match(await lab.text(".diagnosis"), /^Step 212, line 5 (?=.*sqrt)(?=.*forward)(?=.*−0\.00781)/);
    assert.match(await lab.text(".cm-fault-line"), /const spread/);
    await lab.click("Show me");
    assert.equal(await lab.text(".inspector h2"), "spread");
  });
}

test("a NaN that starts in one step's backward pass is blamed there, not on the next loss", async () => {
  const lab = await open();
  await lab.type(`const x = param(300 / 64);
const sgd = new optim.SGD([x], { lr: 1 / 64 });
train(() => {
  sgd.zeroGrad();
  const loss = x + 0 * sqrt(x);
  loss.backward();
  sgd.step();
  return loss;
});`);
  assert.match(await lab.text(".diagnosis"), /^Step 301, line 5 .*backward/);
});

test("a web developer puts a live figure in a page on another origin", async (t) => {
  const lab = await open();
  await lab.click("More");
  await lab.click("Copy embed code");
  await lab.page.getByText("Embed code copied").waitFor();
  const embed = await lab.page.evaluate(() => navigator.clipboard.readText());
  const blog = createServer((_, response) => response.setHeader("Content-Type", "text/html").end(embed));
  await new Promise((resolve) => blog.listen(0, "127.0.0.1", resolve));
  t.after(() => blog.close().closeAllConnections());

  await lab.page.goto(`http://127.0.0.1:${blog.address().port}/`);
  const figure = lab.page.frameLocator("iframe");
  await figure.locator("gradlens-graph text").getByText("0.706").first().waitFor();
  await figure.getByRole("slider", { name: /^b/ }).fill("7");
  await figure.locator("gradlens-graph text").getByText(Math.tanh(1).toFixed(3)).first().waitFor();
  assert.deepEqual(await figure.locator("body").evaluate(() => Object.keys(localStorage)), []);
});

test("a downloaded module has plain library calls where tensors met, and runs in Node", async () => {
  const lab = await open();
  await lab.type(`const twice = (value) => value * 2;
let w = param([1, 2]);
const loss = sum(-w * twice(w) + twice(3) / 4);
loss.backward();
noGrad(() => { w -= 0.5 * w.grad; });
console.log(JSON.stringify([loss.item(), w.toArray(), w.requiresGrad]));`);
  const module = String(await lab.download("Download as module"));
  assert.match(module, /sum\(gl\.add\(gl\.mul\(gl\.neg\(w\), twice\(w\)\), twice\(3\) \/ 4\)\)/);
  assert.deepEqual(await runInNode("operators", module), [-7, [3, 6], true]);
  assert.equal(await lab.text(".console pre"), "[-7,[3,6],true]");
});
