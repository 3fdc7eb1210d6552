// A static file server on the loopback interface, for the playground, the tests and the benchmark.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import path from "node:path";

/** @type {Record<string, string>} */
const CONTENT_TYPES = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".json": "application/json",
  ".mjs": "text/javascript",
  ".png": "image/png",
  ".svg": "image/svg+xml",
  ".txt": "text/plain; charset=utf-8",
  ".wasm": "application/wasm",
};

/** The headers that make a page cross-origin isolated, which gives it shared memory and so threads. */
export const ISOLATED = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

/**
 * Serves a folder on `port`, or else a free one. The `url` that it returns ends with a slash.
 * @param {string} folder
 * @param {object} [options]
 * @param {number} [options.port]
 * @param {string} [options.base] The path under which the folder appears, such as "/lab/".
 * @param {Record<string, string>} [options.headers] Sent with every file.
 */
export async function serve(folder, { port = 0, base = "/", headers = {} } = {}) {
  const server = createServer(async (request, response) => {
    try {
      const wanted = path.posix.normalize(decodeURIComponent(String(request.url).split("?")[0]));
      if (!wanted.startsWith(base) || wanted.includes("\\")) throw new Error("outside the folder");
      const file = path.join(folder, wanted.slice(base.length), wanted.endsWith("/") ? "index.html" : "");
      const body = await readFile(file);
      const type = CONTENT_TYPES[path.extname(file)] ?? "application/octet-stream";
      response.writeHead(200, { "Content-Type": type, ...headers }).end(body);
    } catch {
      response.writeHead(404).end("not found");
    }
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${address.port}${base}`, close: () => server.close().closeAllConnections() };
}
