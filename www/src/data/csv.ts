// Reads a table as people save it, and reports what it read.
import Papa from "papaparse";
import type { Contents, Field } from "./dataset.ts";

export interface Column {
  name: string;
  /** The distinct texts of a text column, sorted. Its values are indices into this list. */
  classes?: string[];
  values: number[];
}

export interface Table {
  columns: Column[];
  rowCount: number;
  /** The lines that are not in the tensors, other than blank ones. */
  leftOut: { line: number; reason: string }[];
  /** The columns that are left out because they are mostly empty. */
  sparseColumns: string[];
}

interface Row {
  line: number;
  cells: string[];
}

const DELIMITERS = ["\t", ";", ",", "|"];
const MISSING = /^(|na|n\/a|#n\/a|nan|null|\?|-|–|—|\.)$/i;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
/** `1,234` and `1.234` are a fraction or a thousand, depending on who wrote them. */
const FRACTION_OR_THOUSAND = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;

/** @throws Error with a sentence for the user. */
export function readTable(text: string): Table {
  if (text.includes("\0")) throw new Error("It is not UTF-8 text. Save it as “CSV UTF-8”.");
  const { rows, delimiter } = splitRows(text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"));
  const start = findStart(rows);
  const leftOut = rows.slice(0, start).map(({ line }) => ({ line, reason: "above the table" }));
  const hasHeader = isHeader(rows[start], rows.slice(start + 1));
  const header = hasHeader ? rows[start].cells : [];
  const body = rows.slice(hasHeader ? start + 1 : start);
  const width = usualWidth(rows);
  const names = columnNames(header, width);
  const filled = names.map((_, at) => body.filter(({ cells }) => !MISSING.test(cells[at] ?? "")).length);
  // A column of occasional remarks would otherwise take most of the rows with it.
  const fullest = Math.max(...filled);
  const used = [...names.keys()].filter((at) => 2 * filled[at] > fullest);
  const sparseColumns = names.filter((_, at) => !used.includes(at) && (filled[at] > 0 || header[at]));

  const complete = body.filter(({ line, cells }) => {
    if (cells.slice(width).some(Boolean)) {
      const fix = `Put quotes around a value that contains “${delimiter}”.`;
      throw new Error(`Line ${line} has ${cells.length} values, and the others have ${width}. ${fix}`);
    }
    const missing = used.find((at) => MISSING.test(cells[at] ?? ""));
    const repeatsHeader = hasHeader && cells.join() === header.join();
    if (repeatsHeader) leftOut.push({ line, reason: "the header again" });
    else if (missing !== undefined) leftOut.push({ line, reason: `no ${names[missing]}` });
    return !repeatsHeader && missing === undefined;
  });
  if (complete.length === 0 || used.length === 0) throw new Error("It has no row with a value in every column.");

  const mark = decimalMark(complete, delimiter);
  const columns = used.map((at) => readColumn(names[at], complete, at, mark));
  return { columns, rowCount: complete.length, leftOut, sparseColumns };
}

/** Splits at the delimiter that gives the most rows of one width. Papa's own guess is misled by title lines. */
function splitRows(text: string): { rows: Row[]; delimiter: string } {
  const agreement = (delimiter: string) => {
    const rows = parseRows(text, delimiter, 200);
    const width = usualWidth(rows);
    const fitting = rows.filter(({ cells }) => cells.length === width);
    // A column of decimal commas splits evenly too, but for its header.
    const isOneColumn =
      delimiter === "," &&
      width === 2 &&
      fitting.length === rows.length - 1 &&
      rows[0].cells.length === 1 &&
      fitting.every(({ cells }) => /^[+-]?\d+,\d+$/.test(cells.join()));
    return width > 1 && !isOneColumn ? fitting.length : 0;
  };
  const scores = DELIMITERS.map(agreement);
  const best = Math.max(...scores);
  const delimiter = DELIMITERS[scores.findIndex((score) => score >= 0.8 * best)];
  const rows = parseRows(text, delimiter, 0);
  if (rows.length === 0) throw new Error("It is empty.");
  return { rows, delimiter };
}

function parseRows(text: string, delimiter: string, preview: number): Row[] {
  const { data, errors } = Papa.parse<string[]>(text, { delimiter, newline: "\n", preview });
  let nextLine = 1;
  const rows = data.map((cells) => {
    const line = nextLine;
    nextLine += cells.join("").split("\n").length;
    return { line, cells: cells.map((cell) => cell.trim()) };
  });
  const unclosed = preview ? undefined : errors.find(({ code }) => code === "MissingQuotes");
  if (unclosed) throw new Error(`A quote on line ${rows[unclosed.row ?? 0].line} is never closed.`);
  return rows.filter(({ cells }) => cells.some(Boolean) && !/^sep=/i.test(cells[0]));
}

function usualWidth(rows: Row[]): number {
  return commonest(rows.map(({ cells }) => cells.length));
}

function commonest(values: number[]): number {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
}

/** The index of the table's first row. Titles have fewer cells than the table, or are padded with empty ones. */
function findStart(rows: Row[]): number {
  const filled = rows.map(({ cells }) => cells.filter(Boolean).length);
  const usual = commonest(filled);
  const width = usualWidth(rows);
  const first = rows.findIndex(
    ({ cells }, at) => !cells[0].startsWith("# ") && filled[at] >= usual - (cells.length >= width && !cells[0] ? 1 : 0),
  );
  // Of the rows of words above the first numbers, the last is the header.
  let start = Math.max(first, 0);
  const firstNumbers = rows.findIndex(({ cells }, at) => at >= start && cells.some(looksNumeric));
  if (usual <= 2 && firstNumbers > start) start = firstNumbers - 1;
  return start;
}

function isHeader({ cells }: Row, below: Row[]): boolean {
  const sample = below.slice(0, 100);
  const numeric = [...cells.keys()].filter((at) => sample.some((row) => looksNumeric(row.cells[at] ?? "")));
  if (numeric.some((at) => !looksNumeric(cells[at]) && !MISSING.test(cells[at]))) return true;
  // pandas numbers the columns of a frame that has no names.
  const named = cells.filter(Boolean);
  if (named.length > 2 && named.every((cell, at) => cell === String(at))) return true;
  const texts = [...cells.keys()].filter((at) => !numeric.includes(at) && cells[at]);
  return texts.length > 0 && texts.every((at) => !below.some((row) => row.cells[at] === cells[at]));
}

function columnNames(header: string[], width: number): string[] {
  const names = new Set<string>();
  for (let at = 0; at < width; at++) {
    let name = header[at]?.replace(/\s+/g, " ") || `column${at + 1}`;
    while (names.has(name)) name += `_${at + 1}`;
    names.add(name);
  }
  return [...names];
}

function tidyNumber(cell: string): string {
  return cell.replace("−", "-").replace(/(?<=\d)[\s'’](?=\d{3})/g, "");
}

function parseNumber(cell: string, mark: string): number | undefined {
  const [whole, ...fraction] = tidyNumber(cell).split(mark);
  const isGrouped = /^[+-]?[1-9]\d{0,2}([.,]\d{3})+$/.test(whole);
  if (!isGrouped && /[.,]/.test(whole)) return undefined;
  const plain = [whole.replace(/[.,]/g, ""), ...fraction].join(".");
  return NUMBER.test(plain) ? Number(plain) : undefined;
}

function looksNumeric(cell: string): boolean {
  return (parseNumber(cell, ".") ?? parseNumber(cell, ",")) !== undefined;
}

/** The file's decimal mark, from the values that only one mark can explain. */
function decimalMark(rows: Row[], delimiter: string): string {
  let commas = 0;
  let points = 0;
  let ambiguous: string | undefined;
  for (const { line, cells } of rows) {
    for (const cell of cells) {
      if (!/[.,]/.test(cell)) continue;
      if (FRACTION_OR_THOUSAND.test(cell)) {
        const isPlain = cell.includes(".") && delimiter !== ";";
        if (!isPlain) ambiguous ??= `“${cell}” on line ${line}`;
      } else if (parseNumber(cell, ".") !== undefined) points++;
      else if (parseNumber(cell, ",") !== undefined) commas++;
    }
  }
  if (ambiguous && commas + points === 0) {
    throw new Error(
      `${ambiguous} could be a fraction or a thousand. Save it with commas between values, and a point in fractions.`,
    );
  }
  return commas > points ? "," : ".";
}

function readColumn(name: string, rows: Row[], at: number, mark: string): Column {
  const values = rows.map(({ cells }) => parseNumber(cells[at], mark));
  const odd = rows.filter((_, row) => !Number.isFinite(Math.fround(values[row] ?? NaN)));
  if (odd.length === 0) return { name, values: values as number[] };
  // Numbers with a unit, or with a stray word among them, would silently become hundreds of classes.
  const isMeasure = ({ cells }: Row) => /^[-−(]?[$€£]\s?[-−]?[\d.,]+\)?$|^[-−]?[\d.,]+\s?[%$€£]$/.test(cells[at]);
  if (odd.length <= rows.length / 2 || odd.every((row) => isMeasure(row) || looksNumeric(row.cells[at]))) {
    const { line, cells } = odd[0];
    throw new Error(`“${cells[at]}” on line ${line} is not a plain number, and column ${name} holds numbers.`);
  }
  const spellings = new Map<string, number>();
  for (const { cells } of rows) spellings.set(cells[at], (spellings.get(cells[at]) ?? 0) + 1);
  // Each class goes by its commonest spelling.
  const labels = new Map([...spellings].sort((a, b) => a[1] - b[1]).map(([text]) => [classKey(text), text]));
  const classes = [...labels.values()].sort();
  const indices = new Map(classes.map((text, index) => [classKey(text), index]));
  return { name, classes, values: rows.map(({ cells }) => indices.get(classKey(cells[at])) as number) };
}

/** `Adelie`, `ADELIE` and `Adelie.` are one class. In short codes such as `Aa` and `AA`, case is meant. */
function classKey(text: string): string {
  const plain = text.normalize("NFKC").replace(/\s+/g, " ").replace(/\.$/, "");
  return plain.length > 2 ? plain.toLowerCase() : plain;
}

/** The column that `y` starts as: one named like a label, else the first with a few classes, else the last. */
export function defaultTarget({ columns, rowCount }: Table): string {
  const named = columns.find(({ name }) => /^(y|label|class|target)$/i.test(name));
  const categorical = columns.find(({ classes }) => classes && classes.length > 1 && classes.length < rowCount);
  return (named ?? categorical ?? columns[columns.length - 1]).name;
}

/** The columns that make up `x`: all numbers but the target. */
export function featuresOf({ columns }: Table, target: string): Column[] {
  return columns.filter(({ name, classes }) => !classes && name !== target);
}

/** `{ x, y, features, classes, columns }`, as the code sees a table. */
export function tableContents(table: Table, target: string): Contents {
  const { columns, rowCount } = table;
  const field = ({ classes, values }: Column): Field => ({
    shape: [rowCount],
    values: classes ? Int32Array.from(values) : Float32Array.from(values),
  });
  const features = featuresOf(table, target);
  const width = features.length;
  const x = new Float32Array(rowCount * width).map((_, at) => features[at % width].values[Math.floor(at / width)]);
  const y = columns.find(({ name }) => name === target) as Column;
  return {
    x: { shape: [rowCount, width], values: x },
    y: field(y),
    features: features.map(({ name }) => name),
    classes: y.classes ?? [],
    columns: Object.fromEntries(columns.map((column) => [column.name, field(column)])),
  };
}
