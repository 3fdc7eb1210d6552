// Compiles the crate into the WebAssembly binaries that pkg/src/binaries.ts chooses among.

import { appendFileSync, renameSync } from "node:fs";
import path from "node:path";
import { WASM_TARGET } from "./setup.mjs";
import { ROOT, runBeside } from "./shell.mjs";
import { unlessUnchanged } from "./stamps.mjs";

export const BINARIES = ["simd128", "relaxed", "simd128-threads", "relaxed-threads"];

const SHARED_MEMORY_LINKER_ARGS = [
  "--shared-memory",
  "--import-memory",
  `--max-memory=${2 ** 32}`,
  ...["__wasm_init_tls", "__tls_size", "__tls_align", "__tls_base", "__heap_base"].map((name) => `--export=${name}`),
];

/** What Rust's target enables by default, with SIMD. wasm-opt would otherwise use features that browsers lack. */
const BASE_FEATURES = ["simd", "bulk-memory", "multivalue", "nontrapping-float-to-int", "reference-types", "sign-ext"];

/** @param {string} binary */
const featuresOf = (binary) => ({ relaxed: binary.startsWith("relaxed"), threads: binary.endsWith("threads") });

/**
 * Each set of flags has its own folder, so that one binary's build does not undo another's.
 * @param {string} binary
 */
const targetFolder = (binary) =>
  path.resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", binary === "simd128" ? "" : binary);

/**
 * Runs a cargo command with the target and flags of one binary.
 * @param {string} binary
 * @param {string[]} command
 * @param {NodeJS.ProcessEnv} [env]
 */
export function cargoFor(binary, [subcommand, ...args], env) {
  const { relaxed, threads } = featuresOf(binary);
  const flags = ["-Ctarget-feature=+simd128"];
  const options = ["--target", WASM_TARGET, "--target-dir", targetFolder(binary)];
  if (relaxed) flags.push("-Ctarget-feature=+relaxed-simd");
  const isDownload = args.includes("web");
  // A panic traps at once, without the code and the file names for a message: a tenth of the download.
  if (isDownload) flags.push("-Zunstable-options", "-Cpanic=immediate-abort");
  if (isDownload) options.push("-Zbuild-std-features=optimize_for_size");
  if (threads) {
    flags.push("-Ctarget-feature=+atomics", ...SHARED_MEMORY_LINKER_ARGS.map((arg) => `-Clink-arg=${arg}`));
    options.push("--features", "threads");
  }
  // The standard library ships without atomics or those savings. RUSTC_BOOTSTRAP lets a stable compiler rebuild it.
  const rebuildsStd = threads || isDownload;
  if (rebuildsStd) options.push("-Zbuild-std=std,panic_abort");
  return runBeside(["cargo", subcommand, ...options, ...args], {
    env: { CARGO_ENCODED_RUSTFLAGS: flags.join("\x1f"), ...(rebuildsStd && { RUSTC_BOOTSTRAP: "1" }), ...env },
  });
}

/**
 * Builds one binary, and returns the folder that holds it with its glue: NAME.wasm, NAME.js and NAME.d.ts.
 * @param {string} binary
 * @param {"web" | "quick"} profile
 */
export async function buildBinary(binary, profile) {
  // With the rlib beside it, cargo would skip link-time optimisation.
  await cargoFor(binary, ["rustc", "--lib", "--crate-type", "cdylib", "--profile", profile]);
  const compiled = path.join(targetFolder(binary), WASM_TARGET, profile, "gradlens.wasm");
  const name = `${binary}.${profile}`;
  const folder = path.join(ROOT, "target/binaries", name);
  await unlessUnchanged(name, { inputs: [compiled, "scripts/lib/binaries.mjs"], outputs: [folder] }, async () => {
    // Under one name, binaries that differ only in their instructions get the same glue.
    const output = ["--out-dir", folder, "--out-name", "engine"];
    await runBeside(["wasm-bindgen", compiled, "--target", "web", "--omit-default-module-path", ...output]);
    const wasm = path.join(folder, `${binary}.wasm`);
    renameSync(path.join(folder, "engine_bg.wasm"), wasm);
    if (profile === "web") await optimise(wasm, binary);
    appendFileSync(wasm, customSection("gradlens", binary));
  });
  return folder;
}

/**
 * @param {string} file
 * @param {string} binary
 */
function optimise(file, binary) {
  const { relaxed, threads } = featuresOf(binary);
  const features = [...BASE_FEATURES, ...(relaxed ? ["relaxed-simd"] : []), ...(threads ? ["threads"] : [])];
  const enable = features.map((feature) => `--enable-${feature}`);
  // Sorting by name puts like functions side by side, where gzip finds what they share.
  const passes = ["-Os", "--reorder-functions-by-name", "--strip-debug", "--strip-producers"];
  return runBeside(["wasm-opt", ...passes, ...enable, file, "-o", file]);
}

/**
 * A section that names the binary, so that the loader finds the right glue for bytes that a caller hands it.
 * Both strings are short enough for their lengths to fit in one byte.
 * @param {string} name
 * @param {string} text
 */
function customSection(name, text) {
  return Buffer.from([0, 1 + name.length + text.length, name.length, ...Buffer.from(name + text)]);
}
