// Installs whatever the build and the tests need and this machine lacks, and puts it on PATH.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { findChromedriver, findChromium } from "./chromium.mjs";
import { attempt, fail, outputOf, prependToPath, ROOT, run, which } from "./shell.mjs";

export const WASM_TARGET = "wasm32-unknown-unknown";

/** Tools that take minutes to install live here, where every checkout finds them. */
const CACHE = path.join(process.env.XDG_CACHE_HOME ?? path.join(homedir(), ".cache"), "gradlens");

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
  const version = versionIn("Cargo.toml", /rust-version = "(.+)"/);
  const conda = path.join(CACHE, `rust-${version}`);
  if (!existsSync(path.join(conda, "bin/cargo"))) {
    if (attempt(["rustup", "component", "add", `rust-std-${WASM_TARGET}`, "rust-src"])) return;
    if (!which("micromamba")) fail(`gradlens needs Rust with the ${WASM_TARGET} target and rust-src: install rustup`);
    const packages = ["rust", `rust-std-${WASM_TARGET}`, "rust-src"].map((name) => `${name}=${version}`);
    run(["micromamba", "create", "--yes", "--prefix", conda, "--channel", "conda-forge", ...packages]);
  }
  prependToPath(path.join(conda, "bin"));
}

/** The command must have exactly the version of the crate. */
function setUpWasmBindgen() {
  const version = versionIn("Cargo.lock", /name = "wasm-bindgen"\s+version = "(.+)"/);
  const home = path.join(CACHE, `wasm-bindgen-${version}`);
  if (!existsSync(path.join(home, "bin/wasm-bindgen"))) {
    run(["cargo", "install", "--locked", "--root", home, `wasm-bindgen-cli@${version}`]);
  }
  prependToPath(path.join(home, "bin"));
}

/**
 * @param {string} file
 * @param {RegExp} pattern Its first group is the version.
 */
function versionIn(file, pattern) {
  return pattern.exec(readFileSync(path.join(ROOT, file), "utf8"))?.[1] ?? fail(`${file} has no ${pattern}`);
}

export function setUpBrowser() {
  if (findChromium() && findChromedriver()) return;
  installFromDebian(
    ["chromium", "chromium-driver"],
    "The tests need Chromium and its driver: put them on PATH, or set CHROMIUM and CHROMEDRIVER.",
  );
}

/** On Linux, native wgpu needs a Vulkan driver. Mesa's includes one that needs no GPU. */
export function setUpVulkan() {
  const hasDriver = ["/usr/share", "/etc"]
    .map((folder) => path.join(folder, "vulkan/icd.d"))
    .some((folder) => existsSync(folder) && readdirSync(folder).length > 0);
  if (process.platform !== "linux" || hasDriver) return;
  installFromDebian(["mesa-vulkan-drivers", "libvulkan1"], "The native GPU tests need a Vulkan driver.");
}

/** The linters that `.ci/run` calls. conda-forge's toolchain comes with both. */
export function setUpRustLinters() {
  const present = ["fmt", "clippy"].every((tool) => attempt(["cargo", tool, "--version"], { stdio: "ignore" }));
  if (!present) run(["rustup", "component", "add", "rustfmt", "clippy"]);
}

/**
 * Installs system packages when running as root with apt, as in a container, and otherwise says what to install.
 * @param {string[]} packages
 * @param {string} need
 */
function installFromDebian(packages, need) {
  if (process.getuid?.() !== 0 || !which("apt-get")) fail(`${need}\nOn Debian: apt-get install ${packages.join(" ")}`);
  run(["apt-get", "update"]);
  run(["apt-get", "install", "--yes", "--no-install-recommends", ...packages], {
    env: { DEBIAN_FRONTEND: "noninteractive" },
  });
}
