// Imports the playground's TypeScript modules that need no browser.

import path from "node:path";
import { build } from "esbuild";
import { ROOT } from "../../scripts/lib/shell.mjs";

export async function importSource(file) {
  const entryPoints = [path.join(ROOT, "www/src", file)];
  const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", write: false });
  return import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString("base64")}`);
}
