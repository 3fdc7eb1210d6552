// Checks formatting, lints and types. It builds the package first, since the source imports generated files.

import { cargoFor } from "./lib/binaries.mjs";
import { setUpBuild, setUpRustLinters } from "./lib/setup.mjs";
import { run } from "./lib/shell.mjs";

const STRICT = ["--", "-D", "warnings"];

setUpBuild();
setUpRustLinters();
run(["cargo", "fmt", "--all", "--check"]);
run(["biome", "ci", "--error-on-warnings"]);

run(["cargo", "clippy", "--workspace", "--all-targets", "--all-features", ...STRICT]);
run(["cargo", "clippy", "--no-default-features", ...STRICT]);
await cargoFor("simd128", ["clippy", "--lib", "--tests", ...STRICT]);
await cargoFor("relaxed-threads", ["clippy", ...STRICT]);

run([process.execPath, "scripts/build.mjs", "--no-site"]);
for (const project of [".", "www", "scripts"]) run(["tsc", "--project", project]);
