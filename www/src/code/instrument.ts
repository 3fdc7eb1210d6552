// Rewrites playground code so that operators work on tensors and the runtime always knows where it is.
import type { AnyNode, CallExpression, Function as FunctionNode, ImportDeclaration, NewExpression } from "acorn";
import { fullAncestor } from "acorn-walk";
import MagicString from "magic-string";
import { type Instrumented, RUNTIME, type Site } from "./contract.ts";
import { asArithmetic, boundBy, CodeError, isRepeatable, lastName, parseCode, wrap } from "./syntax.ts";

const LOOPS = new Set(["ForStatement", "ForInStatement", "ForOfStatement", "WhileStatement", "DoWhileStatement"]);
const BLOCKS = new Set(["Program", "BlockStatement", "SwitchCase"]);

type Loop = AnyNode & { body: AnyNode };

/** @throws CodeError if the code does not parse. */
export function instrument(code: string): Instrumented {
  const tree = parseCode(code);
  const rewriter = new Rewriter(code);
  fullAncestor(tree, (node, _, path) => rewriter.survey(node, path));
  fullAncestor(tree, (node, _, path) => rewriter.rewrite(node, path));
  return { code: rewriter.output.toString(), sites: rewriter.sites };
}

function isFunction(node: AnyNode): node is AnyNode & FunctionNode {
  return node.type.includes("Function");
}

class Rewriter {
  readonly output: MagicString;
  readonly sites: Site[] = [];
  private readonly locals = new Map<AnyNode | undefined, Set<string>>();
  private readonly methods = new Set<string | undefined>();

  constructor(code: string) {
    this.output = new MagicString(code);
  }

  /** Notes each function's own variables, and the methods that the code defines. */
  survey(node: AnyNode, path: AnyNode[]): void {
    if (node.type === "MethodDefinition") this.methods.add(lastName(node.key));
    const patterns = node.type === "VariableDeclarator" ? [node.id] : isFunction(node) ? node.params : [];
    for (const { name } of patterns.flatMap(boundBy)) {
      const owner = path.findLast(isFunction);
      this.locals.set(owner, (this.locals.get(owner) ?? new Set<string>()).add(name));
    }
  }

  rewrite(node: AnyNode, path: AnyNode[]): void {
    const parent = path.at(-2);
    const arithmetic = asArithmetic(node);
    if (arithmetic) {
      const callee = `${RUNTIME}.${arithmetic.assigns ? "update" : "operate"}`;
      arithmetic.toCall(this.output, callee, `${this.site(node)}, "${arithmetic.name}", `);
    }
    if (node.type === "CallExpression" || node.type === "NewExpression") this.markCall(node);
    else if (node.type === "AssignmentExpression") this.markWrite(node, node.left, path);
    else if (node.type === "UpdateExpression") this.markWrite(node, node.argument, path);
    else if (node.type === "ImportDeclaration") this.replaceImport(node);
    else if (node.type.startsWith("Export")) this.removeExport(node);
    else if (isFunction(node)) this.markFunction(node, parent);
    else if (LOOPS.has(node.type)) this.markLoop(node as Loop, path);
    // `continue label` needs the label right on its loop, so the group goes around both.
    const isLoop = LOOPS.has((node.type === "LabeledStatement" ? node.body : node).type);
    if (isLoop && parent?.type !== "LabeledStatement" && !path.findLast(isFunction)?.generator) {
      this.enclose(node, `enter(${this.site(node, { name: "loop" })})`);
    }
    if (parent && BLOCKS.has(parent.type) && /Statement|Declaration/.test(node.type)) this.markStatement(node);
  }

  private site(node: AnyNode, details?: Partial<Site>): number {
    return this.sites.push({ line: node.loc?.start.line ?? 1, from: node.start, to: node.end, ...details }) - 1;
  }

