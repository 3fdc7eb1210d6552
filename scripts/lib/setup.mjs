// Installs whatever the build and the tests need and this machine lacks, and puts it on PATH.

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { attempt, fail, outputOf, prependToPath, ROOT, run, which } from "./shell.mjs";

export const WASM_TARGET = "wasm32-unknown-unknown";

/** Tools that take minutes to install live here, where every checkout finds them. */
const CACHE = path.join(process.env.XDG_CACHE_HOME ?? path.join(homedir(), ".cache"), "gradlens");
const CONDA_RUST_VERSION = "1.96.0";

export function setUpBuild() {
  setUpPackages();
  setUpRust();
  setUpWasmBindgen();
}

/**
 * Installs the packages that a folder's package.json lists, unless they are there at the locked versions.
 * @param {string} [folder]
 */
export function setUpPackages(folder = ROOT) {
  /** @param {string} file */
  const readJson = (file) => JSON.parse(readFileSync(path.join(folder, file), "utf8"));
  const { packages } = readJson("package-lock.json");
  const installed = Object.keys(packages[""].devDependencies).every((name) => {
    const home = `node_modules/${name}`;
    return existsSync(path.join(folder, home)) && readJson(`${home}/package.json`).version === packages[home].version;
  });
  if (!installed) run(["npm", "ci", "--include=dev", "--ignore-scripts"], { cwd: folder });
  prependToPath(path.join(folder, "node_modules/.bin"));
}

/** The threaded binaries rebuild the standard library, so they need its source as well as the target. */
function setUpRust() {
  if (which("rustc")) {
    const library = path.join(outputOf(["rustc", "--print", "sysroot"]), "lib/rustlib");
    if ([WASM_TARGET, "src/rust/library"].every((part) => existsSync(path.join(library, part)))) return;
  }
  const conda = path.join(CACHE, "rust");
  if (!existsSync(path.join(conda, "bin/cargo"))) {
    if (attempt(["rustup", "component", "add", `rust-std-${WASM_TARGET}`, "rust-src"])) return;
    if (!which("micromamba")) fail(`gradlens needs Rust with the ${WASM_TARGET} target and rust-src: install rustup`);
    const packages = ["rust", `rust-std-${WASM_TARGET}`, "rust-src"].map((name) => `${name}=${CONDA_RUST_VERSION}`);
    run(["micromamba", "create", "--yes", "--prefix", conda, "--channel", "conda-forge", ...packages]);
  }
  prependToPath(path.join(conda, "bin"));
}

/** The command must have exactly the version of the crate. */
function setUpWasmBindgen() {
  const lock = readFileSync(path.join(ROOT, "Cargo.lock"), "utf8");
  const [, version] = /name = "wasm-bindgen"\s+version = "(.+)"/.exec(lock) ?? fail("Cargo.lock lacks wasm-bindgen");
  const home = path.join(CACHE, `wasm-bindgen-${version}`);
  if (!existsSync(path.join(home, "bin/wasm-bindgen"))) {
    run(["cargo", "install", "--locked", "--root", home, `wasm-bindgen-cli@${version}`]);
  }
  prependToPath(path.join(home, "bin"));
}
