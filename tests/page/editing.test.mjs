// The editor, the graph, the timeline and the inspector work as one, by pointer and by keyboard.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertClose, startPlayground } from "./driver.mjs";

const { open, close } = await startPlayground();
after(close);

test("selecting in the graph marks the code, and the reverse", async () => {
  const lab = await open();
  assert.deepEqual(await lab.page.locator(".cm-note").allInnerTexts(), ["2", "−3", "6.88", "0.880", "0.706", "0.0862"]);
  await lab.page.locator("gradlens-graph .title").getByText("z", { exact: true }).click({ force: true });
  await lab.settle();
  assert.match(await lab.text(".cm-selected-line"), /^const z =/);
  assert.match(await lab.text(".equation"), /^∂L\/∂z = ∂L\/∂y.*= −0\.587.*0\.706.*= −0\.294$/);

  await lab.page.locator(".token-call", { hasText: "tanh" }).click();
  await lab.settle();
  const selected = await lab.page.locator("gradlens-graph").evaluate((element) => element.selected);
  assert.equal(selected, (await lab.node("y")).id);
});

test("a number can be dragged, or nudged by keyboard", async () => {
  const lab = await open();
  const { x, y } = await lab.page.locator(".cm-number", { hasText: "3.0" }).boundingBox();
  await lab.page.mouse.move(x + 5, y + 5);
  await lab.page.mouse.down();
  await lab.page.mouse.move(x + 5 + 6 * 35, y + 5, { steps: 7 });
  await lab.page.mouse.up();
  await lab.settle();
  assert.match(await lab.code(), /w = param\(0\.5\)/);
  await lab.press("Alt+ArrowUp");
  assertClose((await lab.node("z")).value.values[0], 0.6 * 2 + 6.88);
});

test("a syntax error keeps the last graph, and a runtime error draws the graph up to the failing op", async () => {
  const lab = await open();
  await lab.type("const a = param(1);\nconst b = a +;");
  assert.match(await lab.text(".diagnosis"), /^Line 2 Unexpected token/);
  assert.equal(await lab.page.locator(".graph.stale").count(), 1);
  await lab.node("L");

  await lab.type("const a = param([1, 2]);\nconst b = exp(a);\nconst c = matmul(b, ones([3]));");
  assert.match(await lab.text(".diagnosis"), /^Line 3 .*matmul.*\[2\].*\[3\]/);
  assert.match(await lab.text(".cm-fault-line"), /^const c/);
  await lab.node("b");

  await lab.type("const a = param(1);\n\nconst b = nothing(a);");
  assert.match(await lab.text(".diagnosis"), /^Line 3 nothing is not defined/);
});

test("not computed yet, exactly zero and no gradient look different", async () => {
  const lab = await open();
  await lab.type("const w = param(-1);\nconst x = tensor(2);\nconst L = relu(w) * x;\nL.backward();");
  const gradientOf = async (name) => {
    await lab.page.locator("gradlens-graph .title").getByText(name, { exact: true }).click({ force: true });
    await lab.settle();
    return lab.text(".quantity.gradient");
  };
  assert.match(await gradientOf("w"), /exactly zero/);
  assert.match(await gradientOf("x"), /no gradient/);
  await lab.click("Go to the start");
  assert.match(await gradientOf("w"), /not computed yet/);
});

test("the first example can be stepped and inspected by keyboard alone", async () => {
  const lab = await open();
  const tabTo = async (selector) => {
    for (let presses = 0; (await lab.page.locator(`${selector}:focus`).count()) === 0; presses++) {
      assert.ok(presses < 40, `Tab never reaches ${selector}`);
      await lab.page.keyboard.press("Tab");
    }
  };
  await tabTo('[aria-label="Go to the start"]');
  await lab.press("Enter");
  await tabTo('[aria-label="Step forward"]');
  await lab.press("Enter", "Enter");
  assert.equal(await lab.text(".caption"), "z = 0.880");
  assert.match(await lab.text(".inspector"), /^z .*0\.880.*not computed yet/);
  await lab.press("End");
  await tabTo("gradlens-graph .stage");
  const before = await lab.text(".inspector h2");
  await lab.press("ArrowRight");
  assert.notEqual(await lab.text(".inspector h2"), before);
  assert.match(await lab.text(".inspector"), /Chain rule/);
});

test("the switches show the gradient's own graph, and the table", async () => {
  const lab = await open();
  const backwardNodes = async () => (await lab.snapshot()).nodes.filter(({ pass }) => pass === "backward").length;
  assert.equal(await backwardNodes(), 0);
  await lab.click("Gradient’s graph", "switch");
  await lab.settle();
  assert.ok((await backwardNodes()) > 3);
  await lab.click("Table");
  assert.match(await lab.text("gradlens-graph table"), /0\.880/);
  await lab.assertAccessible();
});

test("a phone shows one panel at a time, with nothing off the side, in the dark too", async () => {
  const lab = await open("#attention", { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
  const visible = (selector) => lab.page.locator(selector).isVisible();
  assert.deepEqual([await visible(".code"), await visible(".graph")], [false, true]);
  await lab.assertAccessible();
  await lab.click("Code");
  assert.deepEqual([await visible(".code"), await visible(".graph")], [true, false]);
  assert.equal(await lab.page.evaluate(() => document.documentElement.scrollWidth), 360);
  await lab.page.locator(".examples").click();
  await lab.assertAccessible();
});