  private markStatement(statement: AnyNode): void {
    const node = statement.type === "ExportNamedDeclaration" ? (statement.declaration ?? statement) : statement;
    const declared = node.type === "VariableDeclaration" ? node.declarations.flatMap(({ id }) => boundBy(id)) : [];
    const naming = declared.map((id) => `;${RUNTIME}.name(${this.site(id, { name: id.name })}, ${id.name});`);
    wrap(this.output, statement, `;${RUNTIME}.at(${this.site(statement)});`, naming.join(""));
  }

  /** An empty spread after the last argument runs just before the call does, and leaves `this` alone. */
  private markCall(node: CallExpression | NewExpression): void {
    const { callee } = node;
    if (node.end === callee.end) return;
    const isMethod = node.type === "CallExpression" && callee.type === "MemberExpression";
    const method = isMethod && !this.methods.has(lastName(callee)) ? (lastName(callee) ?? "[]") : undefined;
    const receiver = isMethod && isRepeatable(callee.object) ? `, ${this.text(callee.object)}` : "";
    const mark = `...${RUNTIME}.call(${this.site(node, { method })}${receiver})`;
    const last = node.arguments.at(-1);
    if (last) this.output.appendLeft(last.end, `, ${mark}`);
    else this.output.appendLeft(node.end - 1, mark);
  }

  private markWrite(node: AnyNode, target: AnyNode, path: AnyNode[]): void {
    const name = lastName(target);
    const locals = this.locals.get(path.findLast(isFunction));
    const variables = boundBy(target as never);
    const isLocal = variables.length > 0 && variables.every((variable) => locals?.has(variable.name));
    // A tensor's `grad` is the engine's state, which a compiled step keeps up.
    if (name === "grad" && target.type === "MemberExpression") return;
    if (name) wrap(this.output, node, `${RUNTIME}.name(${this.site(target, { name })}, `, ")");
    if (!isLocal) wrap(this.output, node, `${RUNTIME}.write(${this.site(node)}, `, ")");
  }

  private markFunction(node: AnyNode & FunctionNode, parent?: AnyNode): void {
    // Scopes nest as calls do, so a function that can be suspended gets none.
    if (node.async || node.generator) return;
    const name = node.id?.name ?? (parent?.type === "VariableDeclarator" ? lastName(parent.id) : undefined);
    if (node.expression) wrap(this.output, node.body, "return ", "");
    this.enclose(node.body, `enter(${this.site(node, { name })})`);
  }

  private markLoop(loop: Loop, path: AnyNode[]): void {
    const head = "init" in loop ? loop.init : "left" in loop ? loop.left : undefined;
    const counter = head?.type === "VariableDeclaration" ? boundBy(head.declarations[0].id)[0]?.name : undefined;
    const site = this.site(loop, { name: counter ?? "pass" });
    if (path.findLast(isFunction)?.generator) wrap(this.output, loop.body, `{ ${RUNTIME}.checkDeadline(); `, " }");
    else this.enclose(loop.body, `iterate(${site})`);
  }

  private enclose(statement: AnyNode, enter: string): void {
    wrap(this.output, statement, `{ ${RUNTIME}.${enter}; try { `, ` } finally { ${RUNTIME}.leave(); } }`);
  }

  /** Pasted modules run as they are: an import of the library becomes a look-up in `gl`. */
  private replaceImport(node: ImportDeclaration): void {
    if (node.source.value !== "gradlens") {
      throw new CodeError('Only "gradlens" can be imported here.', { from: node.start, to: node.end });
    }
    const bindings = node.specifiers.map((specifier) => {
      const member = specifier.type === "ImportSpecifier" ? `.${this.text(specifier.imported)}` : "";
      return `const ${specifier.local.name} = ${RUNTIME}.library${member};`;
    });
    this.output.overwrite(node.start, node.end, `;${bindings.join(" ")}`);
  }

  private removeExport(node: AnyNode): void {
    if (node.type !== "ExportNamedDeclaration" || !node.declaration) {
      throw new CodeError("There is nothing to export to here.", { from: node.start, to: node.end });
    }
    this.output.update(node.start, node.declaration.start, " ");
  }

  private text(node: AnyNode): string {
    return this.output.original.slice(node.start, node.end);
  }
}
