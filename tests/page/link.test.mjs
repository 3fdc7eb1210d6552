// The link format: it round-trips, and no damage to a link is ever misread.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { deflateSync } from "node:zlib";
import { decodeLink, encodeLink } from "../../www/src/saving/link.ts";

const DOCUMENT = { code: "// é ∂ 😀\nconst x = param(3);", seed: 7, step: 12, position: 2, selected: 0 };
const linkOf = (text) => `v1.${deflateSync(text).toString("base64url")}`;

test("a link round-trips", async () => {
  const link = await encodeLink(DOCUMENT);
  assert.match(link, /^v1\.[\w-]+$/);
  assert.deepEqual(await decodeLink(link), DOCUMENT);
});

test("the stored version 1 link still opens", async () => {
  const link = readFileSync(new URL("fixtures/link-v1.txt", import.meta.url), "utf8").trim();
  const code = "const x = param(3.0);\nconst y = x * x;\ny.backward();";
  assert.deepEqual(await decodeLink(link), { code, seed: 7, position: 2, selected: 1 });
});

test("every truncation is reported", async () => {
  const link = await encodeLink(DOCUMENT);
  for (let length = 0; length < link.length; length++) {
    await assert.rejects(decodeLink(link.slice(0, length)), /cut short or damaged/);
  }
});

test("a changed character is reported, or changes nothing", async () => {
  const link = await encodeLink(DOCUMENT);
  for (let at = 0; at < link.length; at++) {
    for (const character of "Az9%") {
      await decodeLink(link.slice(0, at) + character + link.slice(at + 1)).then(
        (document) => assert.deepEqual(document, DOCUMENT),
        (error) => assert.match(error.message, /^This link/),
      );
    }
  }
});

test("a link that is too large, from a later version, or not a document says so", async () => {
  await assert.rejects(decodeLink(linkOf(" ".repeat(50e6))), /too large/);
  await assert.rejects(decodeLink(linkOf(JSON.stringify({ code: "x".repeat(200_000) }))), /too large/);
  await assert.rejects(decodeLink("v2.abc"), /format version 2/);
  await assert.rejects(decodeLink(linkOf('{"code":"","seed":-1}')), /damaged/);
});
