// <gradlens-graph> in a browser, drawing real captures.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { useBrowser } from "../support/browser.mjs";

const { open } = await useBrowser();

const neuron = (gl, name = "x") => {
  const param = (value, name) => gl.tensor(value, { requiresGrad: true, name });
  const loss = (x, w) =>
    gl.label(
      gl
        .label(
          w
            .mul(x)
            .add(gl.tensor(6.88, { name: "b" }))
            .tanh(),
          "y",
        )
        .sub(1)
        .pow(2),
      "L",
    );
  return gl.capture(loss, [param(2, name), param(-3, "w")]);
};

/** `blocks` groups of 10 groups of 3 ops. The square root at 0 in the first has an infinite derivative. */
const tower = (gl, blocks) => {
  const inGroup = (name, fn) => {
    const leave = gl.enterGroup(name);
    const result = fn();
    leave();
    return result;
  };
  const repeat = (count, name, x, step) => Array.from({ length: count }).reduce((y) => inGroup(name, () => step(y)), x);
  const unit = (x) => x.sqrt().add(1).tanh();
  const model = (x) => repeat(blocks, "block", x, (y) => repeat(10, "unit", y, unit).add(y)).sum();
  return gl.capture(model, [gl.tensor([0, 1], { requiresGrad: true, name: "x" })]);
};

/** Opens a page with the element, which shows what `make(gl, argument)` returns. */
async function show(make, argument, options = {}) {
  const { page, run } = await open({ viewport: { width: 1000, height: 600 }, ...options });
  await run(async () => {
    await import("/pkg/dist/viewer.js");
    window.element = document.body.appendChild(document.createElement("gradlens-graph"));
    window.events = [];
    document.addEventListener("nodeselect", (event) => events.push(event.detail.id));
  });
  const draw = (make, argument) =>
    run(`async (gl, argument) => { element.graph = await (${make})(gl, argument); }`, argument);
  await draw(make, argument);
  const card = (name) => page.getByRole("option", { name: new RegExp(`^${name},`) });
  return { page, run, draw, card, cards: page.getByRole("option") };
}

const boxesOf = (cards) => cards.evaluateAll((all) => all.map((card) => card.getBoundingClientRect().toJSON()));
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

async function assertApart(cards) {
  const boxes = await boxesOf(cards.locator(".body:last-of-type"));
  assert.deepEqual(
    boxes.filter((a, i) => boxes.slice(0, i).some((b) => overlap(a, b))),
    [],
  );
}

test("every node shows its name, value and gradient, and the timeline hides what is yet to come", async () => {
  const { run, card, cards } = await show(neuron);
  assert.equal(await cards.count(), 8);
  await assertApart(cards);
  assert.deepEqual(await card("y").locator("text").allTextContents(), ["y", "tanh", "0.706", "∇", "−0.587"]);
  assert.match(await card("b").locator("title").textContent(), /gradient none/);
  await run(() => (element.step = 3));
  assert.match(await card("y").locator("title").textContent(), /value 0.706, gradient not computed yet/);
  assert.match(await card("L").locator("title").textContent(), /value not computed yet/);
});

test("new values repaint the same picture", async () => {
  const { page, run, card } = await show(
    (gl) => (window.graph = gl.capture((x) => gl.label(x.mul(3), "y"), [gl.tensor(2)])),
  );
  const edge = await page.locator(".edge").elementHandle();
  await run(() => (element.graph = graph.run([5])));
  assert.match(await card("y").locator("title").textContent(), /value 15/);
  assert.ok(await edge.evaluate((line) => line.isConnected));
});

