// What the page remembers of a training run, in bounded memory: loss curves, and gradient size by depth.
import type { GraphSnapshot } from "gradlens/viewer";

const MAX_POINTS = 240;
const MAX_PROFILES = 24;

/** A series whose points are means over `stride` steps. The stride doubles as the series grows. */
export class Curve {
  points: number[] = [];
  stride = 1;
  latest = Number.NaN;
  private sum = 0;
  private pending = 0;

  constructor(readonly name: string) {}

  extend(values: Iterable<number>): void {
    for (const value of values) {
      this.latest = value;
      this.sum += value;
      if (++this.pending < this.stride) continue;
      this.points.push(this.sum / this.pending);
      this.sum = this.pending = 0;
      if (this.points.length < MAX_POINTS) continue;
      this.points = this.points.flatMap((point, at, all) => (at % 2 ? [(all[at - 1] + point) / 2] : []));
      this.stride *= 2;
    }
  }
}

/** For each depth, counted in ops from the inputs, the node there with the largest gradient. */
export interface Profile {
  step: number;
  levels: { node: number; rms: number }[];
}

export function profileOf({ nodes }: GraphSnapshot, step: number): Profile {
  const depths = new Uint32Array(nodes.length);
  const levels: Profile["levels"] = [];
  for (const { id, kind, inputs, partOf, pass, grad, contributions } of nodes) {
    if (kind !== "op" || partOf !== undefined || pass !== "forward" || !grad) continue;
    // The gradient of the loss itself is always 1.
    if (contributions[0]?.of === id) continue;
    const depth = inputs.reduce((deepest, input) => Math.max(deepest, depths[input]), 0);
    depths[id] = depth + 1;
    if (!(levels[depth]?.rms >= grad.rms)) levels[depth] = { node: id, rms: grad.rms };
  }
  return { step, levels };
}

/** Adds the newest profile, and keeps a few of the earlier ones, evenly spread over the steps. */
export function withProfile(profiles: Profile[], newest: Profile): Profile[] {
  const gap = newest.step / MAX_PROFILES;
  const kept: Profile[] = [];
  for (const profile of profiles) {
    const isSpaced = kept.length === 0 || profile.step - kept[kept.length - 1].step >= gap;
    if (profile.step < newest.step && isSpaced) kept.push(profile);
  }
  return [...kept, newest];
}
