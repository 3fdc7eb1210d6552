// Classifies a picture with a pretrained ResNet-18, draws its saliency map, and fine-tunes the last block.

import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import path from "node:path";
import { parseArgs } from "node:util";
import * as gl from "gradlens";
import { load, WEIGHTS } from "./hub.mjs";
import { readClasses, readImage, writeSaliency } from "./images.mjs";
import { ResNet18 } from "./model.mjs";

const USAGE =
  "usage: node examples/resnet/main.mjs PICTURE [--model NAME|FOLDER] [--train FOLDER] [--epochs N] [--out FOLDER]";

/** timm's repositories do not name ImageNet's classes. This one's config.json does. */
const CLASS_NAMES = "microsoft/resnet-50";

/** The names of the classes, by index, as far as they are to be had. A model in a folder causes no download. */
function classNames(source) {
  const names = load(existsSync(source) ? source : CLASS_NAMES, "config.json", (bytes) => JSON.parse(bytes).id2label);
  return names.catch((error) => console.warn(`The classes have no names: ${error.message}`));
}

/** Prints the likeliest classes. Compiled, each convolution is one kernel with its batch norm, residual and relu. */
function classify(model, image, names) {
  const predict = gl.compile((x) => gl.noGrad(() => model.forward(x).squeeze(0).softmax(0)));
  const probabilities = predict(image);
  const [chances, classes] = probabilities.topk(Math.min(5, probabilities.numel)).map((t) => t.toArray());
  for (const [i, index] of classes.entries()) {
    console.log(`${(100 * chances[i]).toFixed(1).padStart(5)}%  ${names?.[index] ?? `class ${index}`}`);
  }
}

/** How strongly the top score depends on each pixel. */
function saliency(model, image) {
  const x = gl.tensor(image, { requiresGrad: true });
  const [gradient] = gl.grad(model.forward(x).max(), x);
  return gradient.squeeze(0).abs().max(0);
}

/** A task that takes one picture: to tell which way up it is. */
function quarterTurns(image) {
  const images = [image];
  while (images.length < 4) images.push(images.at(-1).transpose(2, 3).flip([3]));
  return { names: ["upright", "turned right", "upside down", "turned left"], images, labels: [0, 1, 2, 3] };
}

/** Trains the last block and a new head. The model stays in `eval()`, as small batches would spoil its statistics. */
function fineTune(model, { names, images, labels }, epochs) {
  model.requiresGrad_(false);
  model.layer4[1].requiresGrad_(true);
  model.fc = new gl.nn.Linear(512, names.length);
  const optimizer = new gl.optim.Adam([...model.layer4[1].parameters(), ...model.fc.parameters()], { lr: 3e-3 });
  const step = gl.compile((x, y) => {
    optimizer.zeroGrad();
    const loss = gl.crossEntropy(model.forward(x), y);
    loss.backward();
    optimizer.step();
    return loss;
  });
  const data = [gl.cat(images), gl.tensor(labels, { dtype: "int32" })];
  for (let epoch = 1; epoch <= epochs; epoch++) {
    let total = 0;
    for (const [x, y] of gl.batches(data, 8)) total += step(x, y).item() * y.numel;
    console.log(`epoch ${epoch}: loss ${(total / labels.length).toFixed(4)}`);
  }
}

async function main() {
  const { values: options, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      model: { type: "string", default: WEIGHTS },
      train: { type: "string" },
      epochs: { type: "string", default: "8" },
      out: { type: "string", default: "resnet-output" },
    },
  });
  if (positionals.length !== 1 || !/^\d+$/.test(options.epochs)) throw new Error(USAGE);
  await gl.init();
  gl.manualSeed(0);
  const image = await readImage(positionals[0]);
  const task = options.train ? await readClasses(options.train) : quarterTurns(image);
  await mkdir(options.out, { recursive: true });
  const output = (name) => path.join(options.out, name);

  const weights = await load(options.model, "model.safetensors", gl.loadSafetensors);
  const model = new ResNet18(weights["fc.bias"]?.numel).eval();
  model.loadStateDict(weights);
  classify(model, image, await classNames(options.model));

  await writeSaliency(output("saliency.png"), image, saliency(model, image));
  console.log(`\nWrote ${output("saliency.png")}\n\nFine-tuning on: ${task.names.join(", ")}`);

  fineTune(model, task, Number(options.epochs));
  classify(model, image, task.names);
  await writeFile(
    output("model.safetensors"),
    await gl.saveSafetensors(model.stateDict(), { metadata: { format: "pt" } }),
  );
  await writeFile(output("config.json"), JSON.stringify({ id2label: { ...task.names } }));
  console.log(`\nWrote the model to ${options.out}`);
}

await main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
