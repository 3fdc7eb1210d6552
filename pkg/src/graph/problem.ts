// Finds the first thing that went wrong in a captured graph.

import type { Tensor } from "../tensor.ts";
import type { Assembly, CapturedNode } from "./assemble.ts";
import { nameOf, writeTerm } from "./describe.ts";
import { describeFault, type Fault } from "./fault.ts";
import { formatShape } from "./format.ts";
import type { GraphNode, Problem, Step } from "./snapshot.ts";

type Kind = Fault["kind"];

const COUNTS = { nan: "nans", infinity: "infinities" } as const;

export class Diagnosis {
  readonly #assembly: Assembly;
  readonly #graph: { nodes: GraphNode[] };
  readonly #onCpu: (tensor: Tensor) => Tensor;

  /** `nodes` are the assembly's, summarised. */
  constructor(assembly: Assembly, nodes: GraphNode[], onCpu: (tensor: Tensor) => Tensor) {
    this.#assembly = assembly;
    this.#graph = { nodes };
    this.#onCpu = onCpu;
  }

  /** `results` are the nodes in which an infinity does harm: the outputs and the losses. */
  firstProblem(steps: Step[], results: Set<number>): Problem | undefined {
    const last = this.#graph.nodes.at(-1);
    if (last && !last.value) return this.#failure(last);
    for (const kind of ["nan", "infinity"] as const) {
      for (const [position, step] of steps.entries()) {
        const problem = this.#problemAt(kind, step, position + 1, results);
        if (problem) return problem;
      }
    }
    return undefined;
  }

  #problemAt(kind: Kind, { node: id }: Step, step: number, results: Set<number>): Problem | undefined {
    const { value, inputs, contributions, update, step: computed } = this.#graph.nodes[id];
    if (update?.step === step) return update.value[COUNTS[kind]] > 0 ? this.#inUpdate(kind, id, step) : undefined;
    if (computed !== step) {
      const index = contributions.findIndex((contribution) => contribution.step === step);
      return contributions[index].total[COUNTS[kind]] > 0 ? this.#inRule(kind, id, index) : undefined;
    }
    if (!value?.[COUNTS[kind]] || this.#graph.nodes[id].pass !== "forward") return undefined;
    const origin = this.#originOf(kind, id);
    if (kind === "infinity") return results.has(id) && origin.kind === "op" ? this.#inOp(kind, origin) : undefined;
    if (origin.id !== id) return results.has(id) ? this.#inLeaf(origin) : undefined;
    // An overflow that led straight to the NaN is the better place to look. A mask is a leaf, and is not blamed.
    const overflow = inputs
      .map((input) => this.#originOf("infinity", input))
      .find((node) => node.kind === "op" && node.value?.infinities);
    if (!overflow) return this.#inOp(kind, origin);
    const problem = this.#inOp("infinity", overflow);
    return { ...problem, message: `${problem.message.slice(0, -1)}, which ${origin.op} then turned into NaN.` };
  }

  /** Follows NaN or infinity back from a node to where it first appears. */
  #originOf(kind: Kind, id: number): GraphNode {
    const { nodes } = this.#graph;
    const holds = (id: number) => nodes[id].value?.[COUNTS[kind]];
    let origin = id;
    for (let next: number | undefined = id; next !== undefined && holds(next); next = nodes[next].inputs.find(holds)) {
      origin = next;
    }
    return nodes[origin];
  }

  #operand(id: number): Fault["operands"][0] {
    const { kind, value } = this.#assembly.nodes[id];
    return [kind === "constant" ? "" : nameOf(this.#graph, id), this.#onCpu(value!)];
  }

  #isElementwise({ id }: CapturedNode): boolean {
    const { tape, entryOf } = this.#assembly;
    const { call } = tape.entries[entryOf[id]!];
    return tape.entries.slice(call?.start, call?.end).every((entry) => !entry.op || entry.elementwise);
  }

  #report(node: CapturedNode, step: number, fault: Omit<Fault, "elementwise">): Problem {
    const elementwise = fault.pass === "update" || this.#isElementwise(node);
    const message = describeFault({ ...fault, elementwise, result: this.#onCpu(fault.result) });
    return { kind: fault.kind, pass: fault.pass, node: node.id, step, message };
  }

  #inOp(kind: Kind, { id, op, inputs, step }: GraphNode): Problem {
    const [node, operands] = [this.#assembly.nodes[id], inputs.map((input) => this.#operand(input))];
    return this.#report(node, step, { kind, op, pass: "forward", operands, result: node.value! });
  }

  #inRule(kind: Kind, id: number, index: number): Problem {
    const { nodes } = this.#assembly;
    const { from = id, of, formula, total, step } = nodes[id].contributions[index];
    const operands = new Map<string, Tensor>();
    const fallback = [{ grad: from }, ...nodes[from].inputs.map((value) => ({ value }))];
    for (const term of formula.length > 0 ? formula : fallback) {
      if (typeof term === "string") continue;
      const arrived = (grad: number) => nodes[grad].contributions.findLast((earlier) => earlier.step <= step)?.total;
      const tensor = "value" in term ? nodes[term.value].value : arrived(term.grad);
      if (tensor) operands.set(writeTerm(this.#graph, of, term), this.#onCpu(tensor));
    }
    const symbols = formula.map((term) => writeTerm(this.#graph, of, term)).join("");
    const fault = { kind, op: nodes[from].op, formula: symbols, operands: [...operands], result: total };
    return this.#report(nodes[from], step, { ...fault, pass: "backward" });
  }

  #inUpdate(kind: Kind, id: number, step: number): Problem {
    const node = this.#assembly.nodes[id];
    const operands = [this.#operand(id)];
    if (node.grad) operands.push(["its gradient", this.#onCpu(node.grad)]);
    return this.#report(node, step, {
      kind,
      op: node.update!.op,
      pass: "update",
      operands,
      result: node.update!.value,
    });
  }

  #inLeaf({ id }: GraphNode): Problem {
    const message = `${nameOf(this.#graph, id)} already held a NaN when the forward pass read it.`;
    return { kind: "nan", pass: "forward", node: id, step: 0, message };
  }

  #failure({ id, op, inputs, step }: GraphNode): Problem {
    const operands = inputs
      .slice(0, 4)
      .map((input) => `${nameOf(this.#graph, input)} ${formatShape(this.#graph.nodes[input].shape)}`);
    const message = `${op} failed${operands.length > 0 ? ` on ${new Intl.ListFormat("en").format(operands)}` : ""}.`;
    return { kind: "error", pass: "forward", node: id, step, message };
  }
}
