// What has to keep up with the op declarations: the tables and the reference.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { publicDeclarations, REFERENCE, renderReference } from "../../scripts/lib/reference.mjs";
import { opOf } from "./runner.mjs";
import { TABLES } from "./suite.mjs";

test("every op has an entry in a table", () => {
  const entries = TABLES.flatMap(([, table]) => Object.entries(table));
  const tested = new Set(entries.filter(([, { args }]) => args).map(([name]) => opOf(name)));
  const ops = publicDeclarations().filter(({ module }) => module.startsWith("gradlens::ops::"));
  assert.ok(ops.length > 0);
  assert.deepEqual(
    ops.map(({ name }) => name).filter((name) => !tested.has(name)),
    [],
  );
});

test("docs/ops.md is what the declarations give", () => {
  assert.ok(readFileSync(REFERENCE, "utf8") === renderReference(), "it is stale: run `npm run docs`");
});
