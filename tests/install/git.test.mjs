// The package and the crate both build themselves from a git URL.

import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { outputOf, ROOT } from "../../scripts/lib/shell.mjs";
import { assertExampleRan, projectWith, temporaryFolder } from "./project.mjs";

/** Lets these tests share compiled dependencies with each other, and with their next run. */
const ENV = { CARGO_TARGET_DIR: path.resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "installed") };

// A repository of the working tree as it stands, so that changes not yet committed are tested too.
const repository = temporaryFolder();
const files = outputOf(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]).split("\0");
for (const file of files.filter((file) => file && existsSync(path.join(ROOT, file)))) {
  cpSync(path.join(ROOT, file), path.join(repository.folder, file));
}
// The other tests run on the release build, so minutes are saved here by making the quick one.
await repository.run(["npm", "pkg", "set", "scripts.prepare=node scripts/prepare.mjs --quick"]);
await repository.run(["git", "init"]);
await repository.run(["git", "add", "."]);
await repository.run(["git", "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "--message=All"]);
const url = pathToFileURL(repository.folder).href;

test("npm installs the package from git", async () => {
  const { run } = await projectWith(`git+${url}`, ENV);
  assertExampleRan((await run([process.execPath, "main.js"])).split("\n"));
});

test("cargo builds a program on the crate from git", async () => {
  const { write, run } = temporaryFolder();
  write(
    "Cargo.toml",
    `package = { name = "user", edition = "2024" }
    profile.dev.debug = false
    dependencies.gradlens = { git = "${url}", default-features = false }`,
  );
  write("Cargo.lock", readFileSync(path.join(ROOT, "Cargo.lock")));
  write(
    "src/main.rs",
    `fn main() -> gradlens::Result<()> {
        let x = gradlens::Tensor::from_slice(&[3.0f32], &[])?.requiring_grad()?;
        (&x * &x)?.backward()?;
        println!("{}", x.grad().unwrap().to_vec::<f32>()?[0]);
        Ok(())
    }`,
  );
  assert.equal(await run(["cargo", "run", "--quiet"], ENV), "6");
});
