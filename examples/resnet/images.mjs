// Image files to and from tensors.

import { readdirSync } from "node:fs";
import path from "node:path";
import * as gl from "gradlens";
import sharp from "sharp";

// As the weights were evaluated: the central 224 pixels of a picture whose short side has 235.
const SIDE = 224;
const SHORT_SIDE = 235;
const MEAN = [0.485, 0.456, 0.406];
const STD = [0.229, 0.224, 0.225];

const perChannel = (values) => gl.tensor(values, { shape: [3, 1, 1] });

/** The picture in a file, upright, in colour and normalised, as `[1, 3, 224, 224]`. */
export async function readImage(file) {
  const margin = Math.round((SHORT_SIDE - SIDE) / 2);
  const pixels = await sharp(file, { autoOrient: true })
    .flatten({ background: "white" })
    .resize(SHORT_SIDE, SHORT_SIDE, { kernel: "cubic" })
    .extract({ left: margin, top: margin, width: SIDE, height: SIDE })
    .raw()
    .toBuffer();
  const image = gl.tensor(pixels, { shape: [1, SIDE, SIDE, 3], dtype: "float32" }).permute([0, 3, 1, 2]);
  return image.div(255).sub(perChannel(MEAN)).div(perChannel(STD));
}

/** The pictures in `folder`, which has a subfolder for each class. */
export async function readClasses(folder) {
  const visible = (where) => readdirSync(where, { withFileTypes: true }).filter(({ name }) => !name.startsWith("."));
  const names = visible(folder).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
  const [images, labels] = [[], []];
  for (const [label, name] of names.sort().entries()) {
    for (const file of visible(path.join(folder, name)).filter(({ name }) =>
      /\.(jpe?g|png|webp|avif|gif|tiff?)$/i.test(name),
    )) {
      images.push(await readImage(path.join(folder, name, file.name)));
      labels.push(label);
    }
  }
  if (new Set(labels).size < 2)
    throw new Error(`${folder} needs a subfolder of pictures for each of two or more classes`);
  return { names, images, labels };
}

/** Writes `image` beside `saliency`, which has a size for each pixel and goes from black through red to white. */
export async function writeSaliency(file, image, saliency) {
  const picture = image.squeeze(0).mul(perChannel(STD)).add(perChannel(MEAN));
  const smooth = gl.avgPool2d(saliency.unsqueeze(0), 5, { stride: 1, padding: 2 });
  const heat = smooth
    .div(smooth.max())
    .mul(3)
    .sub(perChannel([0, 1, 2]));
  const both = gl.cat([picture, heat], 2).mul(255).permute([1, 2, 0]);
  const raw = { width: 2 * SIDE, height: SIDE, channels: 3 };
  await sharp(Uint8ClampedArray.from(both.toTypedArray()), { raw }).png().toFile(file);
}
