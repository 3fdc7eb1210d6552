// A user's project outside the checkout, whose main.js is the README's first example.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempDisposableSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { after } from "node:test";
import { promisify } from "node:util";
import { ROOT } from "../../scripts/lib/shell.mjs";

/** The example's own output may vary, so these lines follow it and print something known. */
const EPILOGUE = `
import * as installed from "gradlens";
const three = installed.tensor(3, { requiresGrad: true });
three.mul(three).backward();
console.log("the gradient is " + (await three.grad.cpu()).item());
`;
export const LAST_LINE = "the gradient is 6";

export const MAIN = /```js\n(.*?)```/s.exec(readFileSync(path.join(ROOT, "README.md"), "utf8"))[1] + EPILOGUE;

export function assertExampleRan(lines) {
  assert.ok(lines.length > 1, "the example prints something");
  assert.doesNotMatch(lines.join("\n"), /NaN|undefined/);
  assert.equal(lines.at(-1), LAST_LINE);
}

/** A temporary folder, removed after the tests, with `write(file, text)` and `run(command)` for its output. */
export function temporaryFolder() {
  const { path: folder, remove } = mkdtempDisposableSync(path.join(tmpdir(), "gradlens-"));
  after(remove);
  // `npm test` describes the checkout in these variables, and a user's shell would have none of them.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD|NODE_TEST)/.test(name));
  return {
    folder,
    write(file, text) {
      mkdirSync(path.dirname(path.join(folder, file)), { recursive: true });
      writeFileSync(path.join(folder, file), text);
    },
    async run([program, ...args], env) {
      const options = { cwd: folder, env: { ...Object.fromEntries(inherited), ...env } };
      const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
        throw new Error(`${error.message}\n${error.stdout}`);
      });
      return stdout.trim();
    },
  };
}

/** Makes the project and runs `npm install SOURCE` in it. */
export async function projectWith(source, env) {
  const project = temporaryFolder();
  project.write("package.json", JSON.stringify({ private: true, type: "module" }));
  project.write("main.js", MAIN);
  await project.run(["npm", "install", source], env);
  return project;
}
