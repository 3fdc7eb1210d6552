// Times gradlens beside TensorFlow.js, jax-js and ONNX Runtime Web. README.md has the flags and the method.

import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { parseArgs } from "node:util";
import { setUpPackages } from "../scripts/lib/setup.mjs";
import { ROOT, run } from "../scripts/lib/shell.mjs";
import { Arena, COMPILED, EAGER, race } from "./arena.mjs";
import { RaceTable } from "./report.mjs";
import { sweep } from "./sweep.mjs";

const TURN_MS = 200;

const { values: flags } = parseArgs({
  options: {
    device: { type: "string", default: "cpu" },
    threads: { type: "boolean" },
    "real-gpu": { type: "boolean" },
    "eager-only": { type: "boolean" },
    only: { type: "string", default: "" },
    workloads: { type: "string", default: path.join(ROOT, "bench/workloads.json") },
    rounds: { type: "string", default: "5" },
    json: { type: "string" },
    sweep: { type: "boolean" },
    "no-build": { type: "boolean" },
  },
});

if (!flags["no-build"]) run([process.execPath, "scripts/build.mjs", "--no-site"]);
setUpPackages(path.join(ROOT, "bench"));
const arena = await Arena.open(flags);
try {
  const options = { only: new RegExp(flags.only), rounds: Number(flags.rounds) };
  const measured = await (flags.sweep ? sweep : headlines)(arena, options);
  if (flags.json) writeFileSync(flags.json, JSON.stringify(measured, null, 1));
} finally {
  await arena.close();
}

/** Races each row of the workloads file, in fresh pages. */
async function headlines(arena, { only, rounds }) {
  const table = new RaceTable(flags["eager-only"] ? [EAGER] : [EAGER, COMPILED]);
  const targetsApply = flags.device === "cpu" && !flags.threads;
  table.printHeader(
    `ms per call, ${flags.device}${flags.threads ? " with threads" : ""}`,
    targetsApply ? "target" : "",
  );
  const races = [];
  for (const row of JSON.parse(readFileSync(flags.workloads, "utf8")).filter(({ name }) => only.test(name))) {
    const entrants = table.entrants.filter(({ name }) => !row.without?.includes(name));
    const results = await arena.withSeats(entrants, (seats) => race(seats, row, { rounds, turnMs: TURN_MS }));
    table.printRace(row.name, results, targetsApply && row.target ? `${row.target}x` : "");
    races.push({ ...row, results });
  }
  const geometricMean = (leads) => leads.reduce((product, lead) => product * lead, 1) ** (1 / leads.length);
  table.printSummary("geometric mean", races, geometricMean);
  return races;
}
