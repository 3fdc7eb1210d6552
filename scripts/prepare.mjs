// npm's `prepare` step: builds the package when it is packed, published or installed from git. Flags go to the build.

import { realpathSync } from "node:fs";
import path from "node:path";
import { ROOT, run } from "./lib/shell.mjs";

// npm also runs this after installing the checkout's own dependencies, where minutes of building would be a surprise.
const { npm_command: command = "", INIT_CWD: startedIn = ROOT } = process.env;
const insideCheckout = !path.relative(ROOT, realpathSync(startedIn)).startsWith("..");
if (["pack", "publish"].includes(command) || !insideCheckout) {
  run([process.execPath, "scripts/build.mjs", "--no-site", ...process.argv.slice(2)]);
}
