// The sizes that the worker keeps to, and that the page refuses to see exceeded.

export const LIMITS = {
  /** Ops in one captured graph. */
  ops: 20_000,
  /** Seconds that code may run without handing control back, and the same once it has called `backward`. */
  seconds: 10,
  trainingSeconds: 20,
  /** Characters in a message or a console line. */
  text: 2000,
  logLines: 200,
  variables: 2000,
  pictures: 16,
  /** Values and planes in one picture. */
  cells: 3 * 512 * 512,
  planes: 64,
  /** Points on a surface, or along one path. */
  points: 2000,
  /** Curves in one chart. */
  series: 8,
  feeds: 16,
  stepsPerFrame: 100_000,
};
