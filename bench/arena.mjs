// Runs the libraries in one Chromium, each in a page of its own, and races them.

import path from "node:path";
import { launchChromium } from "../scripts/lib/chromium.mjs";
import { ISOLATED, serve } from "../scripts/lib/server.mjs";
import { ROOT } from "../scripts/lib/shell.mjs";

/**
 * @typedef {{ name: string, library: string, eager?: boolean }} Entrant
 * @typedef {{ entrant: Entrant, page: import("playwright-core").Page }} Seat
 * @typedef {{ ms?: number, error?: string, digest?: number, dispatches?: number, submits?: number }} Result
 * @typedef {Record<string, Result>} Results By entrant. One that lacks the workload is left out.
 */

/** @type {Entrant[]} */
export const PEERS = ["tfjs", "jax-js", "onnxruntime"].map((name) => ({ name, library: name }));
export const EAGER = { name: "eager", library: "gradlens", eager: true };
export const COMPILED = { name: "compiled", library: "gradlens" };

/** How far the root mean square of a result may lie from that of jax-js, or else the first peer, relative to it. */
const TOLERANCE = 2e-3;

export class Arena {
  /** @param {{ device: string, threads?: boolean, "real-gpu"?: boolean }} flags */
  static async open(flags) {
    const esbuild = await import("esbuild");
    await esbuild.build({
      entryPoints: PEERS.map(({ library }) => path.join(ROOT, `bench/libraries/${library}.mjs`)),
      outdir: path.join(ROOT, "target/bench"),
      bundle: true,
      format: "esm",
      external: ["fs", "os", "path", "perf_hooks", "worker_threads"],
      logLevel: "error",
    });
    // Isolation is what lets each library start its threads.
    const server = await serve(ROOT, { headers: flags.threads ? ISOLATED : {} });
    const browser = await launchChromium({ gpu: flags["real-gpu"] ? "hardware" : "software" });
    return Object.assign(new Arena(), { server, browser, device: flags.device });
  }

  async close() {
    await this.browser.close();
    this.server.close();
  }

  async blankPage() {
    const page = await this.browser.newPage();
    await page.goto(`${this.server.url}bench/`);
    return page;
  }

  /**
   * Calls `use` with a fresh page for each entrant, whose library has started.
   * @template T
   * @param {Entrant[]} entrants
   * @param {(seats: Seat[]) => Promise<T>} use
   */
  async withSeats(entrants, use) {
    const seats = [];
    for (const entrant of entrants) {
      const { library, eager } = entrant;
      const file = library === "gradlens" ? "/bench/libraries/gradlens.mjs" : `/target/bench/${library}.js`;
      const page = await this.blankPage();
      await page.evaluate(enter, { file, device: this.device, eager });
      seats.push({ entrant, page });
    }
    try {
      return await use(seats);
    } finally {
      for (const { page } of seats) await page.close();
    }
  }
}

/** Runs in the page. */
async function enter({ file, ...options }) {
  const { Contestant } = await import("/bench/in-page/contestant.mjs");
  const started = performance.now();
  globalThis.contestant = new Contestant(await import(file));
  await contestant.start(options);
  globalThis.startMs = performance.now() - started;
}

/**
 * Times one workload. The entrants take turns, so that a change in the machine's speed touches all alike.
 * @param {Seat[]} seats
 * @param {object} row
 * @param {{ rounds: number, turnMs: number }} timing
 * @returns {Promise<Results>}
 */
export async function race(seats, row, { rounds, turnMs }) {
  const time = (page, durationMs) => page.evaluate((ms) => contestant.time(ms), durationMs);
  const results = {};
  const running = [];
  for (const { entrant, page } of seats) {
    try {
      const result = await page.evaluate((row) => contestant.prepare(row), row);
      if (!result) continue;
      await time(page, 2 * turnMs);
      results[entrant.name] = result;
      running.push({ page, result, samples: [] });
    } catch (error) {
      results[entrant.name] = { error: error.message.split("\n")[0] };
    }
  }
  for (let round = 0; round < rounds; round++) {
    for (const { page, samples } of running) samples.push(await time(page, turnMs));
  }
  for (const { result, samples } of running) {
    const expected = results["jax-js"]?.digest ?? running[0].result.digest;
    if (Math.abs(result.digest / expected - 1) <= TOLERANCE) result.ms = median(samples);
    else result.error = `its result is ${result.digest}, not ${expected}`;
  }
  return results;
}

/** @param {number[]} values */
export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/**
 * The fastest peer's time divided by an entrant's: 0 if the entrant failed, and infinite if no peer ran.
 * @param {Results} results
 * @param {Entrant} entrant
 */
export function leadOf(results, { name }) {
  const fastest = Math.min(...PEERS.map((peer) => results[peer.name]?.ms ?? Infinity));
  return results[name]?.ms ? fastest / results[name].ms : 0;
}
