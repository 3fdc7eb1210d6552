// Skips a build step whose inputs are as they were when it last ran.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { ROOT } from "./shell.mjs";

const STAMPS = path.join(ROOT, "target/stamps");

/**
 * Runs `step` unless its inputs are what its last run saw and its outputs are what that run left.
 * @param {string} name
 * @param {{ inputs: string[], outputs: string[] }} paths Files and folders, relative to the project's root.
 * @param {() => void | Promise<void>} step
 */
export async function unlessUnchanged(name, { inputs, outputs }, step) {
  const stamp = path.join(STAMPS, name);
  const seen = digest(inputs);
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === seen + digest(outputs)) return;
  console.log(`building ${name}`);
  await step();
  mkdirSync(STAMPS, { recursive: true });
  writeFileSync(stamp, seen + digest(outputs));
}

/** @param {string[]} paths */
function digest(paths) {
  const hash = createHash("sha256");
  for (const file of paths.flatMap(filesIn)) hash.update(file).update(readFileSync(path.resolve(ROOT, file)));
  return hash.digest("hex");
}

/**
 * @param {string} entry
 * @returns {string[]}
 */
function filesIn(entry) {
  const absolute = path.resolve(ROOT, entry);
  if (!existsSync(absolute)) return [];
  if (statSync(absolute).isFile()) return [entry];
  return readdirSync(absolute).flatMap((name) => filesIn(path.join(entry, name)));
}
