// Runs programs from the project's root.

import { spawn as spawnChild, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/**
 * Runs a program with its output shown, and says whether it succeeded.
 * @param {string[]} command
 * @param {import("node:child_process").SpawnSyncOptions} [options] `env` adds to this process's environment.
 */
export function attempt(command, options) {
  return spawn(command, { stdio: "inherit", ...options }).status === 0;
}

/**
 * Like `attempt`, but a failure ends this script.
 * @param {string[]} command
 * @param {import("node:child_process").SpawnSyncOptions} [options]
 */
export function run(command, options) {
  if (!attempt(command, options)) fail(`failed: ${command.join(" ")}`);
}

/**
 * Like `run`, but other programs may run meanwhile.
 * @param {string[]} command
 * @param {{ env?: NodeJS.ProcessEnv }} [options]
 */
export async function runBeside([program, ...args], options) {
  const child = spawnChild(program, args, { cwd: ROOT, stdio: "inherit", env: { ...process.env, ...options?.env } });
  const [status] = await once(child, "close");
  if (status !== 0) fail(`failed: ${program} ${args.join(" ")}`);
}

/**
 * What a program prints. A failure ends this script.
 * @param {string[]} command
 */
export function outputOf(command) {
  const { status, stdout } = spawn(command, { stdio: ["ignore", "pipe", "inherit"], maxBuffer: Infinity });
  if (status !== 0) fail(`failed: ${command.join(" ")}`);
  return String(stdout).trim();
}

/**
 * @param {string[]} command
 * @param {import("node:child_process").SpawnSyncOptions} options
 */
function spawn([program, ...args], options) {
  return spawnSync(program, args, { cwd: ROOT, ...options, env: { ...process.env, ...options.env } });
}

/**
 * The path of the first of these programs that is on PATH.
 * @param {string[]} names
 */
export function which(...names) {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  return names.flatMap((name) => folders.map((folder) => path.join(folder, name))).find(existsSync);
}

/** @param {string} folder */
export function prependToPath(folder) {
  process.env.PATH = folder + path.delimiter + process.env.PATH;
}

/**
 * @param {string} message
 * @returns {never}
 */
export function fail(message) {
  console.error(message);
  process.exit(1);
}