test("pointer and keyboard select nodes, and setting the selection fires nothing", async () => {
  const { page, run, card } = await show(neuron);
  await run(() => (element.selected = 0));
  await card("y").click();
  for (const key of ["ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
  assert.equal(await card("L").getAttribute("aria-selected"), "true");
  await page.keyboard.press("Escape");
  assert.deepEqual(await run(() => events.map((id) => element.graph.nodes[id]?.op ?? null)), [
    "tanh",
    "sub",
    "pow",
    null,
  ]);
});

test("a large graph starts folded, shows its worst problem, and never shows more than 150 nodes", async () => {
  const { page, run, card, cards } = await show(tower, 20);
  assert.equal(await cards.count(), 22);
  await assertApart(cards);
  assert.equal(await card("block 1").getAttribute("data-alarm"), "infinity");
  await card("block 2").click();
  await page.keyboard.press("Enter");
  assert.equal(await cards.count(), 32);
  await page.keyboard.press("Backspace");
  await card("block 3").locator(".fold").click();
  assert.equal(await cards.count(), 32);
  const last = await run(() => {
    const roots = element.graph.nodes.filter((node) => node.op === "sqrt");
    for (const { id } of roots.filter((_, i) => i % 10 === 0)) element.reveal(id);
    return roots.at(-10).id;
  });
  assert.ok((await cards.count()) <= 150);
  assert.equal(await page.locator(`.card[data-node="${last}"]`).count(), 1);
  await assertApart(cards);
});

test("a long run of ops folds into ranges", async () => {
  const { cards } = await show((gl) =>
    gl.capture((x) => Array.from({ length: 399 }).reduce((y) => y.neg(), x), [gl.tensor(1)]),
  );
  assert.equal(await cards.count(), 20);
});

test("an op opens into its formula", async () => {
  const { card, cards } = await show((gl) =>
    gl.capture((x) => gl.label(x.mean(), "m"), [gl.tensor([1, 2], { name: "x" })]),
  );
  await card("m").locator(".fold").click();
  assert.deepEqual(await cards.locator(".title").allTextContents(), ["x", "sum(x)", "sum(x) / 2"]);
});

test("it runs top to bottom on a phone", async () => {
  const { card } = await show(neuron, "x", { viewport: { width: 360, height: 700 } });
  const [[y], [loss]] = [await boxesOf(card("y")), await boxesOf(card("L"))];
  assert.ok(loss.top > y.bottom && Math.abs(loss.left - y.left) < 20);
});

test("a name stays text in the picture, the table and the exported file", async () => {
  const name = '<img src=x onerror="alert(1)">\u0001';
  const { page, run } = await show(neuron, name);
  await run(() => element.setAttribute("view", "table"));
  assert.equal(await page.locator("tbody tr .name").first().textContent(), name);
  assert.equal(await page.locator("img").count(), 0);
  const file = await run(() => {
    const { documentElement } = new DOMParser().parseFromString(element.toSVG(), "image/svg+xml");
    const all = [...documentElement.querySelectorAll("*")];
    const fills = all.filter((each) => each.matches("rect, text")).map((each) => each.getAttribute("fill"));
    return { tags: [...new Set(all.map((each) => each.localName))].sort(), text: documentElement.textContent, fills };
  });
  assert.deepEqual(file.tags, ["defs", "g", "path", "pattern", "rect", "text"]);
  assert.ok(file.text.includes("<img") && file.text.includes("−0.587"));
  assert.deepEqual(
    file.fills.filter((fill) => !/^(rgba?\(|none)/.test(fill)),
    [],
  );
});

test("a bad snapshot is refused, and the picture stays", async () => {
  const { draw, cards } = await show(neuron);
  await assert.rejects(
    draw(() => ({ ...element.graph, version: 2 })),
    /Not a version 1 graph snapshot: version/,
  );
  await assert.rejects(
    draw(() => ({ ...element.graph, outputs: [99] })),
    /missing node/,
  );
  await assert.rejects(
    draw(() => ({ ...element.graph, groups: [{ name: "loop", parent: 0 }] })),
    /before its parent/,
  );
  assert.equal(await cards.count(), 8);
  await draw(() => null);
  assert.equal(await cards.count(), 0);
});

test("axe finds no fault in either view or colour scheme", async () => {
  const { page, run } = await show(tower, 2);
  await page.addScriptTag({ path: createRequire(import.meta.url).resolve("axe-core") });
  for (const [view, scheme] of [
    ["graph", "light"],
    ["graph", "dark"],
    ["table", "light"],
    ["table", "dark"],
  ]) {
    const audit = async (_, view, scheme) => {
      element.setAttribute("view", view);
      element.style.colorScheme = scheme;
      await null;
      return (await axe.run(element)).violations.map((violation) => violation.id);
    };
    assert.deepEqual(await run(audit, view, scheme), [], `${view}, ${scheme}`);
  }
});

test("random graphs lay out with no overlap, even when their groups feed each other", async () => {
  const { draw, run, page } = await show(neuron);
  const tangle = (_, seed) => {
    const below = (limit) => {
      seed = (seed * 48271) % 2147483647;
      return seed % limit;
    };
    const [template] = element.graph.nodes;
    const groups = Array.from({ length: 6 }, (_, id) => ({
      name: "g",
      parent: id && below(2) ? below(id) : undefined,
    }));
    const nodes = Array.from({ length: 45 }, (_, id) => {
      const inputs = Array.from({ length: id && below(3) }, () => below(id));
      const group = below(3) ? below(groups.length) : undefined;
      return {
        ...template,
        id,
        inputs,
        group,
        kind: inputs.length ? "op" : "input",
        name: "n".repeat(1 + below(20)),
        contributions: [],
      };
    });
    return { version: 1, nodes, groups, inputs: [], outputs: [], steps: [] };
  };
  for (let seed = 1; seed <= 8; seed++) {
    await run((_, direction) => element.setAttribute("direction", direction), seed % 2 ? "right" : "down");
    await draw(tangle, seed * 7919);
    await run(() => element.graph.nodes.map(({ id }) => element.reveal(id)));
    assert.equal(await page.locator(".card").count(), 45);
    await assertApart(page.locator(".card"));
    assert.equal(await page.locator('.line[d*="NaN"]').count(), 0);
  }
});
