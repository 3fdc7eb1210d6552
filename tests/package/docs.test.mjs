// The whole programs in the docs run, and print what their comments say.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";

const ROOT = new URL("../..", import.meta.url);
const bare = (text) => text.replace(/[\s"']/g, "");

for (const page of ["README.md", "docs/autodiff.md", "docs/compile.md"]) {
  test(page, () => {
    const programs = [...readFileSync(new URL(page, ROOT), "utf8").matchAll(/```js\n(.*?)```/gs)];
    assert.ok(programs.length > 0);
    for (const [, program] of programs) {
      const flags = [...process.execArgv, "--input-type=module", "--eval", program];
      const printed = execFileSync(process.execPath, flags, { cwd: ROOT, encoding: "utf8" });
      const promised = [...program.matchAll(/^console\.log\(.*\); \/\/ (.*)$/gm)].map(([, comment]) => comment);
      assert.equal(bare(printed), bare(promised.join("")));
    }
  });
}
