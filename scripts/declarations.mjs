// Writes the TypeScript functions and methods from the engine's op declarations.

import { mkdirSync, writeFileSync } from "node:fs";

/**
 * @typedef {{ name: string, passing: string, type: string, default: string }} Param
 * @typedef {{ name: string, module: string, doc: string, exposure: string, isMethod: boolean, params: Param[],
 *   returns: string }} Declaration
 */

const FOLDER = "pkg/src/generated";
/** Kept for the reference page and the tests. */
export const DECLARATIONS = `${FOLDER}/declarations.json`;
const HEADER = `// Written by scripts/declarations.mjs from the engine's \`#[ops]\` blocks.

import { bind, bindMethod } from "../calls.ts";
import type { Callback, Device, DType, Many, Numbers, TensorLike, TypedArray } from "../types.ts";
`;

/** @param {string} json What `cargo run --example declarations` prints. */
export default function generate(json) {
  /** @type {[number, Declaration][]} */
  const all = [...JSON.parse(json).entries()];
  const functions = all.filter(([, { exposure }]) => exposure === "Function");
  const methods = all.filter(([, { exposure, isMethod }]) => exposure !== "Internal" && isMethod);
  const internal = all.filter(([, { exposure }]) => exposure === "Internal");
  const ops = [
    'import { defineMethod, type Tensor } from "../tensor.ts";',
    ...functions.map(exported),
    `export interface TensorMethods {\n${methods.map(([, op]) => overloads(op, op.params.slice(1), op.name)).join("\n")}\n}`,
    ...methods.map(([index, { name }]) => `defineMethod("${name}", bindMethod(${index}, "${name}"));`),
  ];
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(DECLARATIONS, json);
  writeFileSync(`${FOLDER}/ops.ts`, HEADER + ops.join("\n"));
  writeFileSync(
    `${FOLDER}/internal.ts`,
    `${HEADER}import type { Tensor } from "../tensor.ts";\n${internal.map(exported).join("\n")}`,
  );
}

/**
 * The local name has a suffix, since `var` is a reserved word.
 * @param {[number, Declaration]} entry
 */
function exported([index, op]) {
  return `${comment(op.doc)}
const ${op.name}$: { ${overloads(op, op.params, "")} } = bind(${index}, "${op.name}");
export { ${op.name}$ as ${op.name} };`;
}

/** @param {string} doc */
const comment = (doc) => (doc ? `/** ${doc.replaceAll("*/", "* /").replaceAll("\n", "\n * ")} */` : "");

/**
 * @param {Declaration} op
 * @param {Param[]} params
 * @param {string} name
 */
function overloads(op, params, name) {
  /** @param {string} passing */
  const passed = (passing) => params.filter((param) => param.passing === passing);
  const optional = passed("Optional");
  const options = [...optional, ...passed("Option")];
  // A last positional parameter that may be null may also be left out.
  const positional = passed("Positional").map(({ name, type }, i, { length }) => {
    const isOptional =
      i === length - 1 && !passed("Spread").length && type.endsWith("| null") && op.exposure !== "Internal";
    return `${name}${isOptional ? "?" : ""}: ${type}`;
  });
  const fields = options.map(({ name, type, default: rust }) => {
    const value = defaultOf(rust);
    return `${comment(value ? `The default is ${value}.` : "")} ${name}?: ${type} | undefined`;
  });
  const trailing = options.length ? [`options?: { ${fields.join("; ")} }`] : [];
  /** @param {{ name: string, type: string }} list */
  const spreadOut = ({ name, type }) => `...${name}: (${/^Many<(.*)>$/.exec(type)?.[1] ?? "number"})[]`;
  const tails = [
    ...passed("Rest").map((list) => [spreadOut(list)]),
    ...passed("Spread").flatMap((list) => [
      [`${list.name}: ${list.type}`, ...trailing],
      [spreadOut(list)],
      ...trailing.map((tail) => [`...args: [${spreadOut(list)}, ${tail.replace("?", "")}]`]),
    ]),
  ];
  if (!tails.length) tails.push(trailing);
  for (const { name, type } of options) if (name === "dim") tails.push([`dim: ${type}`, ...trailing]);
  const inPlace = optional.map(({ name, type }) => `${name}: ${type}`);
  for (let count = 1; count <= inPlace.length; count++) tails.push([...inPlace.slice(0, count), ...trailing]);
  return tails
    .map((tail) => `${comment(op.doc)} ${name}(${[...positional, ...tail].join(", ")}): ${op.returns};`)
    .join("\n");
}

/**
 * A default as JavaScript writes it, or nothing if the option is absent by default.
 * @param {string} rust
 */
export function defaultOf(rust) {
  const source = rust.replaceAll(" ", "");
  const variant = /::([A-Z]\w*)$/.exec(source)?.[1];
  if (variant)
    return `"${variant
      .toLowerCase()
      .replace(/^f(\d+)/, "float$1")
      .replace(/^i(\d+)/, "int$1")}"`;
  return source === "None" ? "" : source.replace(/^&?\[([^,]*)(,\1)?\]$/, "$1").replace(/\.0$/, "");
}
