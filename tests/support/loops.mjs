// Loops that free nothing. `node loops.mjs NAME` runs one, and prints the process's peak size early on and at the end.

import assert from "node:assert/strict";
import * as gl from "gradlens";

const STEPS = 20_000;

function network(...sizes) {
  const layers = sizes.slice(1).flatMap((size, i) => [new gl.nn.ReLU(), new gl.nn.Linear(sizes[i], size)]);
  return new gl.nn.Sequential(...layers.slice(1));
}

/** Each sets up, and returns a step that gives a scalar. */
export const LOOPS = {
  "training the 784-256-10 MLP on slices of a data set"() {
    const [images, labels] = [gl.randn([4096, 784]), gl.randint(0, 10, [4096])];
    const model = network(784, 256, 10);
    const optimizer = new gl.optim.SGD(model.parameters(), { lr: 0.01 });
    return (step) => {
      const rows = [(step % 32) * 128, ((step % 32) + 1) * 128];
      optimizer.zeroGrad();
      const loss = gl.crossEntropy(model.forward(images.slice(rows)), labels.slice(rows));
      loss.backward();
      optimizer.step();
      return loss;
    };
  },
  "a fresh tensor that requires a gradient"() {
    return (step) => {
      const x = gl.full([128, 128], step / STEPS, { requiresGrad: true });
      x.tanh().square().sum().backward();
      return x.grad.sum();
    };
  },
  "shapes that vary at random"() {
    const w = gl.randn([64, 64], { requiresGrad: true });
    return () => {
      const loss = gl
        .ones([gl.randint(1, 1000, [1]).item(), 64])
        .matmul(w)
        .relu()
        .mean();
      loss.backward();
      return loss;
    };
  },
  "evaluating without noGrad"() {
    const [model, x] = [network(64, 256, 64, 10), gl.randn([64, 64])];
    return () => model.forward(x).softmax().max().detach();
  },
  "a new model and optimizer each time"() {
    const x = gl.randn([8, 64]);
    return () => {
      const model = network(64, 48);
      const optimizer = new gl.optim.Adam(model.parameters());
      const loss = model.forward(x).square().mean();
      loss.backward();
      optimizer.step();
      // As in PyTorch, a loss with its history would keep the model's gradients.
      return loss.detach();
    };
  },
};

if (process.argv[1] === new URL(import.meta.url).pathname) {
  await gl.init();
  gl.manualSeed(0);
  const run = LOOPS[process.argv[2]]();
  const [kept, values] = [[], []];
  let [early, peak] = [0, 0];
  for (let step = 0; step < STEPS; step++) {
    kept.push(run(step));
    values.push(kept[step].item());
    if (step % 16 === 0) peak = Math.max(peak, Math.round(process.memoryUsage.rss() / 1e6));
    if (step === STEPS / 4) early = peak;
  }
  assert.deepEqual(
    kept.map((tensor) => tensor.item()),
    values,
  );
  console.log(JSON.stringify({ early, peak }));
}
