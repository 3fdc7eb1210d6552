// Prints the benchmark's tables.

import { leadOf, PEERS } from "./arena.mjs";

/**
 * @param {string} label
 * @param {string[]} cells
 */
export function printLine(label, cells) {
  console.log(label.padEnd(44) + cells.map((cell) => cell.padStart(14)).join(""));
}

/** Three significant digits, never in exponent form. */
export const figure = (value) => (value >= 1000 ? value.toFixed(0) : value.toPrecision(3));
export const times = (ratio) => `${ratio.toFixed(2)}x`;

/** A table of races, with a column for each entrant's time and for the lead of each of ours. */
export class RaceTable {
  /** @param {import("./arena.mjs").Entrant[]} ours */
  constructor(ours) {
    this.ours = ours;
    this.entrants = [...PEERS, ...ours];
  }

  printHeader(title, ...more) {
    printLine(title, [
      ...this.entrants.map(({ name }) => name),
      ...this.ours.map(({ name }) => `${name} lead`),
      ...more,
    ]);
  }

  /** @param {import("./arena.mjs").Results} results */
  printRace(label, results, ...more) {
    const timeOf = ({ name }) => (results[name]?.error ? "fails" : results[name] ? figure(results[name].ms) : "-");
    printLine(label, [
      ...this.entrants.map(timeOf),
      ...this.ours.map((entrant) => times(leadOf(results, entrant))),
      ...more,
    ]);
    if (Object.values(results).some(({ submits }) => submits > 0)) {
      const countsOf = ({ name }) =>
        results[name]?.ms ? `${results[name].dispatches} / ${results[name].submits}` : "";
      printLine("  dispatches / submits", this.entrants.map(countsOf));
    }
  }

  /** Prints `summarise` of each column of leads and then every failure. One of ours fails the run. */
  printSummary(label, races, summarise) {
    const summaries = this.ours.map((entrant) =>
      times(summarise(races.map(({ results }) => leadOf(results, entrant)))),
    );
    printLine(label, [...this.entrants.map(() => ""), ...summaries]);
    for (const { name, results } of races) {
      for (const entrant of this.entrants.filter(({ name }) => results[name]?.error)) {
        console.log(`${entrant.name} fails on ${name}: ${results[entrant.name].error}`);
        if (this.ours.includes(entrant)) process.exitCode = 1;
      }
    }
  }
}
