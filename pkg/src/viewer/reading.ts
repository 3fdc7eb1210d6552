// What a card or a table row says about its item at one position on the timeline.

import { expressionOf, nameOf } from "../graph/describe.ts";
import { formatShape, formatSummary } from "../graph/format.ts";
import type { GraphNode, GraphSnapshot, Summary } from "../graph/snapshot.ts";
import type { Item } from "./outline.ts";
import { gradientAt, type Reading, valueAt } from "./timeline.ts";

/** A snapshot at a position on its timeline. */
export interface Moment {
  snapshot: GraphSnapshot;
  step: number;
}

/** Problems, the worst first. Up to `infinity` they are faults, and the rest are warnings. */
const ALARMS = ["error", "NaN", "infinity", "exploding", "vanishing"] as const;
export type Alarm = (typeof ALARMS)[number];

/** The gradient sizes, as root mean squares, beyond which training has usually gone wrong. */
const EXPLODING = 1e4;
const VANISHING = 1e-7;

/** A group lists its ops if that takes no more characters than this. */
const MAX_LISTED = 24;

export interface Caption {
  title: string;
  subtitle: string;
  /** Empty for a scalar. */
  shape: string;
}

export interface State {
  value: Reading;
  gradient: Reading;
  /** A scalar's new value or a tensor's change, for a node that has an update. */
  update?: Reading;
  alarm?: Alarm;
}

export function captionOf(snapshot: GraphSnapshot, item: Item): Caption {
  const node = snapshot.nodes[item.node];
  const shape = node.shape.length > 0 ? formatShape(node.shape) : "";
  if (item.label !== undefined) {
    const ops = item.members.filter((id) => snapshot.nodes[id].kind === "op");
    const listed = ops.length <= 3 ? ops.map((id) => snapshot.nodes[id].op).join(", ") : "";
    return { title: item.label, subtitle: listed && listed.length <= MAX_LISTED ? listed : `${ops.length} ops`, shape };
  }
  const title = nameOf(snapshot, node.id);
  const subtitle = node.name ? expressionOf(snapshot, node.id) : node.op;
  return { title, subtitle: subtitle === title ? "" : subtitle, shape };
}

function alarmOf(node: GraphNode, { snapshot: { problem }, step }: Moment): Alarm | undefined {
  const [value, gradient] = [valueAt(node, step), gradientAt(node, step)].map((reading) =>
    typeof reading === "string" ? undefined : reading,
  );
  const updated = node.update && node.update.step <= step ? node.update.value : undefined;
  const culprit = problem?.node === node.id && problem.step <= step ? problem.kind : undefined;
  if (culprit === "error") return "error";
  if (culprit === "nan" || value?.nans || gradient?.nans || updated?.nans) return "NaN";
  // An infinite value may be a deliberate mask, so only the snapshot's own verdict makes it a fault.
  if (culprit === "infinity" || gradient?.infinities) return "infinity";
  if (gradient && gradient.rms > EXPLODING) return "exploding";
  if (gradient && gradient.rms > 0 && gradient.rms < VANISHING) return "vanishing";
  return undefined;
}

export function stateOf(item: Item, moment: Moment): State {
  const { snapshot, step } = moment;
  const node = snapshot.nodes[item.node];
  const alarms = new Set<Alarm | undefined>();
  for (const id of item.members) {
    const alarm = alarmOf(snapshot.nodes[id], moment);
    // One idle parameter, such as a bias that a normalisation cancels, does not make its group's gradient vanish.
    if (alarm !== "vanishing" || id === item.node || snapshot.nodes[id].kind === "op") alarms.add(alarm);
  }
  const update = item.label === undefined ? node.update : undefined;
  return {
    value: valueAt(node, step),
    gradient: gradientAt(node, step),
    update: update && (update.step > step ? "pending" : update.value.count === 1 ? update.value : update.change),
    alarm: ALARMS.find((alarm) => alarms.has(alarm)),
  };
}

export const isZero = (summary: Summary) => summary.count > 0 && summary.zeros === summary.count;

/** A reading in full words, for tables and screen readers. */
export function spellOut(reading: Reading, absent: string): string {
  if (typeof reading === "string") return reading === "pending" ? "not computed yet" : absent;
  return isZero(reading) ? "exactly 0" : formatSummary(reading);
}
