// Gives nodes their gradients and updates. What an op's primitives sent back becomes the contribution of that op.

import type { Tensor } from "../tensor.ts";
import type { Assembly, CapturedNode } from "./assemble.ts";
import { formatOperand } from "./format.ts";
import type { Contribution, Term } from "./snapshot.ts";
import type { Flow, Sweep } from "./tape.ts";

/** A rule that runs through several primitives is written out only while it stays this short. */
const MAX_TERMS = 24;
const MAX_NESTING = 4;

/** The flows that make up one contribution. */
interface Bundle {
  to: CapturedNode;
  from?: CapturedNode;
  flows: Flow[];
}

function bundle(assembly: Assembly, { flows }: Sweep): Bundle[] {
  const { nodeOf, ownerOf, partOf } = assembly;
  const bundles: Bundle[] = [];
  const merged = new Map<string, Bundle>();
  for (const flow of flows) {
    const owner = ownerOf[flow.from ?? -1];
    const isInside = owner !== undefined && ownerOf[flow.to] === owner;
    const to = isInside ? partOf[flow.to] : (nodeOf[flow.to] ?? partOf[flow.to]);
    const from = isInside ? partOf[flow.from!] : owner;
    if (!to || (!from && flow.from !== undefined)) continue;
    // `x.mul(x)` uses x twice and contributes twice. `x.square()` does the same inside, but shows one use.
    const key = `${from?.id} ${to.id}`;
    const earlier = from?.inputs.indexOf(to.id) === from?.inputs.lastIndexOf(to.id) && merged.get(key);
    if (earlier) earlier.flows.push(flow);
    else merged.set(key, bundles[bundles.push({ to, from, flows: [flow] }) - 1]);
  }
  return bundles;
}

/** Writes rules in terms of nodes. Where a rule's `g` is itself inside the op, the rule that gave it is put in. */
class Formulas {
  readonly #assembly: Assembly;
  readonly #arriving = new Map<number, Flow[]>();

  constructor(assembly: Assembly, { flows }: Sweep) {
    this.#assembly = assembly;
    for (const flow of flows) {
      if (!this.#arriving.get(flow.to)?.push(flow)) this.#arriving.set(flow.to, [flow]);
    }
  }

  /** The sum of what `flows` sent, starting from the gradient of `top`. */
  sum(flows: Flow[], top: CapturedNode, nesting = 0): Term[] | undefined {
    if (nesting > MAX_NESTING || flows.length === 0 || flows.length > MAX_NESTING) return undefined;
    const addends = flows.map((flow) => this.#rule(flow, top, nesting));
    if (!addends.every((terms) => terms !== undefined)) return undefined;
    const isRepeated = addends.length > 1 && new Set(addends.map((terms) => JSON.stringify(terms))).size === 1;
    const terms = isRepeated
      ? [`${addends.length} · `, ...addends[0]]
      : addends.flatMap((terms, i) => (i > 0 ? [" + ", ...terms] : terms));
    return terms.length <= MAX_TERMS ? terms : undefined;
  }

  #rule({ from, formula }: Flow, top: CapturedNode, nesting: number): Term[] | undefined {
    const { tape, entryOf, nodeOf, partOf } = this.#assembly;
    const value = (id: number): Term[] | undefined => {
      const [{ constant }, node] = [tape.entries[id], nodeOf[id] ?? partOf[id]];
      if (constant === undefined) return node && [{ value: node.id }];
      return [constant < 0 ? `(${formatOperand(constant)})` : formatOperand(constant)];
    };
    const gradient = (): Term[] | undefined => {
      if (from === entryOf[top.id]) return [{ grad: top.id }];
      const terms = this.sum(this.#arriving.get(from!) ?? [], top, nesting + 1);
      return terms && terms.length > 1 && formula !== "{g}" ? ["(", ...terms, ")"] : terms;
    };
    const { inputs } = tape.entries[from!];
    const pieces = formula.split(/\{([gyabc])\}/).map((piece, position) => {
      if (position % 2 === 0) return piece ? [piece] : [];
      return piece === "g" ? gradient() : value(piece === "y" ? from! : inputs["abc".indexOf(piece)]);
    });
    return pieces.every((terms) => terms !== undefined) ? pieces.flat() : undefined;
  }
}

function addSweep(assembly: Assembly, sweep: Sweep): void {
  const { tape, nodeOf, entryOf, moments } = assembly;
  const root = nodeOf[sweep.flows[0]?.to];
  if (!root) return;
  const formulas = new Formulas(assembly, sweep);
  const bundles = bundle(assembly, sweep);
  const last = new Map(bundles.map((each) => [each.to, each]));
  const totals = new Map<CapturedNode, Tensor>();
  for (const each of bundles) {
    const { to, from, flows } = each;
    const value = flows.map((flow) => tape.entries[flow.value].value).reduce((sum, addend) => sum.add(addend));
    const whole = last.get(to) === each ? sweep.gradients.get(entryOf[to.id]!) : undefined;
    const total = tape.entries[whole ?? -1]?.value ?? totals.get(to)?.add(value) ?? value;
    const formula = (from && formulas.sum(flows, from)) ?? [];
    const contribution: Contribution<Tensor> = { from: from?.id, of: root.id, formula, value, total, step: 0 };
    totals.set(to, total);
    to.grad = total;
    to.contributions.push(contribution);
    if (to.partOf === undefined)
      moments.push({ time: flows[0].time, pass: "backward", node: to.id, record: contribution });
  }
  for (const [entry, gradient] of sweep.gradients) {
    const [of, node] = [nodeOf[entry], nodeOf[gradient]];
    if (of?.name && node?.pass === "backward") node.name ??= `∂${root.name ?? "L"}/∂${of.name}`;
  }
}

/** Fills in `contributions`, `grad` and `update`, and puts them on the timeline. */
export function addGradients(assembly: Assembly): void {
  const { tape, nodeOf, moments } = assembly;
  for (const sweep of tape.sweeps) addSweep(assembly, sweep);
  // An optimizer may write to a parameter several times, and only where it ends up matters.
  for (const { op, target, value, time } of new Map(tape.writes.map((write) => [write.target, write])).values()) {
    const node = nodeOf[target];
    if (node?.kind !== "parameter") continue;
    node.update = { op, value, change: value.sub(node.value!), step: 0 };
    moments.push({ time, pass: "update", node: node.id, record: node.update });
  }
}

/** Parts have no steps of their own: gradients pass through an op all at once, as soon as it has its own. */
export function timeParts({ nodes, entryOf, partOf }: Assembly): void {
  for (const part of nodes) {
    const owner = nodes[part.partOf ?? -1];
    if (!owner) continue;
    if (partOf[entryOf[owner.id]!] === part) [part.contributions, part.grad] = [owner.contributions, owner.grad];
    else {
      for (const contribution of part.contributions) {
        contribution.step = owner.contributions.findLast(({ of }) => of === contribution.of)?.step ?? owner.step;
      }
    }
  }
}
