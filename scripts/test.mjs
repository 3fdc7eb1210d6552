// Sets up, builds and runs the tests.
//
//   node scripts/test.mjs                       every suite
//   node scripts/test.mjs package browser       just these suites
//   node scripts/test.mjs wasm -- --test gpu    what follows -- goes to cargo test, or to node --test

import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { cargoFor } from "./lib/binaries.mjs";
import { findChromedriver, findChromium, SOFTWARE_WEBGPU } from "./lib/chromium.mjs";
import { setUpBrowser, setUpBuild, setUpVulkan } from "./lib/setup.mjs";
import { fail, ROOT, run } from "./lib/shell.mjs";

const words = process.argv.slice(2);
const dashes = words.includes("--") ? words.indexOf("--") : words.length;
const extra = words.slice(dashes + 1);

/** @type {Record<string, () => void | Promise<void>>} */
const SUITES = {
  native() {
    setUpVulkan();
    run(["cargo", "test", "--all-features", ...extra]);
  },
  wasm: () => testInChromium("simd128", []),
  // The GPU back end is the same in both binaries, so only the CPU's tests run again.
  "wasm-relaxed": () => testInChromium("relaxed", ["--no-default-features"]),
  package: () => testWithNode("package"),
  ops: () => testWithNode("ops"),
  browser: () => testWithNode("browser"),
  page: () => testWithNode("page"),
  install: () => testWithNode("install"),
};

const chosen = dashes > 0 ? words.slice(0, dashes) : Object.keys(SUITES);
if (!chosen.every((name) => name in SUITES)) fail(`the suites are ${Object.keys(SUITES).join(", ")}`);

let built = false;
setUpBuild();
setUpBrowser();
for (const name of chosen) {
  console.log(`\n== ${name} tests`);
  await SUITES[name]();
}

/**
 * Runs the Rust tests, compiled as one binary is, under wasm-bindgen-test.
 * @param {string} binary
 * @param {string[]} features
 */
function testInChromium(binary, features) {
  const capabilities = path.join(ROOT, "target/webdriver.json");
  const options = { binary: findChromium(), args: SOFTWARE_WEBGPU };
  mkdirSync(path.dirname(capabilities), { recursive: true });
  writeFileSync(capabilities, JSON.stringify({ "goog:chromeOptions": options }));
  return cargoFor(binary, ["test", "--profile", "quick", ...features, ...(extra.length > 0 ? extra : ["--tests"])], {
    CHROMEDRIVER: findChromedriver(),
    WASM_BINDGEN_TEST_WEBDRIVER_JSON: capabilities,
    WASM_BINDGEN_TEST_TIMEOUT: "1200",
    WASM_BINDGEN_USE_BROWSER: "1",
  });
}

/** @param {string} folder Its test files run against the release build. */
function testWithNode(folder) {
  if (!built) run([process.execPath, "scripts/build.mjs"]);
  built = true;
  const files = readdirSync(path.join(ROOT, "tests", folder)).filter((file) => file.endsWith(".test.mjs"));
  run([
    process.execPath,
    "--test",
    "--test-reporter=spec",
    ...extra,
    ...files.map((file) => `tests/${folder}/${file}`),
  ]);
}
