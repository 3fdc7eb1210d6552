// Seeded mutations of what the engine parses: each gives a result or a `TensorError`, never a trap.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import * as gl from "gradlens";
import { Draw } from "../ops/draw.mjs";

await gl.init();

const TRIALS = Number(process.env.FUZZ_TRIALS ?? 2000);
const FOLDER = new URL("fixtures/files/", import.meta.url);
const NUMBERS = ["0", "1", "2", "-1", "1e3", "65536", "2147483647", "2147483648", "4294967295", "18446744073709551615"];

/** `text` with a few symbols changed, inserted or cut out, or a number replaced. */
function mutated(draw, text, words) {
  let result = text;
  for (let edits = draw.pick(1, 1, 2, 4); edits > 0; edits--) {
    const at = draw.integer(0, result.length);
    const [head, tail] = [result.slice(0, at), result.slice(at)];
    const word = draw.pick(String.fromCharCode(draw.integer(0, 255)), draw.pick(...words));
    const number = tail.replace(/\d+/, draw.pick(...NUMBERS));
    result = head + draw.pick(word + tail.slice(word.length), word + tail, tail.slice(draw.integer(1, 8)), number);
  }
  return result;
}

/** Both outcomes have to occur, or the mutations would be too wild or too tame to tell anything. */
function fuzz(seeds, words, parse) {
  const draw = new Draw(seeds[0]);
  let accepted = 0;
  for (let trial = 0; trial < TRIALS; trial++) {
    const text = mutated(draw, draw.pick(...seeds), words);
    try {
      for (const tensor of parse(text, draw)) assert.equal(tensor.toTypedArray().length, tensor.numel);
      accepted++;
    } catch (error) {
      assert.ok(error instanceof gl.TensorError, `${JSON.stringify(text)} gave ${error.stack}`);
    }
  }
  assert.ok(accepted > TRIALS / 100 && accepted < TRIALS, `${accepted} were accepted`);
}

function fixtures(extension) {
  const names = readdirSync(FOLDER).filter((name) => name.endsWith(extension));
  return names.sort().map((name) => readFileSync(new URL(name, FOLDER), "latin1"));
}

test("safetensors", () => {
  fuzz(fixtures(".safetensors"), [...'{}[]",:0', "BF16", "F4", "U64", "null", "[]", "\\u0000"], (text, draw) => {
    const bytes = Buffer.from(text, "latin1");
    // Mostly the header's length is mended, so that the mutation gets past the first check.
    const length = text.slice(8).match(/^.*\}\} */s)?.[0].length;
    if (length && draw.uniform() < 0.8) bytes.writeUInt32LE(length);
    return Object.values(gl.loadSafetensors(bytes));
  });
});

test(".npy", () => {
  fuzz(fixtures(".npy"), [..."{}()',:<>|L0", "True ", "f2", "u8", "b1", "0, "], (text) => {
    const bytes = Buffer.from(text, "latin1");
    const lengthEnd = bytes[6] === 1 ? 10 : 12;
    const length = text.indexOf("\n", lengthEnd) + 1 - lengthEnd;
    if (length > 0) bytes.writeUInt16LE(length, 8);
    return [gl.loadNpy(bytes)];
  });
});

test("einsum equations", () => {
  const many = "abcdefghijklmnopqrstuvwxyzABCDEF";
  const seeds = ["ij,jk->ik", "...ii->...i", "a...b,b...", "i,i,i->", ",->", "bqd,bkd,bkv->bqv", `${many},...GH`];
  fuzz(seeds, [..."ijkZz,. ", "...", "->", "∑"], (equation, draw) => {
    const dtype = draw.pick("float32", "float32", "int32", "bool");
    const operand = (term) => {
      const rank = Math.min(term.replace(/[^a-z]/gi, "").length + (term.includes("...") ? draw.integer(0, 2) : 0), 32);
      const shape = Array.from({ length: rank }, () => (rank > 6 ? 1 : draw.pick(2, 2, 2, 2, 2, 1, 1, 0)));
      return gl.ones(shape, { dtype });
    };
    return [gl.einsum(equation, ...equation.split("->")[0].split(",").map(operand))];
  });
});
