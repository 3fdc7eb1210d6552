// Renders the op reference from the declarations that the last build saved.

import { readFileSync } from "node:fs";
import path from "node:path";
import { DECLARATIONS, defaultOf } from "../declarations.mjs";
import { ROOT } from "./shell.mjs";

/** @typedef {import("../declarations.mjs").Declaration} Declaration */

export const REFERENCE = path.join(ROOT, "docs/ops.md");

const INTRODUCTION = `# Ops

<!-- Written by \`npm run docs\` from the \`#[ops]\` blocks in src/. Edit those, not this page. -->

Each op is a function, \`gl.sum(x)\`. One whose first parameter is \`input\` is also a method, \`x.sum()\`, and one that is
shown as \`input.clone()\` is a method only. [Coming from PyTorch](pytorch.md) lists the differences from PyTorch.

- Options go in one trailing object. A bare number or array stands for the option \`dim\`: \`x.sum(0)\`.
- Options in square brackets may be given in their place, \`x.clamp(0, 1)\`, or by name, \`x.clamp({ max: 1 })\`.
- A shape, a list of dims or the operands of \`einsum\`, shown as \`...shape\`, may be one array or spread out.
- A number or a plain array may stand for a tensor.
- In Rust, \`logSoftmax\` is \`log_softmax\`, which takes the defaults, and \`log_softmax_with\`, which takes every option.
`;

/**
 * A section's title, where it is not the name of its Rust module.
 * @type {Record<string, string>}
 */
const TITLES = {
  create: "Creation",
  random: "Random numbers",
  convert: "Copies and conversions",
  print: "Printing",
  unary: "Functions of one element",
  compare: "Comparing and choosing",
  activation: "Activations",
  reduce: "Reductions",
  sort: "Sorting",
  view: "Views",
  join: "Joining and cutting",
  rearrange: "Rearranging",
  slice: "Slices",
  index: "Indexing",
  matmul: "Matrix products",
  linalg: "Linear algebra",
  nn: "Neural networks",
};

/** @returns {Declaration[]} */
export function publicDeclarations() {
  /** @type {Declaration[]} */
  const all = JSON.parse(readFileSync(path.join(ROOT, DECLARATIONS), "utf8"));
  return all.filter(({ exposure }) => exposure !== "Internal");
}

export function renderReference() {
  const ops = publicDeclarations();
  const sections = [...new Set(ops.map(titleOf))].map((title) => {
    const rows = ops.filter((op) => titleOf(op) === title).map(row);
    return `## ${title}\n\n| Op | Result |\n|---|---|\n${rows.join("\n")}\n`;
  });
  return [INTRODUCTION, ...sections].join("\n");
}

/** @param {Declaration} op */
function titleOf({ module }) {
  const family = module.replace(/^gradlens::(ops::)?/, "").split("::")[0];
  return TITLES[family] ?? family[0].toUpperCase() + family.slice(1).replaceAll("_", " ");
}

/** @param {Declaration} op */
function row({ name, params, exposure, doc }) {
  const isMethod = exposure === "Method";
  /** @param {string[]} passings */
  const shown = (...passings) =>
    params
      .slice(isMethod ? 1 : 0)
      .filter(({ passing }) => passings.includes(passing))
      .map((param) => [param.name, defaultOf(param.default)].filter(Boolean).join(" = "));
  const [optional, options] = [shown("Optional"), shown("Option")];
  const list = [
    ...shown("Positional"),
    ...shown("Rest", "Spread").map((param) => `...${param}`),
    ...(optional.length ? [`[${optional.join(", ")}]`] : []),
    ...(options.length ? [`{ ${options.join(", ")} }`] : []),
  ];
  const choices = params
    .filter(({ name, type }) => type.startsWith('"') && name !== "dtype" && name !== "device")
    .map(
      ({ name, type }) =>
        ` \`${name}\` is ${type
          .match(/".*?"/g)
          ?.map((choice) => `\`${choice}\``)
          .join(" or ")}.`,
    );
  const text = (doc + choices.join("")).replaceAll("\n", " ").replaceAll("|", "\\|");
  return `| \`${isMethod ? "input." : ""}${name}(${list.join(", ")})\` | ${text} |`;
}
