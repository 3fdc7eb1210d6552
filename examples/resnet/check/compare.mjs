// Does what reference.py does, on the default device, and measures the differences. It runs in Node and in a page.

import * as gl from "gradlens";
import { ResNet18 } from "../model.mjs";

/** The errors in each mode, as shares of each tensor's largest value. `url` serves the folder of reference.py. */
export async function compare(url) {
  const read = async (name) => (await fetch(url + name)).arrayBuffer();
  const weights = gl.loadSafetensors(await read("model.safetensors"));
  const expected = gl.loadSafetensors(await read("expected.safetensors"), { device: "cpu" });
  const x = gl.loadNpy(await read("input.npy"));
  x.requiresGrad = true;
  const model = new ResNet18(weights["fc.bias"].numel).eval();
  model.loadStateDict(weights);

  const names = ["logits", "input", ...model.namedParameters().map(([name]) => name)];
  const eager = () => {
    const logits = model.forward(x);
    return [logits, ...gl.grad(gl.crossEntropy(logits, [0]), [x, ...model.parameters()])];
  };
  const inference = () => [gl.noGrad(() => model.forward(x))];
  const modes = { eager, compiled: gl.compile(eager), "compiled inference": gl.compile(inference) };
  const error = async (actual, i) => {
    const wanted = expected[names[i]];
    return (await actual.cpu()).sub(wanted).abs().max().item() / wanted.abs().max().item();
  };
  const rows = [];
  for (const [mode, run] of Object.entries(modes)) {
    const [logits, input, ...parameters] = await Promise.all(run().map(error));
    const gradients = parameters.length
      ? { "input gradient": input, "worst parameter gradient": Math.max(...parameters) }
      : {};
    rows.push({ device: x.device, mode, errors: { logits, ...gradients } });
  }
  return rows;
}
