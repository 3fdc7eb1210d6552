// Links: a document in the URL's fragment, as `v1.` and then deflated JSON in base64url.
import * as v from "valibot";
import { pack, unpackText } from "./base64.ts";
import { Document, FORMAT_VERSION } from "./document.ts";

const MAX_UNPACKED_BYTES = 500_000;
const TOO_LARGE = "This link is too large to open: it unpacks to more than 500 kB.";
const DAMAGED = "This link is cut short or damaged. Ask for it again, and copy all of it.";

export async function encodeLink(document: Document): Promise<string> {
  // "deflate" ends in a checksum, so a link that lost or changed a character is never misread.
  const base64 = await pack(JSON.stringify(document), "deflate");
  return `v${FORMAT_VERSION}.${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

/** @throws Error with a sentence for the user. */
export async function decodeLink(fragment: string): Promise<Document> {
  const [, version, payload] = /^v(\d+)\.(.*)$/s.exec(fragment) ?? [];
  if (!version) throw new Error(DAMAGED);
  if (Number(version) !== FORMAT_VERSION) {
    throw new Error(`This link has format version ${Number(version)}, and this page reads version ${FORMAT_VERSION}.`);
  }
  if (payload.length > 2 * MAX_UNPACKED_BYTES) throw new Error(TOO_LARGE);
  try {
    const json = await unpackText(payload.replaceAll("-", "+").replaceAll("_", "/"), "deflate", MAX_UNPACKED_BYTES);
    if (json !== undefined) return v.parse(Document, JSON.parse(json));
  } catch (cause) {
    const tooLong = v.isValiError(cause) && cause.issues[0].type === "max_length";
    throw new Error(tooLong ? "This link is too large to open: its code is over the limit." : DAMAGED, { cause });
  }
  throw new Error(TOO_LARGE);
}
