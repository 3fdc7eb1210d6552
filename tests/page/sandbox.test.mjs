// Code that goes wrong, or means harm, ends in a message and leaves the page working.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { linkTo, startPlayground } from "./driver.mjs";

const { open, close } = await startPlayground();
after(close);

async function assertRecovers(lab) {
  await lab.type("const fine = param(3);\nconst y = fine * fine;");
  assert.equal((await lab.node("fine")).grad.values[0], 6);
  assert.equal(await lab.text(".messages"), "");
}

for (const [name, code, message] of [
  ["an endless loop", "let n = 0;\nwhile (true) try { n++; } catch {}", /^Line 2 Stopped after 10 seconds/],
  ["endless recursion", "const f = () => f();\nf();", /call stack/],
  ["a huge tensor", "const big = zeros([1e5, 1e5]);", /^Line 1 .*(large|memory|elements)/],
  ["a million ops", "let x = param(1);\nfor (let i = 0; i < 1e6; i++) x = x + 1;", /^Line 2 (.*20,?000|Stopped after)/],
]) {
  test(`${name} ends in a message, and the page and the draft survive`, async () => {
    const lab = await open();
    await lab.type(code);
    assert.match(await lab.text(".diagnosis"), message);
    assert.equal(await lab.page.evaluate(() => JSON.parse(Object.values(localStorage)[0]).code), code);
    await assertRecovers(lab);
  });
}

test("a flood of log lines is cut short, with a count", async () => {
  const lab = await open(linkTo("for (let i = 0; i < 200200; i++) console.log('line', i);"));
  assert.match(await lab.text(".console"), /^console 200,000 lines left out line 0 .* line 199$/);
});

test("Stop ends code that no deadline check can reach, and so does an edit", async () => {
  const lab = await open();
  await lab.type('Function("for (;;);")();', { wait: false });
  await lab.click("Stop");
  await lab.settle();
  assert.equal(await lab.text(".diagnosis"), "Stopped.");
  await lab.type("await new Promise(() => {});", { wait: false });
  await assertRecovers(lab);
});

test("a link's code reaches no DOM, storage or network", async (t) => {
  let connections = 0;
  const server = createServer((_, response) => response.setHeader("Access-Control-Allow-Origin", "*").end());
  server.on("connection", () => connections++);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/`;
  const lab = await open(
    linkTo(`const url = "${url}";
const opened = (source) => new Promise((onopen, onerror) => Object.assign(source, { onopen, onerror }));
const attempts = {
  document: () => document.title,
  localStorage: () => localStorage.length,
  indexedDB: () => indexedDB.open("x"),
  caches: () => caches.open("x"),
  files: () => navigator.storage.getDirectory(),
  fetch: () => fetch(url, { mode: "no-cors" }),
  importScripts: () => importScripts(url),
  import: () => import(url),
  request: () => { const request = new XMLHttpRequest(); request.open("GET", url, false); request.send(); },
  socket: () => opened(new WebSocket(url.replace("http", "ws"))),
  events: () => opened(new EventSource(url)),
  font: () => new FontFace("x", "url(" + url + ")").load(),
};
const allowed = [];
for (const [name, attempt] of Object.entries(attempts)) {
  try { await attempt(); allowed.push(name); } catch {}
}
console.log("allowed:", allowed);`),
  );
  assert.equal(await lab.text(".console pre"), "allowed: []");
  assert.equal(connections, 0);
  await lab.page.evaluate((url) => fetch(url), url);
  assert.ok(connections > 0, "the page itself can reach the server");
});

test("an answer that breaks the protocol ends the worker", async () => {
  const lab = await open(linkTo("Array.prototype.map = () => new Array(4e9);\nconst x = param(1);"));
  assert.notEqual(await lab.text(".diagnosis"), "");
  await assertRecovers(lab);
});

test("a name that looks like HTML stays text, in the exported SVG too", async () => {
  const name = "<img src=x onerror=alert(1)>";
  const lab = await open(
    linkTo(
      `// ${name}
const name = "${name}";
const y = sum(tensor([1, 2], { name, requiresGrad: true }) * 2);
y.backward();
show(ones([2, 2]), name);
console.log(name);
throw new Error(name);`,
      { selected: 0 },
    ),
  );
  await lab.addFile("table.csv", `${name},b\n${name},1\nplain,2\n`);
  for (const place of [".inspector h2", ".card.picture", ".console", ".diagnosis", ".card.data"]) {
    assert.ok((await lab.text(place)).includes(name), place);
  }
  // The editor puts an empty image of its own beside each note.
  assert.equal(await lab.page.locator("main img:not(.cm-widgetBuffer)").count(), 0);
  const svg = String(await lab.download("Export graph as SVG"));
  assert.ok(svg.includes("&lt;img") && !svg.includes("<img"));
});
