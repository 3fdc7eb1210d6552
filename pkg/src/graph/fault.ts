// Says in one sentence how an op made a NaN or an infinity.

import type { Tensor } from "../tensor.ts";
import { formatNumber, formatShape } from "./format.ts";
import type { Pass } from "./snapshot.ts";
import { summaryOf } from "./summary.ts";

/** All its tensors are on the CPU. */
export interface Fault {
  kind: "nan" | "infinity";
  op: string;
  pass: Pass;
  /** The derivative rule, in the backward pass. */
  formula?: string;
  /** Whether each element of the result comes from the matching element of each operand. */
  elementwise: boolean;
  operands: [name: string, value: Tensor][];
  result: Tensor;
}

const MAX_OPERANDS = 4;
const PLACES = { forward: "the forward pass", backward: "the backward pass", update: "the optimizer's update" };

/** The element that broadcasting puts at `index`, if the tensor's shape broadcasts to `shape`. */
function elementAt(tensor: Tensor, index: number[], shape: number[]): number | undefined {
  const own = tensor.shape;
  const skipped = shape.length - own.length;
  if (skipped < 0 || own.some((size, dim) => size !== 1 && size !== shape[dim + skipped])) return undefined;
  const flat = own.reduce((flat, size, dim) => flat * size + (size === 1 ? 0 : index[dim + skipped]), 0);
  return own.length === 0 ? Number(summaryOf(tensor).values[0]) : tensor.toTypedArray()[flat];
}

function describeWhole(tensor: Tensor): string {
  const { count, values, min, max, nans, infinities } = summaryOf(tensor);
  if (count === 1) return `= ${formatNumber(Number(values[0]))}`;
  const facts = count > nans + infinities ? [`${formatNumber(min)} to ${formatNumber(max)}`] : [];
  if (nans > 0) facts.push(`${nans} NaN`);
  if (infinities > 0) facts.push(`${infinities} infinite`);
  return `of shape ${formatShape(tensor.shape)} (${facts.join(", ") || "empty"})`;
}

export function describeFault({ kind, op, pass, formula, elementwise, operands, result }: Fault): string {
  const { shape } = result;
  let flat = result
    .toTypedArray()
    .findIndex((value) => (kind === "nan" ? Number.isNaN(value) : Math.abs(value) === Infinity));
  const index = [...shape];
  for (let dim = shape.length - 1; dim >= 0; dim--)
    [index[dim], flat] = [flat % shape[dim], Math.floor(flat / shape[dim])];
  const listed = operands.slice(0, MAX_OPERANDS).map(([name, tensor]) => {
    const element = elementwise ? elementAt(tensor, index, shape) : undefined;
    const description = element === undefined ? describeWhole(tensor) : `= ${formatNumber(element)}`;
    return name ? `${name} ${description}` : `a tensor ${description}`.replace("a tensor = ", "");
  });
  return [
    pass === "backward" ? `The derivative of ${op}${formula ? `, ${formula},` : ""}` : op,
    ` made ${kind === "nan" ? "a NaN" : "an infinity"} in ${PLACES[pass]}`,
    shape.length > 0 ? ` at ${formatShape(index)}` : "",
    listed.length > 0 ? `, from ${new Intl.ListFormat("en").format(listed)}.` : ".",
  ].join("");
}
