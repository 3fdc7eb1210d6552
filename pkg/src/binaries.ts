// Chooses the WebAssembly binary that suits this JavaScript engine. Also the small entry `gradlens/binaries`.

import { urls } from "./wasm/urls.ts";

/** The engine's builds: with or without relaxed SIMD's fused multiply-add, and with or without threads. */
export type Binary = "simd128" | "relaxed" | "simd128-threads" | "relaxed-threads";

/** A module with one function, `(v128) -> v128`, whose body is `i8x16.relaxed_swizzle` of its argument. */
const RELAXED_SIMD_PROBE =
  "\0asm\x01\0\0\0\x01\x06\x01\x60\x01\x7b\x01\x7b\x03\x02\x01\0\n\x0b\x01\x09\0 \0 \0\xfd\x80\x02\x0b";

/** The fastest binary that runs here, on one thread unless `threads` is set. */
export function bestBinary({ threads = false } = {}): Binary {
  const relaxed = WebAssembly.validate(Uint8Array.from(RELAXED_SIMD_PROBE, (byte) => byte.charCodeAt(0)));
  const fastestFirst: Binary[] = ["relaxed-threads", "simd128-threads", "relaxed", "simd128"];
  const suits = (binary: Binary) =>
    binary in urls && (relaxed || !binary.startsWith("relaxed")) && (threads || !binary.endsWith("threads"));
  return fastestFirst.find(suits) ?? "simd128";
}

/** Where a binary's file is. Fetch it yourself to hand the bytes to `init` in a worker that has no network. */
export function binaryUrl(binary: Binary = bestBinary()): URL {
  if (!Object.hasOwn(urls, binary)) {
    throw new Error(`this build has no binary named ${binary}, only ${Object.keys(urls).join(", ")}`);
  }
  return urls[binary]();
}
