// The WebGPU device through the package: its limits, its failures, and what a training step costs.

import assert from "node:assert/strict";
import { test } from "node:test";
import { useBrowser } from "../support/browser.mjs";

const { open } = await useBrowser();

/** A page on WebGPU, where `gpu` has the device and counts of its calls, and `failure(f)` is what `f` throws. */
async function openGpu() {
  const { run } = await open({ init: null });
  await run(async (gl) => {
    globalThis.gpu = { dispatchWorkgroups: 0, submit: 0, createShaderModule: 0, createBuffer: 0 };
    const watch = ({ prototype }, method) => {
      const original = prototype[method];
      prototype[method] = function (...args) {
        gpu[method]++;
        if (this instanceof GPUDevice) gpu.device = this;
        return original.apply(this, args);
      };
    };
    watch(GPUComputePassEncoder, "dispatchWorkgroups");
    watch(GPUQueue, "submit");
    watch(GPUDevice, "createShaderModule");
    watch(GPUDevice, "createBuffer");
    Object.assign(globalThis, { eager: (f) => f, compiled: gl.compile });
    globalThis.read = async (tensor) => (await tensor.cpu()).toArray();
    globalThis.failure = async (f) => {
      try {
        return `no error, but ${await f()}`;
      } catch (error) {
        return error instanceof gl.TensorError ? error.message : `not a TensorError, but ${error}`;
      }
    };
    await gl.init({ device: "webgpu" });
  });
  return run;
}

const run = await openGpu();

for (const mode of ["eager", "compiled"]) {
  test(`${mode}: functions at their edges give what the CPU gives`, async () => {
    const [actual, expected] = await run(async (gl, mode) => {
      const cases = [
        [[44, 45, 1000], (x) => x.tanh()],
        [[12], (x) => x.gelu({ approximate: "tanh" })],
        [[-1, 2, -3], (x) => x.pow(2)],
        [[0.5, 1.5, 2.5], (x) => x.round()],
        [[1, 2], (x) => x.add(1e-38)],
        [[0.5, -1], (x) => x.mul(3.4e38)],
        [[1, -1], (x) => x.add(-Infinity)],
        [[1, -1, 1], (x) => x.maskedFill(x.lt(0), -Infinity).softmax()],
      ];
      const on = (device) => cases.map(([values, f]) => read(globalThis[mode](f)(gl.tensor(values, { device }))));
      return [await Promise.all(on("webgpu")), await Promise.all(on("cpu"))];
    }, mode);
    assert.deepEqual(actual, expected);
  });

  test(`${mode}: work past WebGPU's default limits gives right values`, async () => {
    const results = await run(async (gl, mode) => {
      const wrap = globalThis[mode];
      const large = wrap((one) => gl.arange(34_000_000).remainder(4).add(one))(gl.tensor(0.5));
      const stack = gl.arange(65_536).reshape([-1, 1, 1]).add(0.5).expand([-1, 3, 3]);
      const terms = Array.from({ length: 40 }, (_, i) => gl.tensor([i + 0.5, 1]));
      return [
        await read(large.slice([-2])),
        await read(wrap((x) => x.matmul(gl.onesLike(x)).slice(-1, 2))(stack)),
        await read(wrap((...terms) => terms.reduce((sum, term) => sum.add(term)))(...terms)),
        await read(wrap((x) => x.topk(2)[1])(gl.tensor([1, 7, 3]))),
      ];
    }, mode);
    assert.deepEqual(results, [[2.5, 3.5], Array(3).fill(196_606.5), [800, 40], [1, 2]]);
  });

  test(`${mode}: random programs give the CPU's results and gradients`, async () => {
    const differing = await run(async (gl, mode) => {
      const { randomProgram } = await import("/tests/support/programs.mjs");
      const differing = [];
      for (let seed = 0; seed < 20; seed++) {
        const { fn, draw } = randomProgram(gl, seed);
        const inputs = draw(1);
        const copies = await Promise.all(inputs.map((input) => input.cpu()));
        const expected = fn(...copies.map((copy) => gl.tensor(copy, { device: "cpu", requiresGrad: true })));
        for (const [i, result] of globalThis[mode](fn)(...inputs).entries()) {
          const [actual, wanted] = [await result?.cpu(), expected[i]];
          const error = actual && wanted && actual.sub(wanted).abs().div(wanted.abs().add(1)).max().item();
          if (actual ? !(error < 1e-3) : wanted) differing.push({ seed, result: i, error });
        }
      }
      return differing;
    }, mode);
    assert.deepEqual(differing, []);
  });
}

test("a bad index is reported at the next read, and only there", async () => {
  const [first, second] = await run(async (gl) => {
    const values = gl.tensor([1, 2]);
    const picked = values.indexSelect(0, gl.tensor([2], { dtype: "int32" }));
    const first = await failure(() => read(picked));
    for (let i = 0; i < 40; i++) gl.zeros([1 << 18], { device: "cpu" });
    picked.add(1);
    return [first, await read(values)];
  });
  assert.match(first, /index is out of range/);
  assert.deepEqual(second, [1, 2]);
});

