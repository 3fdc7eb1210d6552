// The data sets that come with the page. Each is fetched when code first mentions it.
import type { Contents } from "./dataset.ts";
import { type Source, tableSource } from "./files.ts";

const MNIST = { count: 5000, training: 4000, side: 28 };

export const BUILTIN: Record<string, () => Promise<Source>> = {
  spiral: async () => ({ dataset: { format: "contents", contents: spiral(3, 100) } }),
  mnist: async () => ({ dataset: { format: "contents", contents: await mnist() } }),
  penguins: async () => ({
    ...(await tableSource(await download("penguins.csv"))),
    note: "Palmer penguins: Kristen Gorman, the Palmer Station LTER, Allison Horst and Alison Hill",
  }),
};

async function download(name: string): Promise<Blob> {
  const response = await fetch(`data/${name}`);
  if (!response.ok) throw new Error(`${name} could not be loaded (HTTP ${response.status}).`);
  return response.blob();
}

/** The last `length` bytes of a gzipped .npy file, which are its values. */
async function npyBytes(name: string, length: number): Promise<Uint8Array<ArrayBuffer>> {
  const blob = await download(name);
  // Some hosts serve a .gz file as an encoding, which the browser has then undone.
  const isPacked = (await blob.slice(1, 6).text()) !== "NUMPY";
  const stream = isPacked ? blob.stream().pipeThrough(new DecompressionStream("gzip")) : blob.stream();
  return new Uint8Array(await new Response(stream).arrayBuffer()).subarray(-length);
}

async function mnist(): Promise<Contents> {
  const { count, training, side } = MNIST;
  const [pixels, digits] = await Promise.all([
    npyBytes("mnist-images.npy.gz", count * side * side),
    npyBytes("mnist-labels.npy.gz", count),
  ]);
  const part = (from: number, to: number) => ({
    x: { shape: [to - from, 1, side, side], values: pixels.slice(from * side * side, to * side * side) },
    y: { shape: [to - from], values: Int32Array.from(digits.subarray(from, to)) },
  });
  return { ...part(0, training), test: part(training, count) };
}

function spiral(arms: number, pointsPerArm: number): Contents {
  const count = arms * pointsPerArm;
  const y = Int32Array.from({ length: count }, (_, point) => point % arms);
  const x = new Float32Array(2 * count);
  y.forEach((arm, point) => {
    const radius = 0.08 + (0.92 * point) / count;
    // A hash of the index, so that the points are the same for every seed.
    const scatter = (Math.abs(Math.sin(point * point) * 1000) % 1) - 0.5;
    const angle = (2 * Math.PI * arm) / arms + 5 * radius + 0.7 * scatter;
    x.set([radius * Math.cos(angle), radius * Math.sin(angle)], 2 * point);
  });
  return { x: { shape: [count, 2], values: x }, y: { shape: [count], values: y } };
}
