// Instrumenting code does not change what ordinary JavaScript means.

import assert from "node:assert/strict";
import test from "node:test";
import { instrument } from "../../www/src/code/instrument.ts";

const AsyncFunction = (async () => {}).constructor;
const SYMBOLS = { add: "a + b", sub: "a - b", mul: "a * b", div: "a / b", pow: "a ** b", neg: "-a" };

/** Runs code with a runtime that only does the arithmetic, and checks that every level entered is left. */
async function reported(code) {
  let depth = 0;
  const operate = (_site, name, a, b) => new Function("a", "b", `return ${SYMBOLS[name]}`)(a, b);
  const enter = () => depth++;
  const pass = (_site, value) => value;
  const runtime = { at() {}, checkDeadline() {}, call: () => [], leave: () => depth--, enter, iterate: enter };
  Object.assign(runtime, { operate, update: operate, name: pass, write: pass });
  const values = [];
  await AsyncFunction("$gradlens", "report", `"use strict"; ${code}`)(runtime, (...more) => values.push(...more));
  assert.equal(depth, 0);
  return values;
}

const PROGRAMS = [
  "report(1 + 2 * 3 - 4 / 8, 2 ** 3 ** 2, -(1 - 3), (1 /* + */ - 2) * -2, 'a' + 1 + 2, 1n + 2n)",
  "let a = 1\nlet b = a++ + ++a\nb *= 2; b **= 2\n;[a, b] = [b, a]\nreport(a, b, - -a)",
  "const list = [1, 2]; let at = 0; list[at++] += 5; list[at] -= 1; report(list, at)",
  "const f = (x) => ({ x: x + 1 }), g = (a) => (b) => a - b; report(f(1), g(5)(2), f.name)",
  "report(hoisted(2)); function hoisted(n, m = n * 2, ...rest) { return n < 1 ? m : hoisted(n - 1) + rest.length }",
  "outer: for (let i = 0; i < 3; i++) for (const j of [0, 1]) " +
    "{ if (j) continue outer; if (i > 1) break outer; report(i) }",
  "let n = 0; do n += 2; while (n < 5)\nwhile (n) n--\nfor (var k in { a: 1 }); if (n) for (;;); else report(n, k)",
  "class A { #v = 1; get v() { return this.#v } grow() { this.#v += 2; return this } }\n" +
    "class B extends A { constructor() { super() } grow() { return super.grow().grow2?.() ?? this } }\n" +
    "report(new B().grow().v, new A instanceof A)",
  "function* count() { for (let i = 0; ; i++) yield i * 2 } const [a, b] = count(); report(a, b)",
  "const twice = async (x) => 2 * (await x); for await (const v of [twice(1), twice(2)]) report(v)",
  "switch (1 + 1) { case 2: const a = 3; report(a); default: report(0) } try { null.x() } catch { report(1) }",
  "const o = { n: 2, m() { return this.n } };" +
    "report(o.m(), o['m'](), o.none?.deep.call(), undefined?.a.b(), Math.max(...[1, 2],))",
  "const fns = []; for (let i = 0; i < 2; i++) fns.push(() => i); report(fns.map((f) => f())) // the end",
];

for (const code of PROGRAMS) {
  test(code.slice(0, 70).replaceAll("\n", " "), async () => {
    assert.deepEqual(await reported(instrument(code).code), await reported(code));
  });
}

test("a syntax error has its place, and an import of anything else is refused", () => {
  assert.throws(() => instrument("const a = 1;\nconst b = a @ a;"), { message: /matmul/, range: { from: 25, to: 25 } });
  assert.throws(() => instrument('import fs from "node:fs";'), /Only "gradlens"/);
  assert.throws(() => instrument(" ".repeat(100_001)), /longer than the limit/);
});
