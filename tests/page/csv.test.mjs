// A table as people save it gives the same tensors as a clean one, or a message that names the cause.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { defaultTarget, readTable, tableContents } from "../../www/src/data/csv.ts";

const CLEAN = "kind,length,mass\nfig,1.5,3200\nplum,-0.25,41\nfig,12,5\n";
const COLUMNS = [
  { name: "kind", classes: ["fig", "plum"], values: [0, 1, 0] },
  { name: "length", values: [1.5, -0.25, 12] },
  { name: "mass", values: [3200, 41, 5] },
];

const SAME = {
  clean: CLEAN,
  "a byte-order mark and CRLF": `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`,
  semicolons: CLEAN.replaceAll(",", ";"),
  "semicolons and decimal commas": CLEAN.replaceAll(",", ";").replaceAll(".", ","),
  "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"'),
  tabs: CLEAN.replaceAll(",", "\t"),
  "spaces after commas": CLEAN.replaceAll(",", ", "),
  "empty rows": `\n${CLEAN.replace("plum", "\n,,\nplum")}\n,,\n`,
  "a title": `Harvest, by weight\n\n${CLEAN}`,
  "a padded title": `Harvest;;\n${CLEAN.replaceAll(",", ";")}`,
  "Excel's separator line": `sep=;\n${CLEAN.replaceAll(",", ";")}`,
  "an empty last column": CLEAN.replaceAll("\n", ",\n"),
  "grouped thousands": CLEAN.replace("3200", '"3,200"'),
  "a true minus sign": CLEAN.replace("-", "−"),
  "a label in capitals": CLEAN.replace("fig", "FIG."),
  "a column of remarks": CLEAN.replaceAll("\n", ",\n").replace("mass,", "mass,note").replace("41,", "41,ripe"),
  "missing values": `${CLEAN}pear,NA,7\nfig,3,\n`,
};

for (const [name, text] of Object.entries(SAME)) {
  test(`reads ${name}`, () => assert.deepEqual(readTable(text).columns, COLUMNS));
}

test("lists the lines that it leaves out", () => {
  assert.deepEqual(readTable(`Harvest\n${CLEAN}\npear,NA,7\n`).leftOut, [
    { line: 1, reason: "above the table" },
    { line: 7, reason: "no length" },
  ]);
});

test("keeps the first row of a file with no header", () => {
  assert.deepEqual(readTable("1,2.5\n3,4\n").columns, [
    { name: "column1", values: [1, 3] },
    { name: "column2", values: [2.5, 4] },
  ]);
  assert.equal(readTable("5.1,setosa\n4.9,setosa\n6.3,virginica\n").rowCount, 3);
});

test("reads one column of decimal commas", () => {
  assert.deepEqual(readTable("depth\n1,5\n2,25\n").columns, [{ name: "depth", values: [1.5, 2.25] }]);
});

const REFUSED = [
  ["", /empty/],
  ["a;b\n1,234;5\n2,500;6\n", /“1,234” on line 2 could be a fraction or a thousand/],
  [`${CLEAN}fig,1,5,9\n`, /Line 5 has 4 values, and the others have 3/],
  [`${CLEAN}fig,long,9\n`, /“long” on line 5 is not a plain number, and column length/],
  ["a,b\n1,5%\n2,7%\n", /“5%” on line 2/],
  [`${CLEAN}"fig,1,2\n`, /quote on line 5 is never closed/],
  ["a\0,\0b\0", /not UTF-8/],
  ["a,b\n1,NA\nNA,2\n", /no row with a value in every column/],
];

for (const [text, message] of REFUSED) {
  test(`refuses with ${message.source}`, () => assert.throws(() => readTable(text), message));
}

test("reads the penguins", () => {
  const table = readTable(readFileSync(new URL("../../www/public/data/penguins.csv", import.meta.url), "utf8"));
  const { x, y, classes } = tableContents(table, defaultTarget(table));
  assert.equal(table.leftOut.length, 11);
  assert.deepEqual(classes, ["Adelie", "Chinstrap", "Gentoo"]);
  assert.deepEqual([x.shape, y.shape], [[333, 5], [333]]);
  assert.deepEqual(x.values.slice(0, 5), Float32Array.of(39.1, 18.7, 181, 3750, 2007));
});