test("a compiled training step is one submit, and 2,000 of them take no more memory or shaders", async () => {
  const run = await openGpu();
  const [early, late] = await run(async (gl) => {
    const weight = gl.zeros([2, 1], { requiresGrad: true });
    const optimizer = new gl.optim.Adam([weight], { lr: 0.01 });
    const step = gl.compile((x) => {
      optimizer.zeroGrad();
      const loss = gl.mseLoss(x.matmul(weight), x.slice([], [0, 1]).mul(3));
      loss.backward();
      optimizer.step();
      return loss.detach();
    });
    const batches = [13, 22, 31].map((size) => gl.randn([size, 2]));
    const train = async (steps) => {
      const before = { ...gpu };
      let value;
      for (let i = 0; i < steps; i++) {
        const loss = step(batches[i % 3]);
        value = await read(loss);
        loss.dispose();
      }
      const [submits, shaders, buffers] = ["submit", "createShaderModule", "createBuffer"].map(
        (k) => gpu[k] - before[k],
      );
      return { value, submits, shaders, buffers, bytes: gl.memory().gpuBytes };
    };
    await train(1);
    return [await train(9), await train(2000)];
  });
  assert.equal(early.shaders, 0, "a new batch size compiles nothing");
  assert.deepEqual([late.submits, late.shaders, late.buffers], [2000, 0, 0]);
  assert.ok(late.bytes <= early.bytes, `${early.bytes} bytes grew to ${late.bytes}`);
  assert.ok(late.value < 1e-3 * early.value);
});

test("an eager loop reuses the buffers of dead results, and results that were kept keep their values", async () => {
  const run = await openGpu();
  const { buffers, values } = await run(async (gl) => {
    const [step, kept] = [gl.ones([4]), []];
    let x = gl.zeros([4]);
    for (let i = 0; i < 6000; i++) {
      x = x.add(step);
      if (i % 499 === 0) kept.push([x, gl.cat([x, x]).cumsum(0)]);
      if (i === 2999) step.mul_(2);
    }
    const buffers = gpu.createBuffer;
    return { buffers, values: await Promise.all(kept.map(([x, sums]) => read(gl.stack([x.max(), sums.max()])))) };
  });
  assert.ok(buffers < 2000, `${buffers} buffers were made`);
  const totals = Array.from({ length: 13 }, (_, i) => 499 * i + 1 + Math.max(0, 499 * i - 2999));
  assert.deepEqual(
    values,
    totals.map((total) => [total, 8 * total]),
  );
});

test("tensors that are kept, dropped and overwritten at random hold their values", async () => {
  for (const [seed, length] of [9, 6000].entries()) {
    const options = { seed, length, steps: 3000 };
    const check = async (gl, options) => (await import("/tests/support/churn.mjs")).firstDifference(gl, options);
    assert.equal(await run(check, options), null, `length ${length}`);
  }
});

test("dispose frees tensors that have lain unused, and what their recipes held", async () => {
  const run = await openGpu();
  const held = await run((gl) => {
    for (let i = 0; i < 5; i++) {
      const source = gl.rand([1 << 18]);
      const result = source.add(1);
      for (let j = 0; j < 40; j++) gl.zeros([1 << 18], { device: "cpu" });
      for (const tensor of [source, result]) tensor.dispose();
    }
    return gl.memory().gpuBytes;
  });
  assert.equal(held, 0);
});

test("a tensor that is too large for the device is refused", async () => {
  assert.match(await run((gl) => failure(() => gl.rand([45_000, 45_000]))), /too large for this GPU/);
});

const SABOTAGE = {
  "a buffer that cannot be made": ["createBuffer", { usage: 0 }],
  "a shader that does not compile": ["createShaderModule", { code: "nonsense" }],
};

for (const [cause, [method, change]] of Object.entries(SABOTAGE)) {
  test(`${cause} fails what depends on it, and nothing else`, async () => {
    const run = await openGpu();
    const [errors, afterwards] = await run(
      async (gl, method, change) => {
        const old = gl.tensor([1, 2]);
        await read(old);
        gpu.device[method] = (descriptor) => {
          delete gpu.device[method];
          return gpu.device[method]({ ...descriptor, ...change });
        };
        const spoilt = old.expand([500, 2]).add(1);
        // This is built on the failed submit before the browser has reported it.
        const [first, derived] = [failure(() => read(spoilt)), spoilt.mul(2)];
        const errors = [await first, await failure(() => read(derived)), await failure(() => read(spoilt.neg()))];
        spoilt.dispose();
        return [errors, await read(old.expand([500, 2]).add(1).sum())];
      },
      method,
      change,
    );
    for (const error of errors) assert.match(error, /the GPU failed/);
    assert.equal(afterwards, 2500);
  });
}

test("a destroyed device fails its tensors, and init starts another", async () => {
  const run = await openGpu();
  const [errors, afterwards] = await run(async (gl) => {
    const old = gl.tensor([1, 2]).add(1);
    gpu.device.destroy();
    const errors = [await failure(() => read(old)), await failure(() => gl.tensor([1]))];
    await gl.init({ device: "webgpu" });
    errors.push(await failure(() => read(old.add(1))));
    return [errors, await read(gl.tensor([1, 2]).add(1))];
  });
  for (const error of errors) assert.match(error, /device was lost/);
  assert.deepEqual(afterwards, [2, 3]);
});

test("without an adapter, init says why and auto takes the CPU", async () => {
  const { run } = await open({ init: null });
  const [message, device] = await run(async (gl) => {
    navigator.gpu.requestAdapter = async () => null;
    const error = await gl.init({ device: "webgpu" }).catch((error) => error);
    return [error.message, (await gl.init({ device: "auto" })).device];
  });
  assert.match(message, /WebGPU is not available: no adapter/);
  assert.equal(device, "cpu");
});
