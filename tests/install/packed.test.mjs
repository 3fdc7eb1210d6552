// The packed package runs the README's example, with no configuration, everywhere that it promises to.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { createServer } from "vite";
import { BINARIES } from "../../scripts/lib/binaries.mjs";
import { setUpPackages } from "../../scripts/lib/setup.mjs";
import { ISOLATED, ROOT, serve, useBrowser } from "../support/browser.mjs";
import { assertExampleRan, LAST_LINE, MAIN, projectWith, temporaryFolder } from "./project.mjs";

const UNBUNDLED = MAIN.replaceAll('"gradlens"', '"/node_modules/gradlens/pkg/dist/index.js"');
const IN_WORKER = 'new Worker(new URL("./main.js", import.meta.url), { type: "module" });';

setUpPackages();
setUpPackages(import.meta.dirname);
const { browser } = await useBrowser();
const packed = temporaryFolder();
await packed.run(["npm", "pack", ROOT, "--ignore-scripts"]);
const { version } = JSON.parse(readFileSync(path.join(ROOT, "package.json"), "utf8"));
const tarball = path.join(packed.folder, `gradlens-${version}.tgz`);
const { folder, write, run } = await projectWith(tarball);
write("in-worker.js", IN_WORKER);

const installedFile = (file) => readFileSync(path.join(folder, "node_modules/gradlens/pkg/dist", file));
const download = async (url) => Buffer.from(await (await fetch(url)).arrayBuffer());
const pageOf = (script) =>
  `<!doctype html><link rel="icon" href="data:,"><script type="module" src="${script}"></script>`;

/** Checks that the page at `url` runs the example, and that it fetches just the binaries given. */
async function assertRunsAt(url, binaries) {
  const page = await browser.newPage();
  const [lines, fetched] = [[], []];
  page.on("request", (request) => {
    if (new URL(request.url()).pathname.endsWith(".wasm")) fetched.push(download(request.url()));
  });
  const finished = new Promise((resolve, reject) => {
    page.on("pageerror", reject);
    page.on("console", (message) => {
      if (message.type() === "error") reject(new Error(message.text()));
      if (message.type() === "log") lines.push(message.text());
      if (message.text() === LAST_LINE) resolve();
    });
  });
  await Promise.all([finished, page.goto(url)]);
  assertExampleRan(lines);
  // Bundlers rename the files, so each is known by its contents.
  const nameOf = (bytes) => BINARIES.find((binary) => bytes.equals(installedFile(`${binary}.wasm`)));
  assert.deepEqual((await Promise.all(fetched)).map(nameOf), binaries);
  await page.close();
}

async function assertRunsFrom(t, subfolder, binaries, options) {
  const server = await serve(path.join(folder, subfolder), options);
  t.after(server.close);
  await assertRunsAt(server.url, binaries);
}

const OPTIONS = { timeout: 300_000 };

test("Node", OPTIONS, async () => {
  assertExampleRan((await run([process.execPath, "main.js"])).split("\n"));
});

test("a plain module script", OPTIONS, async (t) => {
  write("unbundled.js", UNBUNDLED);
  write("index.html", pageOf("unbundled.js"));
  await assertRunsFrom(t, ".", ["relaxed"]);
  await assertRunsFrom(t, ".", ["relaxed-threads"], { headers: ISOLATED });
});

test("a Web Worker with no bundler", OPTIONS, async (t) => {
  write("unbundled.js", UNBUNDLED);
  write("unbundled-worker.js", IN_WORKER.replace("main.js", "unbundled.js"));
  write("index.html", pageOf("unbundled-worker.js"));
  await assertRunsFrom(t, ".", ["relaxed"]);
  await assertRunsFrom(t, ".", ["relaxed-threads"], { headers: ISOLATED });
});

test("Vite's development server", OPTIONS, async (t) => {
  write("index.html", pageOf("/main.js"));
  const server = await createServer({ root: folder, logLevel: "error", server: { host: "127.0.0.1", port: 0 } });
  t.after(() => server.close());
  await server.listen();
  await assertRunsAt(server.resolvedUrls.local[0], ["relaxed"]);
});

test("a Vite build", OPTIONS, async (t) => {
  write("index.html", pageOf("/main.js"));
  await run(["vite", "build"]);
  await assertRunsFrom(t, "dist", ["relaxed"]);
  await assertRunsFrom(t, "dist", ["relaxed-threads"], { headers: ISOLATED });
});

for (const entry of ["main.js", "in-worker.js"]) {
  test(`webpack, from ${entry}`, OPTIONS, async (t) => {
    const { default: webpack } = await import("webpack");
    const config = {
      mode: "production",
      context: folder,
      entry: `./${entry}`,
      output: { path: path.join(folder, "packed") },
    };
    const stats = await promisify(webpack)(config);
    assert.deepEqual(stats.compilation.errors, []);
    write("packed/index.html", pageOf("main.js"));
    await assertRunsFrom(t, "packed", ["relaxed"]);
  });
}

test("esbuild, which gets the binary inside the JavaScript", OPTIONS, async (t) => {
  await run(["esbuild", "main.js", "--bundle", "--format=esm", "--outdir=bundled"]);
  write("bundled/index.html", pageOf("main.js"));
  await assertRunsFrom(t, "bundled", []);
});

test("esbuild, with the faster binary as a file", OPTIONS, async (t) => {
  const start = 'import wasm from "gradlens/relaxed.wasm"; import { init } from "gradlens"; await init({ wasm });';
  write("with-file.js", `${start} await import("./main.js");`);
  await run([
    "esbuild",
    "with-file.js",
    "--bundle",
    "--format=esm",
    "--outdir=bundled",
    "--conditions=production",
    "--loader:.wasm=file",
  ]);
  write("bundled/index.html", pageOf("with-file.js"));
  await assertRunsFrom(t, "bundled", ["relaxed"]);
});

test("TypeScript accepts the example, and rejects a wrong call", OPTIONS, async () => {
  const example = MAIN.slice(0, MAIN.indexOf("import * as installed"));
  const wrong = 'import { zeros } from "gradlens";\n// @ts-expect-error\nzeros([2]).sum({ keepDims: true });';
  write("typed.ts", `${example}\nimport "gradlens/viewer";\nimport "gradlens/binaries";\n${wrong}`);
  await run(["tsc", "typed.ts", "--noEmit", "--strict", "--noImplicitAny", "false", "--module", "nodenext"]);
});

test("publint and attw find nothing", OPTIONS, async () => {
  await run(["publint", "run", tarball, "--strict"]);
  await run(["attw", tarball, "--profile", "esm-only"]);
});
