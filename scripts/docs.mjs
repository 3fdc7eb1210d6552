// Rewrites docs/ops.md from the op declarations.

import { writeFileSync } from "node:fs";
import { REFERENCE, renderReference } from "./lib/reference.mjs";
import { run } from "./lib/shell.mjs";

run([process.execPath, "scripts/build.mjs", "--quick"]);
writeFileSync(REFERENCE, renderReference());
