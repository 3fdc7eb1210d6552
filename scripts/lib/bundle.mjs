// Puts the npm package together in pkg/dist.

import { copyFileSync, cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { gzipSync } from "node:zlib";
import { ROOT, run } from "./shell.mjs";

const DIST = path.join(ROOT, "pkg/dist");
const GLUE = path.join(ROOT, "pkg/src/wasm");
const ENTRIES = { index: "pkg/src/index.ts", viewer: "pkg/src/viewer/index.ts", binaries: "pkg/src/binaries.ts" };

/**
 * @param {Map<string, string>} binaries The folder of each binary that was built.
 * @param {{ minify: boolean }} options
 */
export async function bundle(binaries, { minify }) {
  for (const folder of [DIST, GLUE]) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
  }
  /** @type {string[]} */
  const distinctGlues = [];
  /** @type {Map<string, number>} */
  const glueOf = new Map();
  for (const [name, folder] of binaries) {
    copyFileSync(path.join(folder, `${name}.wasm`), path.join(DIST, `${name}.wasm`));
    const glue = readFileSync(path.join(folder, "engine.js"), "utf8");
    if (!distinctGlues.includes(glue)) distinctGlues.push(glue);
    const index = distinctGlues.indexOf(glue);
    glueOf.set(name, index);
    for (const type of ["js", "d.ts"]) {
      copyFileSync(path.join(folder, `engine.${type}`), path.join(GLUE, `glue${index}.${type}`));
    }
  }
  writeTables(glueOf);

  // Imported late, since the set-up may only just have installed it.
  const esbuild = await import("esbuild");
  /** @type {import("esbuild").BuildOptions} */
  const options = {
    absWorkingDir: ROOT,
    outdir: DIST,
    bundle: true,
    format: "esm",
    target: "es2022",
    loader: { ".css": "text" },
    minify,
    // Node prints the line of an uncaught error.
    lineLimit: 120,
    // Class names show in printed tensors and models, and in the scopes of a captured graph.
    keepNames: true,
    logLevel: "warning",
  };
  await esbuild.build({ ...options, entryPoints: ENTRIES });
  for (const entry of Object.keys(ENTRIES)) rejoinUrls(path.join(DIST, `${entry}.js`));
  if (binaries.has("simd128")) {
    await esbuild.build({ ...options, entryPoints: { embedded: ENTRIES.index }, plugins: [embedding("simd128")] });
  }
}

/**
 * Undoes any line break inside `new URL("./file", import.meta.url)`, which would hide that file from bundlers.
 * @param {string} file
 */
function rejoinUrls(file) {
  const call = /new\sURL\(\s*"[^"]*",\s*import\.?\s*\.?meta\.?\s*\.?url\s*\)/g;
  const rejoin = (/** @type {string} */ text) =>
    `new URL(${/"[^"]*"/.exec(text)?.[0].replaceAll("\\\n", "")},import.meta.url)`;
  writeFileSync(file, readFileSync(file, "utf8").replace(call, rejoin));
}

/**
 * Puts a binary inside the JavaScript, for bundlers that would leave its file behind; package.json's `module` condition
 * selects that. It is gzipped first, since the base64 of raw bytes compresses badly.
 * @param {string} binary
 * @returns {import("esbuild").Plugin}
 */
function embedding(binary) {
  const url = `data:application/gzip;base64,${gzipped(`${binary}.wasm`).toString("base64")}`;
  const contents = `export const urls = { ${binary}: () => new URL("${url}") };`;
  return { name: "embed", setup: (build) => build.onLoad({ filter: /wasm.urls\.ts$/ }, () => ({ contents })) };
}

/**
 * Writes the modules through which the loader reaches each binary's file and glue.
 * @param {Map<string, number>} glueOf The number of each binary's glue.
 */
function writeTables(glueOf) {
  // Bundlers copy a file only when they see `new URL` with a literal path.
  const urls = [...glueOf.keys()].map((name) => `  "${name}": () => new URL("./${name}.wasm", import.meta.url),`);
  writeModule("urls.ts", ["export const urls: Record<string, () => URL> = {", ...urls, "};"]);
  writeModule("glue.ts", [
    ...[...new Set(glueOf.values())].map((i) => `import * as glue${i} from "./glue${i}.js";`),
    "export type Glue = typeof glue0;",
    "export type Exports = glue0.InitOutput;",
    "export const glues: Record<string, unknown> = {",
    ...[...glueOf].map(([name, i]) => `  "${name}": glue${i},`),
    "};",
  ]);
}

/**
 * @param {string} file
 * @param {string[]} lines
 */
function writeModule(file, lines) {
  writeFileSync(path.join(GLUE, file), ["// Written by scripts/lib/bundle.mjs.", ...lines, ""].join("\n"));
}

export function declareTypes() {
  const types = path.join(DIST, "types");
  run([
    "tsc",
    "--noEmit",
    "false",
    "--declaration",
    "--emitDeclarationOnly",
    "--rootDir",
    "pkg/src",
    "--outDir",
    types,
  ]);
  cpSync(GLUE, path.join(types, "wasm"), {
    recursive: true,
    filter: (file) => !/(?<!\.d)\.[jt]s$/.test(file),
  });
}

/** @param {string} file A file in pkg/dist. */
export function gzipped(file) {
  return gzipSync(readFileSync(path.join(DIST, file)), { level: 9 });
}
