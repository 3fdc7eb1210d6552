// Sets up, builds the playground and serves it on the loopback interface.

import path from "node:path";
import { serve } from "./lib/server.mjs";
import { ROOT, run } from "./lib/shell.mjs";

// The playground's sandbox has no shared memory, so it never loads a threaded binary.
run([process.execPath, "scripts/build.mjs", "--only", "simd128", "--only", "relaxed", "--site"]);

// A browser keeps the playground's draft by port, so another port is taken only when the usual one is busy.
const site = path.join(ROOT, "www/dist");
const { url } = await serve(site, { port: Number(process.env.PORT ?? 8417) }).catch(() => serve(site));
console.log(`The playground is at ${url}`);
