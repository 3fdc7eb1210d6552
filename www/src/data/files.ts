// Turns a dropped file into a data set.
import type { Table } from "./csv.ts";
import type { Dataset, Field } from "./dataset.ts";

const MAX_BYTES = { table: 20e6, other: 500e6 };
const MAX_IMAGE_SIDE = 512;

/** A data set, with what the page shows about it. */
export interface Source {
  dataset: Dataset;
  /** For a CSV file: what was read, which column is `y`, and which make up `x`. */
  csv?: { table: Table; target: string; features: string[] };
  note?: string;
  isBuiltin?: boolean;
}

/** `My file (2).csv` becomes `myFile2`. */
export function variableName(fileName: string): string {
  const words = fileName.replace(/\.[^.]*$/, "").match(/[\p{L}\p{Nd}_]+/gu) ?? ["file"];
  const name = words.map((word, at) => (at ? word[0].toUpperCase() : word[0].toLowerCase()) + word.slice(1)).join("");
  return /^\p{Nd}/u.test(name) ? `file${name}` : name;
}

/** @throws Error with a sentence for the user. */
export async function readFile(file: File): Promise<Source> {
  const extension = file.name.split(".").at(-1)?.toLowerCase() ?? "";
  const isTable = ["csv", "tsv", "txt"].includes(extension);
  const limit = isTable ? MAX_BYTES.table : MAX_BYTES.other;
  if (file.size > limit) throw new Error(`It is larger than the limit of ${limit / 1e6} MB.`);
  if (isTable) return tableSource(file);
  if (extension === "npy" || extension === "safetensors") {
    return { dataset: { format: extension, bytes: new Uint8Array(await file.arrayBuffer()) } };
  }
  if (file.type.startsWith("image/")) return imageSource(file);
  throw new Error("The page reads CSV, .npy, .safetensors and image files.");
}

export async function tableSource(file: Blob): Promise<Source> {
  const { defaultTarget, readTable } = await import("./csv.ts");
  const table = readTable(await file.text());
  return withTarget(table, defaultTarget(table));
}

export async function withTarget(table: Table, target: string): Promise<Source> {
  const { featuresOf, tableContents } = await import("./csv.ts");
  const features = featuresOf(table, target).map(({ name }) => name);
  return { dataset: { format: "contents", contents: tableContents(table, target) }, csv: { table, target, features } };
}

async function imageSource(file: File): Promise<Source> {
  const image = await createImageBitmap(file);
  const scale = Math.min(1, MAX_IMAGE_SIDE / Math.max(image.width, image.height));
  const [width, height] = [image.width, image.height].map((side) => Math.max(1, Math.round(side * scale)));
  const context = new OffscreenCanvas(width, height).getContext("2d") as OffscreenCanvasRenderingContext2D;
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.drawImage(image, 0, 0, width, height);
  const rgba = context.getImageData(0, 0, width, height).data;
  const area = width * height;
  const planes = new Uint8Array(3 * area).map((_, at) => rgba[4 * (at % area) + Math.floor(at / area)]);
  const contents: Field = { shape: [3, height, width], values: planes };
  const note = scale < 1 ? `Scaled down from ${image.width} × ${image.height}.` : undefined;
  return { dataset: { format: "contents", contents }, note };
}
