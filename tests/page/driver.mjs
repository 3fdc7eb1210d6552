// Drives the built playground as a user would, served from a sub-path with no special headers.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { deflateSync } from "node:zlib";
import { launchChromium } from "../../scripts/lib/chromium.mjs";
import { serve } from "../../scripts/lib/server.mjs";
import { ROOT } from "../../scripts/lib/shell.mjs";

export const exampleCode = (id) => readFileSync(path.join(ROOT, `www/examples/${id}.js`), "utf8").trimEnd();

/** The fragment of a version 1 link, written from the documented format and not by the page's own code. */
export const linkTo = (code, more) => `#v1.${deflateSync(JSON.stringify({ code, ...more })).toString("base64url")}`;

export function assertClose(actual, expected, tolerance = 1e-5) {
  const close = Math.abs(actual - expected) <= tolerance * Math.abs(expected) + 1e-30;
  assert.ok(close || Object.is(actual, expected), `expected ${expected}, got ${actual}`);
}

/** Runs a module in Node from inside the package, where `import "gradlens"` resolves. Gives its last line as JSON. */
export async function runInNode(name, source) {
  const file = path.join(ROOT, "test-results", `${name}.mjs`);
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, source);
  const { stdout } = await promisify(execFile)(process.execPath, [...process.execArgv, file]);
  return JSON.parse(stdout.trim().split("\n").at(-1));
}

/** With a software GPU, Chromium also paints on it, slowly. So only tests of WebGPU ask for one. */
export async function startPlayground({ gpu = "none" } = {}) {
  const browser = await launchChromium({ gpu });
  const server = await serve(path.join(ROOT, "www/dist"), { base: "/course/lab/" });
  let context;

  /** Opens the page as a new visitor. The one before is closed, unless `context` says whose browser to use. */
  async function open(address = "", { wait = true, context: shared, ...options } = {}) {
    if (!shared) {
      await context?.close();
      const permissions = ["clipboard-read", "clipboard-write"];
      context = await browser.newContext({ viewport: { width: 1440, height: 900 }, permissions, ...options });
      context.setDefaultTimeout(120_000);
    }
    const playground = new Playground(await (shared ?? context).newPage());
    await playground.page.goto(new URL(address, server.url).href);
    if (wait) await playground.settle();
    return playground;
  }

  async function close() {
    await browser.close();
    server.close();
  }

  return { open, close, url: server.url };
}

class Playground {
  errors = [];

  constructor(page) {
    this.page = page;
    page.on("pageerror", (error) => this.errors.push(error));
  }

  /** Waits until the worker has nothing left to do. */
  async settle(timeout = 600_000) {
    await this.page.waitForSelector(".cm-content, .presenting .stretches > *", { state: "attached" });
    await this.nextFrame();
    await this.page.waitForSelector('.graph[aria-busy="false"]', { state: "attached", timeout });
    assert.deepEqual(this.errors, []);
  }

  nextFrame() {
    return this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  }

  /** Pastes over all the code. */
  async type(code, { wait = true } = {}) {
    await this.page.locator(".cm-content").focus();
    await this.page.keyboard.press("ControlOrMeta+a");
    await this.page.keyboard.insertText(code);
    if (wait) await this.settle();
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
    await this.settle();
  }

  async click(name, role = "button") {
    await this.page.getByRole(role, { name, exact: true }).click();
    await this.nextFrame();
  }

  async text(selector) {
    return (await this.page.locator(selector).first().innerText()).replace(/\s+/g, " ").trim();
  }

  code() {
    return this.page.locator(".cm-content").evaluate((content) => {
      const copy = content.cloneNode(true);
      for (const note of copy.querySelectorAll(".cm-note")) note.remove();
      return [...copy.children].map((line) => line.textContent).join("\n");
    });
  }

  snapshot() {
    return this.page.locator("gradlens-graph").evaluate((element) => element.graph);
  }

  async node(name) {
    return (await this.snapshot()).nodes.findLast((node) => node.name === name) ?? assert.fail(`no node ${name}`);
  }

  async scalar(name) {
    return Number((await this.node(name)).value.values[0]);
  }

  async step() {
    return Number((await this.text(".counter b")).replaceAll(",", ""));
  }

  async download(item) {
    await this.click("More");
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.click(item)]);
    return readFileSync(await download.path());
  }

  async share() {
    await this.click("Share");
    await this.page.getByText("Link copied").waitFor();
    return this.page.evaluate(() => navigator.clipboard.readText());
  }

  async addFile(name, contents, mimeType = "application/octet-stream") {
    await this.page.locator("#files").setInputFiles({ name, mimeType, buffer: Buffer.from(contents) });
    await this.page.getByText(new RegExp(`^\\s*${name} (is now|was not)`)).waitFor();
  }

  async assertAccessible() {
    await this.page.addScriptTag({ path: path.join(ROOT, "node_modules/axe-core/axe.min.js") });
    const { violations } = await this.page.evaluate(() => globalThis.axe.run({ iframes: false }));
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(
      serious.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`),
      [],
    );
  }
}
