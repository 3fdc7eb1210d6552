// What `compile` fuses: kernel counts, and that the fused kernels give the eager answers.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as gl from "gradlens";
import { assertClose } from "../support/compare.mjs";
import { randomProgram } from "../support/programs.mjs";

await gl.init();
gl.manualSeed(0);

/** Checks `fn` against its compiled self, and returns the kinds of kernel that a call runs. */
function kernels(fn, ...args) {
  const compiled = gl.compile(fn);
  assertClose(compiled(...args), fn(...args));
  return compiled.plan(...args).map(({ kernel }) => kernel);
}

function block({ groups = 1, ...options } = {}) {
  const [weight, bias] = [gl.randn([4, 4 / groups, 3, 3]), gl.randn([4])];
  const [mean, variance, scale, shift] = [gl.randn([4]), gl.rand([4]).add(0.5), gl.randn([4]), gl.randn([4])];
  return {
    conv: (x) => gl.conv2d(x, weight, { bias, groups, padding: 1, ...options }),
    norm: (x) => gl.batchNorm(x, mean, variance, { weight: scale, bias: shift }),
    variance,
  };
}

const image = () => gl.randn([2, 4, 9, 11]);

test("conv + bias + batch norm + relu is one kernel, for any geometry", () => {
  for (const options of [
    {},
    { stride: 2 },
    { padding: [0, 2] },
    { dilation: 2 },
    { groups: 2 },
    { groups: 4, stride: 2 },
  ]) {
    const { conv, norm } = block(options);
    assert.deepEqual(
      kernels((x) => norm(conv(x)).relu(), image()),
      ["conv"],
    );
  }
});

test("so are its sub-chains, and a residual add", () => {
  const { conv, norm } = block();
  const bias = gl.randn([4, 1, 1]);
  const chains = [
    (x) => conv(x).relu(),
    (x) => norm(conv(x)),
    (x) => conv(x).add(bias),
    (x) => norm(conv(x)).add(x).relu(),
  ];
  for (const chain of chains) assert.deepEqual(kernels(chain, image()), ["conv"]);
  assert.deepEqual(
    kernels((x) => norm(x).relu(), image()),
    ["elementwise"],
  );
  assert.deepEqual(
    kernels((x) => norm(conv(x)).add(conv(x.neg())).relu(), image()),
    ["elementwise", "conv", "conv"],
  );
});

test("the plan says what each kernel fused", () => {
  const { conv, norm } = block();
  const plan = gl.compile((x) => norm(conv(x)).relu()).plan(image());
  assert.deepEqual(plan, [{ kernel: "conv", ops: ["conv2d", "batchNorm", "relu"], shape: [2, 4, 9, 11] }]);
});

test("a folded scale follows the tensors that it came from", () => {
  const { conv, norm, variance } = block();
  const fn = (x) => norm(conv(x));
  const [compiled, x] = [gl.compile(fn), image()];
  for (const change of [() => {}, () => variance.mul_(3), () => variance.slice(1).fill_(9)]) {
    change();
    assertClose(compiled(x), fn(x));
  }
});

test("matmul + bias + activation is one kernel", () => {
  const [weight, bias] = [gl.randn([5, 7]), gl.randn([7])];
  for (const activation of [gl.relu, gl.tanh, gl.gelu, gl.silu]) {
    for (const x of [gl.randn([3, 5]), gl.randn([2, 3, 5])]) {
      assert.deepEqual(
        kernels((x) => activation(x.matmul(weight).add(bias)), x),
        ["matmul"],
      );
    }
  }
});

test("a pattern stays right when an intermediate is used elsewhere", () => {
  const { conv, norm } = block();
  const forks = [
    (y) => [norm(y).relu(), y],
    (y) => [norm(y).relu(), y.sum()],
    (y) => [y.add(y.flip([3])).relu()],
    (y) => [
      norm(y)
        .relu()
        .add(y.mean([2, 3], { keepdim: true })),
    ],
  ];
  for (const fork of forks) assert.equal(kernels((x) => fork(conv(x)), image())[0], "conv");
});

test("elementwise chains fuse with each other, through views, and into reductions", () => {
  const [x, y] = [gl.randn([6, 8]), gl.randn([8])];
  assert.deepEqual(
    kernels((x, y) => x.mul(y).tanh().t().add(1).slice([1, 7, 2]).exp(), x, y),
    ["elementwise"],
  );
  assert.deepEqual(
    kernels((x, y) => x.add(y).reshape([48]).sin(), x, y),
    ["elementwise"],
  );
  assert.deepEqual(
    kernels((x, y) => x.sub(y).square().sum(0), x, y),
    ["reduce"],
  );
  assert.deepEqual(
    kernels((x) => [x.exp(), x.exp().add(1)], x),
    ["elementwise"],
  );
});

test("a backward pass fuses too, and what no result needs is dropped", () => {
  const [x, y] = [gl.randn([50], { requiresGrad: true }), gl.randn([50])];
  const gradient = (x, y) => gl.grad([x.mul(x.sigmoid()).mul(y.tanh()).add(x.square().neg().exp()).sum()], [x])[0];
  assert.deepEqual(kernels(gradient, x, y), ["elementwise"]);
});

test("random programs give the same results and gradients compiled", () => {
  for (let seed = 0; seed < 300; seed++) {
    const { fn, draw } = randomProgram(gl, seed);
    const compiled = gl.compile(fn);
    compiled(...draw(1));
    assertClose(compiled(...draw(2)), fn(...draw(2)), `seed ${seed}`, 1e-4);
  }
});
