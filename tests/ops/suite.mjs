// Turns the tables into tests. `wrap(gl)` gives the runner's wrapper: `(gl) => gl.compile` runs every entry compiled.

import { readdirSync } from "node:fs";
import { describe, test } from "node:test";
import * as gl from "gradlens";
import { useBrowser } from "../support/browser.mjs";
import { checkEntry } from "./runner.mjs";

const files = readdirSync(new URL("tables", import.meta.url));

/** Each table's file name, and its entries. */
export const TABLES = await Promise.all(files.map(async (file) => [file, (await import(`./tables/${file}`)).default]));

function eachEntry(check) {
  for (const [file, table] of TABLES) {
    describe(file, () => {
      for (const [name, entry] of Object.entries(table)) test(name, () => check(file, name, entry));
    });
  }
}

export async function testOnCpu({ wrap, trials } = {}) {
  await gl.init();
  eachEntry((_, name, entry) => checkEntry(gl, name, entry, { wrap: wrap?.(gl), trials }));
}

export async function testOnGpu({ wrap, trials } = {}) {
  const { open } = await useBrowser();
  const { run } = await open({ init: { device: "webgpu" } });
  const inPage = `async (gl, file, name, trials) => {
    const { checkOnGpu } = await import("/tests/ops/runner.mjs");
    const { default: table } = await import("/tests/ops/tables/" + file);
    await checkOnGpu(gl, name, table[name], { wrap: (${wrap})?.(gl), trials });
  }`;
  eachEntry((file, name) => run(inPage, file, name, trials));
}
