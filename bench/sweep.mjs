// Looks for slow spots outside the headline workloads: races each primitive, then times every op on its own.

import { COMPILED, EAGER, leadOf, median, PEERS, race } from "./arena.mjs";
import { PRIMITIVES } from "./in-page/primitives.mjs";
import { figure, printLine, RaceTable, times } from "./report.mjs";

const TURN_MS = 30;
const OUTLIERS_SHOWN = 25;

/** What happens once in a page's life, as `[entrant, workload, the time to report]`. */
const FIRST_TIMES = {
  "import, init and a first op": [EAGER, { kind: "matmul", m: 4, k: 4, n: 4 }, (startMs, firstMs) => startMs + firstMs],
  "first call of a compiled step": [
    COMPILED,
    { kind: "mlp", batch: 64, sizes: [2, 32, 32, 2] },
    (_, firstMs) => firstMs,
  ],
};

/**
 * @param {import("./arena.mjs").Arena} arena
 * @param {{ only: RegExp, rounds: number }} options `only` is matched against "race: NAME" and "op: NAME".
 */
export async function sweep(arena, options) {
  const races = [...(await racePrimitives(arena, options)), ...(await raceFirstTimes(arena, options))];
  if (races.length > 0) {
    const table = new RaceTable([EAGER]);
    table.printHeader("ms per call, lowest lead first");
    races.sort((a, b) => leadOf(a.results, EAGER) - leadOf(b.results, EAGER));
    for (const { name, results } of races) table.printRace(name, results);
    table.printSummary("median", races, median);
  }

  const page = await arena.blankPage();
  const measure = async (options) => (await import("/bench/in-page/every-op.mjs")).timeEveryOp(options);
  const { timings, untimed } = await page.evaluate(measure, { device: arena.device, only: options.only });
  printOutliers(timings);
  if (untimed.length > 0) console.log(`\nOps that bench/in-page/calls.mjs lacks: ${untimed.join(", ")}`);
  return { races, timings };
}

async function racePrimitives(arena, { only, rounds }) {
  const names = Object.keys(PRIMITIVES).filter((name) => only.test(`race: ${name}`));
  if (names.length === 0) return [];
  return arena.withSeats([...PEERS, EAGER], async (seats) => {
    const races = [];
    for (const name of names) races.push({ name, results: await race(seats, { name }, { rounds, turnMs: TURN_MS }) });
    return races;
  });
}

async function raceFirstTimes(arena, { only, rounds }) {
  const races = [];
  for (const [name, [ours, row, timeOf]] of Object.entries(FIRST_TIMES).filter(([name]) =>
    only.test(`race: ${name}`),
  )) {
    const results = {};
    for (const entrant of [...PEERS, ours]) {
      const samples = [];
      for (let round = 0; round < rounds; round++) {
        const measure = async (row) => [startMs, await contestant.prepare(row)];
        const [started, prepared] = await arena.withSeats([entrant], ([{ page }]) => page.evaluate(measure, row));
        if (prepared) samples.push(timeOf(started, prepared.firstMs));
      }
      // The table has one column for gradlens.
      if (samples.length > 0) results[entrant === ours ? EAGER.name : entrant.name] = { ms: median(samples) };
    }
    races.push({ name, results });
  }
  return races;
}

/** @param {import("./in-page/every-op.mjs").Timing[]} timings */
function printOutliers(timings) {
  for (const { label, error } of timings.filter(({ error }) => error)) {
    console.log(`${label} fails: ${error}`);
    process.exitCode = 1;
  }
  const timed = timings.filter(({ error }) => !error);
  const atSize = (size) => timed.filter((timing) => timing.size === size);
  const medium = new Map(atSize("medium").map((timing) => [timing.label, timing]));
  const perElement = ({ ms, elements }) => (ms * 1e6) / elements;
  const growth = (timing) => perElement(timing) / perElement(medium.get(timing.label));

  printWorst("µs per call, tiny operands", atSize("tiny"), ({ ms }) => ms * 1e3, figure);
  printWorst("ns per element, large operands", atSize("large"), perElement, figure);
  const atBothSizes = atSize("large").filter(({ label }) => medium.has(label));
  printWorst("time per element, on ten times the data", atBothSizes, growth, times);
}

function printWorst(title, timings, measure, format) {
  if (timings.length === 0) return;
  console.log(`\n${title}: the median of ${timings.length} is ${format(median(timings.map(measure)))}. The worst:`);
  // Each op is listed once, so that one slow kernel does not fill the list.
  const sorted = timings.toSorted((a, b) => measure(b) - measure(a));
  const worst = sorted.filter((timing, i) => sorted.findIndex(({ op }) => op === timing.op) === i);
  for (const timing of worst.slice(0, OUTLIERS_SHOWN)) printLine(timing.label, [format(measure(timing))]);
}
