// Rewrites playground code as a module of plain library calls that runs in Node.
import type { AnyNode } from "acorn";
import { fullAncestor } from "acorn-walk";
import MagicString from "magic-string";
import { type Contents, type Dataset, isField } from "../data/dataset.ts";
import { pack } from "../saving/base64.ts";
import { Operand, type Site } from "./contract.ts";
import { asArithmetic, boundBy, OPERATORS, parseCode } from "./syntax.ts";

export interface ModuleInput {
  code: string;
  sites: Site[];
  /** For each site, the kinds of `Operand` that its operator met when the code ran. */
  operands: Uint8Array;
  /** The library's exports. */
  names: string[];
  seed: number;
  datasets: Map<string, Dataset>;
}

const either = ([symbol, name]: [string, string]) =>
  `  ${name}: (a, b) => (a instanceof gl.Tensor || b instanceof gl.Tensor ? gl.${name}(a, b) : a ${symbol} b),`;

/** What stands in for each of the page's helpers. Pictures need a page, so only numbers are printed. */
const HELPERS: Record<string, string> = {
  operators: [
    "// For operators that may meet either tensors or numbers.",
    "const operators = {",
    ...Object.entries(OPERATORS).map(either),
    "  neg: (a) => (a instanceof gl.Tensor ? gl.neg(a) : -a),",
    "};",
  ].join("\n"),
  param: "function param(values) {\n  return gl.tensor(values, { requiresGrad: true });\n}",
  train: `let training;
function train(step, { steps = 1000 } = {}) {
  training = async () => {
    for (let index = 0; index < steps; index++) {
      const result = await step(index);
      if (index > 0 && (index + 1) % Math.ceil(steps / 10) !== 0) continue;
      const isSingle = result instanceof gl.Tensor || typeof result === "number";
      const losses = Object.entries(isSingle ? { loss: result } : result);
      console.log(\`step \${index + 1}\`, ...losses.flatMap(([name, loss]) => [name, loss.item?.() ?? loss]));
    }
  };
}`,
  show: `const shown = [];
function show(subject, title = "") {
  shown.push(async () => console.log(title, String(typeof subject === "function" ? await subject() : subject)));
}`,
  check: `function check(tensor, gradient) {
  console.log("yours", String(gradient), "autodiff", String(tensor.grad));
}`,
  surface: "function surface() {}",
  sketchpad: "function sketchpad(image = gl.zeros([1, 1, 28, 28])) {\n  return image;\n}",
};

export async function toModule(input: ModuleInput): Promise<string> {
  const tree = parseCode(input.code);
  const output = new MagicString(input.code);
  const used = new Set<string>();
  const declared = new Set<string>();
  const met = new Map<string, number>();
  for (const [site, { from, to }] of input.sites.entries()) {
    met.set(`${from} ${to}`, (met.get(`${from} ${to}`) ?? 0) | input.operands[site]);
  }

  fullAncestor(tree, (node, _, path) => {
    if (node.type === "Identifier") used.add(node.name);
    if (path.length === 2) for (const name of namesDeclaredBy(node)) declared.add(name);
    const kinds = met.get(`${node.start} ${node.end}`);
    const arithmetic = asArithmetic(node);
    if (!arithmetic || kinds === Operand.plain) return;
    if (kinds === Operand.tensor) arithmetic.toCall(output, `gl.${arithmetic.name}`);
    else if (kinds === Operand.parameter && node.type === "AssignmentExpression") {
      output.update(node.left.end, node.right.start, `.${arithmetic.name}_(`).appendLeft(node.end, ")");
    } else {
      arithmetic.toCall(output, `operators.${arithmetic.name}`);
      used.add("operators");
    }
  });

  const needs = (name: string) => used.has(name) && !declared.has(name);
  const imported = input.names.filter(needs);
  const parts = [
    [
      "// Written by the gradlens playground. Run it with Node, in a project that has gradlens installed.",
      needs("data") && 'import { gunzipSync } from "node:zlib";',
      !declared.has("gl") && 'import * as gl from "gradlens";',
      imported.length > 0 && `import { ${imported.join(", ")} } from "gradlens";`,
    ],
    ["await gl.init();", `gl.manualSeed(${input.seed});`, needs("data") && "const data = embeddedData();"],
    ...Object.keys(HELPERS)
      .filter(needs)
      .map((name) => [HELPERS[name]]),
    [output.toString().trim()],
    [needs("train") && "await training?.();", needs("show") && "for (const print of shown) await print();"],
    [needs("data") && (await embed(input.datasets, input.code))],
  ];
  return `${parts
    .map((lines) => lines.filter(Boolean).join("\n"))
    .filter(Boolean)
    .join("\n\n")}\n`;
}

function namesDeclaredBy(node: AnyNode): string[] {
  if (node.type === "ExportNamedDeclaration" && node.declaration) return namesDeclaredBy(node.declaration);
  if (node.type === "VariableDeclaration")
    return node.declarations.flatMap(({ id }) => boundBy(id)).map(({ name }) => name);
  if (node.type === "ImportDeclaration") return node.specifiers.map(({ local }) => local.name);
  return (node.type === "FunctionDeclaration" || node.type === "ClassDeclaration") && node.id ? [node.id.name] : [];
}

/** The data goes into the module, so that it runs wherever it is put. */
async function embed(datasets: Map<string, Dataset>, code: string): Promise<string> {
  const entries = [...datasets]
    .filter(([name]) => code.includes(name))
    .map(async ([name, dataset]) => {
      if (dataset.format === "contents") return `    ${JSON.stringify(name)}: ${await literal(dataset.contents)},`;
      const load = dataset.format === "npy" ? "loadNpy" : "loadSafetensors";
      return `    ${JSON.stringify(name)}: gl.${load}(bytes("${await pack(dataset.bytes, "gzip")}")),`;
    });
  return [
    "function embeddedData() {",
    '  const bytes = (text) => new Uint8Array(gunzipSync(Buffer.from(text, "base64")));',
    "  return {",
    ...(await Promise.all(entries)),
    "  };",
    "}",
  ].join("\n");
}

async function literal(contents: Contents): Promise<string> {
  if (Array.isArray(contents)) return JSON.stringify(contents);
  if (!isField(contents)) {
    const entries = Object.entries(contents).map(
      async ([name, part]) => `${JSON.stringify(name)}: ${await literal(part)}`,
    );
    return `{ ${(await Promise.all(entries)).join(", ")} }`;
  }
  const { shape, values } = contents;
  const bytes = `bytes("${await pack(values, "gzip")}")`;
  const options = `{ shape: [${shape.join(", ")}] }`;
  if (values instanceof Uint8Array) return `gl.tensor(new Float32Array(${bytes}), ${options}).div(255)`;
  return `gl.tensor(new ${values.constructor.name}(${bytes}.buffer), ${options})`;
}
