// Reads a model's files from a folder, or from the Hugging Face hub through a cache.

import { existsSync } from "node:fs";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";

export const WEIGHTS = "timm/resnet18.a1_in1k";

/**
 * What `parse` makes of `file` in `source`, which is a folder or a name on the hub.
 * A download is kept only if it parses, so that an error page never stands in for the file.
 */
export async function load(source, file, parse) {
  if (existsSync(source)) return parse(await readFile(path.join(source, file)));
  if (!/^\w[\w.-]*\/\w[\w.-]*$/.test(source))
    throw new Error(`${source} is neither a folder nor a name like ${WEIGHTS}`);
  const cached = path.join(process.env.XDG_CACHE_HOME || path.join(homedir(), ".cache"), "gradlens/hub", source, file);
  if (existsSync(cached)) return parse(await readFile(cached));

  const hub = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/$/, "");
  const url = `${hub}/${source}/resolve/main/${file}`;
  const bytes = await download(url, `${source}/${file}`).catch((error) => {
    throw new Error(`could not download ${url}: ${(error.cause ?? error).message}`);
  });
  const parsed = parse(bytes);
  await mkdir(path.dirname(cached), { recursive: true });
  await writeFile(`${cached}.${process.pid}`, bytes);
  await rename(`${cached}.${process.pid}`, cached);
  return parsed;
}

async function download(url, title) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the hub answered ${response.status}`);
  const size = Number(response.headers.get("content-length"));
  const chunks = [];
  let [received, shown] = [0, ""];
  for await (const chunk of response.body) {
    chunks.push(chunk);
    received += chunk.length;
    const progress = received <= size ? `${Math.floor((100 * received) / size)}%` : `${Math.round(received / 1e6)} MB`;
    if (progress !== shown) process.stderr.write(`\rDownloading ${title}: ${progress}`);
    shown = progress;
  }
  process.stderr.write("\n");
  return Buffer.concat(chunks);
}
