// Puts nodes and their derivative rules into words and symbols.

import { formatNumber, formatOperand, formatSummary } from "./format.ts";
import type { Contribution, GraphNode, GraphSnapshot, Summary, Term } from "./snapshot.ts";

type Nodes = Pick<GraphSnapshot, "nodes">;

/** The ops written between their operands, and how tightly each binds. */
const INFIX = new Map<string, [symbol: string, precedence: number]>([
  ["add", [" + ", 1]],
  ["sub", [" − ", 1]],
  ["mul", ["·", 2]],
  ["div", [" / ", 2]],
  ["matmul", [" @ ", 2]],
  ["pow", ["^", 3]],
]);
const ATOM = 4;
const MAX_NESTING = 2;
const MAX_LENGTH = 16;

interface Written {
  text: string;
  precedence: number;
}

function writeLeaf(node: GraphNode): Written {
  if (node.kind !== "constant" || !node.value) return { text: node.name ?? node.op, precedence: ATOM };
  const text = formatOperand(Number(node.value.values[0]));
  return { text, precedence: text.startsWith("−") ? 2 : ATOM };
}

/** A node's op applied to its inputs, or nothing if that is too long to read at a glance. */
function writeOp(graph: Nodes, node: GraphNode, nesting: number): Written | undefined {
  if (nesting > MAX_NESTING || node.inputs.length === 0 || node.inputs.length > 3) return undefined;
  const operands: Written[] = [];
  for (const id of node.inputs) {
    const input = graph.nodes[id];
    const operand = input.name || input.kind !== "op" ? writeLeaf(input) : writeOp(graph, input, nesting + 1);
    if (!operand) return undefined;
    operands.push(operand);
  }
  const bracket = (operand: Written, least: number) =>
    operand.precedence < least ? `(${operand.text})` : operand.text;
  const [symbol, precedence] = (operands.length === 2 && INFIX.get(node.op)) || ["", ATOM];
  const text = symbol
    ? bracket(operands[0], symbol === "^" ? ATOM : precedence) + symbol + bracket(operands[1], precedence + 1)
    : `${node.op}(${operands.map((operand) => operand.text).join(", ")})`;
  // Each number counts as one character, so that dragging it does not switch the label between forms.
  if (text.replace(/−?\d[\d.]*(e−?\d+)?/g, "0").length > MAX_LENGTH) return undefined;
  return { text: text.replace(/\^2(?![\d.e])/, "²"), precedence };
}

/** How a node was computed, such as `w·x + b`, or just its op where that would be long. */
export function expressionOf(graph: Nodes, id: number): string {
  const node = graph.nodes[id];
  if (node.kind === "constant") return writeLeaf(node).text;
  return writeOp(graph, node, 1)?.text ?? node.op;
}

/** The name that the user gave a node, or else its expression. */
export function nameOf(graph: Nodes, id: number): string {
  return graph.nodes[id].name ?? expressionOf(graph, id);
}

/** A node's name, in brackets unless it reads as one factor. */
function factor(graph: Nodes, id: number): string {
  const node = graph.nodes[id];
  const isAtom = node.name ? !/[\s/]/.test(node.name) : (writeOp(graph, node, 1)?.precedence ?? ATOM) === ATOM;
  return isAtom ? nameOf(graph, id) : `(${nameOf(graph, id)})`;
}

/** For example `∂L/∂x`. What is being differentiated is called L unless it has a name. */
export function derivativeName(graph: Nodes, of: number, id: number): string {
  const top = graph.nodes[of].name ? factor(graph, of) : "L";
  return `∂${top}/∂${id === of ? top : factor(graph, id)}`;
}

/** A piece of a formula in symbols, while node `of` is being differentiated. */
export function writeTerm(graph: Nodes, of: number, term: Term): string {
  if (typeof term === "string") return term;
  return "value" in term ? factor(graph, term.value) : derivativeName(graph, of, term.grad);
}

/** One contribution as an equation: `target = symbols = numbers = result`. */
export interface ChainRule {
  target: string;
  /** Empty where the contribution has no formula. */
  symbols: string;
  /** Present when every operand is a single number. */
  numbers?: string;
  result: string;
}

/** Writes out a contribution to the gradient of node `id`. */
export function chainRule(graph: Nodes, id: number, contribution: Contribution): ChainRule {
  const { formula, of, step, value } = contribution;
  const operand = (term: Exclude<Term, string>): Summary | undefined =>
    "value" in term
      ? graph.nodes[term.value].value
      : graph.nodes[term.grad].contributions.findLast((earlier) => earlier.step <= step)?.total;
  const number = (term: Term, position: number) => {
    if (typeof term === "string") return term;
    const text = formatNumber(Number(operand(term)?.values[0]));
    const stands = position === 0 && !/^[²³^]/.test(String(formula[1]));
    return text.startsWith("−") && !stands ? `(${text})` : text;
  };
  const scalar = formula.length > 0 && formula.every((term) => typeof term === "string" || operand(term)?.count === 1);
  return {
    target: derivativeName(graph, of, id),
    symbols: formula.map((term) => writeTerm(graph, of, term)).join(""),
    numbers: scalar ? formula.map(number).join("") : undefined,
    result: formatSummary(value),
  };
}
