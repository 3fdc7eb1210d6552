// Parses playground code, and holds the tree helpers that its two rewrites share.
import { type AnyNode, type Pattern, type Program, parse } from "acorn";
import type MagicString from "magic-string";

export const MAX_CODE_LENGTH = 100_000;

/** The operators that work on tensors, with the library function behind each. */
export const OPERATORS = { "+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow" } as const;
export type Operator = keyof typeof OPERATORS;

export interface Range {
  from: number;
  to: number;
}

/** A fault in the text of the code, found before it runs. */
export class CodeError extends Error {
  readonly range: Range;

  constructor(message: string, range: Range) {
    super(message);
    this.range = range;
  }
}

export function parseCode(code: string): Program {
  if (code.length > MAX_CODE_LENGTH) {
    const message = `The code is longer than the limit of ${MAX_CODE_LENGTH.toLocaleString("en")} characters.`;
    throw new CodeError(message, { from: 0, to: 0 });
  }
  try {
    // With parentheses as nodes, the text between two operands is the operator alone.
    return parse(code, { ecmaVersion: "latest", sourceType: "module", preserveParens: true, locations: true });
  } catch (error) {
    const { message, pos = 0, raisedAt = pos } = error as Error & { pos?: number; raisedAt?: number };
    const hint = code[pos] === "@" ? " Write matmul(a, b) for a @ b." : "";
    throw new CodeError(`${message.replace(/ \(\d+:\d+\)$/, "")}.${hint}`, { from: pos, to: raisedAt });
  }
}

export function isOperator(text: string): text is Operator {
  return Object.hasOwn(OPERATORS, text);
}

/** Surrounds a node with text. Children must be wrapped before their parents. */
export function wrap(output: MagicString, node: AnyNode, before: string, after: string): void {
  output.prependRight(node.start, before).appendLeft(node.end, after);
}

/** The identifiers that a declaration or parameter binds. */
export function boundBy(pattern: Pattern | null): (AnyNode & { name: string })[] {
  switch (pattern?.type) {
    case "Identifier":
      return [pattern];
    case "ArrayPattern":
      return pattern.elements.flatMap(boundBy);
    case "ObjectPattern":
      return pattern.properties.flatMap((entry) => boundBy(entry.type === "Property" ? entry.value : entry));
    case "AssignmentPattern":
      return boundBy(pattern.left);
    case "RestElement":
      return boundBy(pattern.argument);
    default:
      return [];
  }
}

/** The last name of `a` or `a.b.c`. */
export function lastName(node: AnyNode): string | undefined {
  if (node.type === "Identifier") return node.name;
  return node.type === "MemberExpression" && !node.computed ? lastName(node.property) : undefined;
}

/** Whether evaluating the node twice is the same as evaluating it once. */
export function isRepeatable(node: AnyNode): boolean {
  if (node.type === "MemberExpression") return isRepeatable(node.object) && isRepeatable(node.property);
  return ["Identifier", "PrivateIdentifier", "Literal", "ThisExpression"].includes(node.type);
}

/** A use of one of `OPERATORS`, or of unary minus, that may meet a tensor. */
export interface Arithmetic {
  name: (typeof OPERATORS)[Operator] | "neg";
  /** Whether it is written `a += b`. */
  assigns: boolean;
  /** Rewrites it as `callee(...leading, operands)`. */
  toCall(output: MagicString, callee: string, leading?: string): void;
}

export function asArithmetic(node: AnyNode): Arithmetic | undefined {
  if (node.type === "UnaryExpression" && node.operator === "-" && node.argument.type !== "Literal") {
    return {
      name: "neg",
      assigns: false,
      toCall(output, callee, leading = "") {
        output.update(node.start, node.argument.start, `${callee}(${leading}`).appendLeft(node.end, ")");
      },
    };
  }
  if (node.type !== "BinaryExpression" && node.type !== "AssignmentExpression") return undefined;
  const assigns = node.type === "AssignmentExpression";
  const operator = assigns ? node.operator.slice(0, -1) : node.operator;
  if (!isOperator(operator) || (assigns && !isRepeatable(node.left))) return undefined;
  return {
    name: OPERATORS[operator],
    assigns,
    toCall(output, callee, leading = "") {
      const target = assigns ? `${output.original.slice(node.left.start, node.left.end)} = ` : "";
      output.update(node.left.end, node.right.start, ", ");
      wrap(output, node, `${target}${callee}(${leading}`, ")");
    },
  };
}
