// Every example: its numbers are those that the engine gives in Node, and it shows what it sets out to show.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { after, test } from "node:test";
import { assertClose, exampleCode, linkTo, runInNode, startPlayground } from "./driver.mjs";

const { open, close } = await startPlayground();
after(close);

const scalar = (summary) => Number(summary.values[0]);
const numberIn = async (lab, selector) => Number((await lab.text(selector)).replaceAll("−", "-"));

async function change(lab, before, after) {
  const code = await lab.code();
  assert.ok(code.includes(before));
  await lab.type(code.replace(before, after));
}

/** What each example shows once it has run, and after its "now change this". */
const LESSONS = {
  async neuron(lab) {
    const y = Math.tanh(0.88);
    assertClose(scalar((await lab.node("w")).grad), 2 * (y - 1) * (1 - y * y) * 2);
    await change(lab, "6.88", "9.0");
    assert.ok(Math.abs(scalar((await lab.node("w")).grad)) < 1e-3);
  },
  async "fan-out"(lab) {
    const { contributions, grad } = await lab.node("x");
    assert.equal(contributions.length, 2);
    assertClose(scalar(grad), 3 * Math.sin(1.5) + 2.25 * Math.cos(1.5));
    assert.match(await lab.text(".rule.total"), /the 2 uses add up/);
  },
  async matmul(lab) {
    await lab.page.locator(".quantity.gradient canvas").focus();
    await lab.press("Enter", "ArrowRight");
    assert.match(await lab.text(".cell"), /Cell \[1\] 2 cells of the gradient of Y.*\[1, 1\] 5\.20.*\[0, 1\] −0\.800/);
    assertClose(await numberIn(lab, ".cell tfoot td"), (await lab.node("b")).grad.values[1], 5e-3);
  },
  async check(lab) {
    assert.match(await lab.text(".verdict"), /4 times too large/);
  },
  async valley(lab) {
    assert.equal(await lab.step(), 60);
    assert.match(await lab.text(".loss header"), /sgd.*momentum.*adam/);
    assert.ok(scalar((await lab.node("L")).value) < 0.1);
  },
  async spiral(lab) {
    assert.ok((await numberIn(lab, ".loss .aside")) < 0.05);
    assert.equal(await lab.page.locator(".counter").getAttribute("title"), "Runs compiled");
  },
  async vanishing(lab) {
    assert.ok((await lab.node("x")).grad.rms < 1e-11);
    await change(lab, "= sigmoid;\nconst gain = 1.0", "= relu;\nconst gain = 1.4");
    assert.ok((await lab.node("x")).grad.rms > 1e-5);
  },
  async rnn(lab) {
    assert.ok(scalar((await lab.node("loss")).value) < 100);
    await change(lab, "maxNorm = 1.0", "maxNorm = 1e9");
    assert.match(await lab.text(".diagnosis"), /^Step \d.*(infinity|NaN)/);
  },
  async nan(lab) {
    assert.match(await lab.text(".diagnosis"), /^Line [34] .*forward/);
    await change(lab, "exp(scores)", "exp(scores - max(scores))");
    assert.match(await lab.text(".diagnosis"), /^Line 7 .*backward/);
    await change(lab, "sqrt(x)", "sqrt(clamp(x, { min: 1e-6 }))");
    assert.equal(await lab.text(".messages"), "");
  },
  async attention(lab) {
    assert.equal((await lab.node("tokens")).grad.zeros, 8);
  },
  async newton(lab) {
    assertClose(scalar((await lab.node("slope")).value), Math.exp(1.8) - 3);
    assert.match(await lab.text(".console"), new RegExp((0.8 + 3 / Math.exp(1.8)).toFixed(4)));
  },
  async fusion(lab) {
    const { kernels, nodes } = await lab.snapshot();
    const names = kernels.map((kernel) => kernel.nodes.map((id) => nodes[id].name));
    assert.ok(names.some((fused) => ["sums", "shifted", "normal", "out"].every((name) => fused.includes(name))));
  },
  async mnist(lab) {
    assert.equal(await lab.step(), 1000);
    assert.ok((await numberIn(lab, ".metric")) >= 0.93);
    await lab.click("Clear");
    const { x, y, width, height } = await lab.page.locator(".sketchpad").boundingBox();
    await lab.page.mouse.move(x + 0.55 * width, y + 0.2 * height);
    await lab.page.mouse.down();
    await lab.page.mouse.move(x + 0.47 * width, y + 0.8 * height, { steps: 5 });
    await lab.page.mouse.up();
    await lab.settle();
    assert.equal(await lab.text(".bars .highest"), "1");
  },
};

/** Runs the downloaded module in Node for one step, and compares each of its variables with the page's node. */
async function assertSameAsEngine(id, lab) {
  const module = String(await lab.download("Download as module")).replace(/steps: \d+/, "steps: 1");
  const topLevel = new Set([...exampleCode(id).matchAll(/^const \[?(\w+)\]? =/gm)].map(([, name]) => name));
  const nodes = (await lab.snapshot()).nodes.filter(({ name, update }) => topLevel.has(name) || update);
  const report = `
    const rms = (t) => {
      const finite = Array.from(t.toTypedArray()).filter(Number.isFinite);
      return Math.sqrt(finite.reduce((sum, x) => sum + x * x, 0) / (finite.length || 1));
    };
    const all = { ${[...topLevel].join(", ")} };
    const modules = Object.values(all).filter((value) => value instanceof gl.nn.Module);
    const tensors = [...modules.flatMap((module) => [...module.parameters()]), ...Object.values(all)];
    console.log(JSON.stringify(tensors.filter((t) => t instanceof gl.Tensor).map((t) => (
      { shape: t.shape, value: rms(t), grad: t.isLeaf && t.grad ? rms(t.grad) : undefined }
    ))));`;
  const tensors = await runInNode(id, `${module}\n{${report}}`);
  assert.ok(nodes.length >= 2);
  const near = (a, b) => Math.abs(a - b) <= 1e-4 * Math.abs(b);
  for (const { name, shape, value, update, grad } of nodes) {
    const twins = tensors.filter(
      (t) => String(t.shape) === String(shape) && near(t.value, (update?.value ?? value).rms),
    );
    assert.ok(twins.length > 0, `the engine has no tensor like ${name}`);
    // Clipping scales a gradient after the backward pass that the page shows.
    if (id === "rnn" && name === "W") continue;
    assert.ok(
      twins.some((twin) => twin.grad === undefined || near(twin.grad, grad.rms)),
      `the gradient of ${name}`,
    );
  }
}

test("every example has a lesson here, at most 30 lines, a question and something to change", () => {
  const ids = readdirSync(new URL("../../www/examples", import.meta.url)).map((file) => file.replace(".js", ""));
  assert.deepEqual(ids.sort(), Object.keys(LESSONS).sort());
  for (const code of ids.map(exampleCode)) {
    assert.ok(code.split("\n").length <= 30);
    assert.match(code, /^\/\/ .*\?.*\n[\s\S]*\bNow /);
  }
});

for (const [id, lesson] of Object.entries(LESSONS)) {
  test(`${id} gives the engine's numbers`, async () => {
    await assertSameAsEngine(id, await open(linkTo(exampleCode(id), { step: 1 })));
  });

  test(`${id} teaches its lesson`, async () => {
    const lab = await open(`#${id}`);
    if (id !== "nan") assert.equal(await lab.text(".messages"), "");
    await lab.assertAccessible();
    await lesson(lab);
  });
}
