// Builds the package into pkg/dist and the playground into www/dist.
//
//   --quick            one barely optimised simd128 binary, with no minifying, type declarations or site
//   --only NAME        just this binary (may be repeated), with no type declarations or site
//   --site, --no-site  whether to build the playground, whatever else is built

import { parseArgs } from "node:util";
import { BINARIES, buildBinary } from "./lib/binaries.mjs";
import { bundle, declareTypes, gzipped } from "./lib/bundle.mjs";
import { setUpBuild } from "./lib/setup.mjs";
import { fail, outputOf, ROOT, run } from "./lib/shell.mjs";
import { unlessUnchanged } from "./lib/stamps.mjs";

const DOWNLOAD_BUDGET_KB = 300;

const { values: options } = parseArgs({
  options: { quick: { type: "boolean" }, only: { type: "string", multiple: true }, site: { type: "boolean" } },
  allowNegative: true,
});
const names = options.only ?? (options.quick ? ["simd128"] : BINARIES);
const complete = !options.quick && !options.only;
if (!names.every((name) => BINARIES.includes(name))) fail(`--only takes one of ${BINARIES.join(", ")}`);

process.chdir(ROOT);
setUpBuild();
await generateOps();
// Link-time optimisation takes most of a binary's time, on one core, so they are built side by side.
const folders = await Promise.all(names.map((name) => buildBinary(name, options.quick ? "quick" : "web")));
const binaries = new Map(names.map((name, i) => [name, folders[i]]));
await bundle(binaries, { minify: !options.quick });
if (complete) declareTypes();
if (options.site ?? complete) run(["vite", "build", "www", "--logLevel", "warn"]);
if (!options.quick) printDownload();

/** Writes each op's JavaScript function, method and type from its declaration in Rust. */
function generateOps() {
  const inputs = ["src", "kernels", "macros", "examples/declarations.rs", "scripts/declarations.mjs"];
  return unlessUnchanged("declarations", { inputs, outputs: ["pkg/src/generated"] }, async () => {
    const { default: generate } = await import("./declarations.mjs");
    await generate(outputOf(["cargo", "run", "--quiet", "--example", "declarations", "--no-default-features"]));
  });
}

function printDownload() {
  const kilobytes = (/** @type {string} */ file) => gzipped(file).length / 1000;
  const script = kilobytes("index.js");
  console.log(`Download, gzipped, with ${script.toFixed(1)} KB of JavaScript (budget ${DOWNLOAD_BUDGET_KB} KB):`);
  for (const name of names) {
    const total = script + kilobytes(`${name}.wasm`);
    console.log(`  ${name.padEnd(16)} ${total.toFixed(1)} KB${total > DOWNLOAD_BUDGET_KB ? ", over budget" : ""}`);
  }
}
