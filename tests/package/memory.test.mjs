// Memory without `dispose`: tensors and graphs survive being frozen, and loops that free nothing stay flat.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import * as gl from "gradlens";
import { firstDifference } from "../support/churn.mjs";
import { LOOPS } from "../support/loops.mjs";

await gl.init();

/** Makes enough garbage for everything that lies unused to leave the engine. */
function age() {
  for (let i = 0; i < 80; i++) gl.zeros([1 << 19]);
  for (let i = 0; i < 200_000; i++) gl.zeros([]);
}

const big = (value, options) => gl.full([1000], value, options);
const first = (tensor) => tensor.toTypedArray()[0];

test("unused tensors leave the engine, and come back with their values", () => {
  const before = gl.memory().cpuBytes;
  const kept = [gl.full([1 << 20], 3), gl.tensor([true, false]), gl.tensor(Float64Array.of(0.1)), gl.zeros([0, 2])];
  assert.ok(gl.memory().cpuBytes >= before + (4 << 20));
  age();
  assert.ok(gl.memory().cpuBytes < 1 << 20);
  assert.equal(kept[0].sum().item(), 3 << 20);
  assert.deepEqual([kept[1].toArray(), kept[2].item(), kept[3].shape], [[true, false], 0.1, [0, 2]]);
});

test("views still share their data, and clones still do not", () => {
  const base = big(1);
  const [view, alias, copy] = [base.slice([0, 10]), base.detach(), base.clone()];
  age();
  view.add_(1);
  age();
  alias.mul_(3);
  assert.deepEqual([base, view, alias, copy].map(first), [6, 6, 6, 1]);
});

test("large results come back right, whatever has happened to their inputs since", () => {
  const [x, w] = [gl.full([64, 64], 2), gl.eye(64)];
  const chain = [x.matmul(w)];
  for (let i = 0; i < 100; i++) chain.push(chain[i].add(1));
  const [early, overwritten, late] = [x.mul(3), x.mul(4).setSlice_(7, 0), x.softmax()];
  x.slice(0).fill_(5);
  const after = x.mul(3);
  // Using the inputs keeps them in the engine while their results leave it.
  for (let i = 0; i < 100; i++) gl.zeros([1 << 18]).add(x.sum().add(w.sum()));
  x.slice(0).fill_(9);
  w.dispose();
  age();
  assert.deepEqual([early, overwritten, late, after].map(first), [6, 7, 1 / 64, 15]);
  assert.deepEqual(
    chain.toReversed().map(first),
    chain.map((_, i) => 102 - i),
  );
});

test("results come back right when the temporaries that they were made from are long gone", () => {
  gl.manualSeed(1);
  const [x, scale, rows] = [gl.randn([96, 64]), gl.randn([64]), gl.randint(0, 96, [80])];
  const formulas = [
    () => gl.layerNorm(x, [64], { weight: scale }),
    () => gl.scope(() => x.mul(scale).tanh().add(x.cos()).cumsum(0)),
    () => gl.scope(() => gl.cat([x.sin(), x.slice([0, 0]), x.t().t()]).indexSelect(0, rows)),
    () => gl.cat([x, x.neg(), gl.ones([96, 3])], { dim: 1 }),
    () => gl.maxPool2d(x.reshape([1, 96, 64]), 2),
    () => x.exp().mul_(2).sqrt(),
  ];
  const results = formulas.map((formula) => formula());
  const expected = results.map((result) => result.toTypedArray());
  scale.zero_();
  for (let i = 0; i < 100; i++) gl.zeros([1 << 16]).add(x.sum());
  x.fill_(3);
  age();
  assert.deepEqual(
    results.map((result) => result.toTypedArray()),
    expected,
  );
});

test("tensors that are kept, dropped and overwritten at random hold their values", async () => {
  for (const [seed, length] of [9, 300, 1500, 6000].entries()) {
    assert.equal(await firstDifference(gl, { seed, length, steps: 3000 }), null, `length ${length}`);
  }
});

test("a compiled step that overwrites an input from its own result leaks nothing", () => {
  const state = gl.ones([2048]);
  const step = gl.compile(() => {
    const wide = state.expand([4, -1]).sin();
    state.copy_(wide.slice(1).cos());
    return wide;
  });
  for (let i = 0; i < 1000; i++) step();
  age();
  assert.ok(gl.memory().cpuBytes < 1 << 20);
});

test("small elementwise results equal those that take the long way, however old their operands are", () => {
  const unary = "neg abs sign relu floor ceil round sqrt rsqrt exp expm1 log log1p sigmoid erf sin cos tanh".split(" ");
  const binary = "add sub mul div maximum minimum".split(" ");
  gl.manualSeed(0);
  for (const shape of [[], [7], [3, 5, 2], [1024]]) {
    const [x, y] = [gl.randn(shape).neg(), gl.randn(shape)];
    const calls = [
      ...unary.map((op) => [op]),
      ...binary.flatMap((op) => [
        [op, y],
        [op, y.abs()],
        [op, 0.3],
        [op, NaN],
      ]),
    ];
    const results = Array.from({ length: 30 }, () => calls.map(([op, ...other]) => x[op](...other)));
    // A tensor that requires a gradient never takes the shortcut.
    const tracked = gl.tensor(x, { requiresGrad: true });
    for (const [i, [op, ...other]] of calls.entries()) {
      const expected = tracked[op](...other).toArray();
      for (const round of [0, 29]) assert.deepEqual(results[round][i].toArray(), expected, op);
    }
  }
  const result = gl.ones([2]).add(1);
  const [view, double] = [result.slice(0), gl.compile(() => result.mul(2))];
  double();
  result.add_(1);
  assert.deepEqual([view.item(), result.add(1).toArray(), double().toArray()], [3, [4, 4], [6, 6]]);
});

test("a frozen graph keeps its saved values, hooks and custom rules, and reaches live leaves", () => {
  const w = big(2, { requiresGrad: true });
  const triple = gl.defineOp({ name: "triple", forward: (x) => x.mul(3), backward: (grad) => grad.mul(3) });
  const inner = w.square();
  inner.retainGrad();
  inner.registerHook((grad) => grad.mul(10));
  const loss = triple(inner).sum();
  for (let i = 0; i < 3; i++) {
    gl.noGrad(() => w.add_(1));
    age();
  }
  loss.backward();
  age();
  assert.deepEqual([first(w), first(inner.grad), first(w.grad)], [5, 30, 120]);
  assert.throws(() => loss.backward(), /retainGraph/);
});

test("a gradient outlives its own handle", () => {
  const w = big(2, { requiresGrad: true });
  w.square().sum().backward();
  const [held, dropped] = [w.grad.detach(), w.grad];
  age();
  dropped.dispose();
  held.add_(1);
  assert.equal(first(w.grad), 5);
});

test("a compiled function and its optimizer carry on after a long rest", () => {
  const w = big(1, { requiresGrad: true });
  const optimizer = new gl.optim.SGD([w], { lr: 1, momentum: 0.5 });
  const step = gl.compile(() => {
    optimizer.zeroGrad();
    w.sum().backward();
    optimizer.step();
  });
  step();
  age();
  step();
  age();
  assert.equal(first(w), -1.5);
});

test("a chain of a million ops runs backward, and one that never does is freed", () => {
  const chain = (x) => {
    let y = x;
    for (let i = 0; i < 500_000; i++) y = y.add(y.mul(1e-6));
    return y;
  };
  const x = gl.tensor(1, { dtype: "float64", requiresGrad: true });
  chain(x).backward();
  assert.ok(Math.abs(x.grad.item() - (1 + 1e-6) ** 500_000) < 1e-9);
  chain(x);
  age();
  assert.ok(gl.memory().cpuBytes < 1 << 20);
});

test("the gradient of a product builds nothing as large as all its terms", () => {
  const program = `
    import * as gl from "gradlens";
    await gl.init();
    const before = process.resourceUsage().maxRSS;
    const factors = [[2048, 256], [256, 4096]].map((shape) => gl.ones(shape, { requiresGrad: true }));
    factors[0].matmul(factors[1]).sum().backward();
    const gradients = factors.map((factor) => factor.grad.max().item());
    console.log(JSON.stringify({ gradients, grown: (process.resourceUsage().maxRSS - before) / 1024 }));`;
  const output = execFileSync(process.execPath, [...process.execArgv, "--input-type=module", "--eval", program]);
  const { gradients, grown } = JSON.parse(output);
  assert.deepEqual(gradients, [4096, 2048]);
  assert.ok(grown < 150, `the process grew by ${grown} MB`);
});

test("scope, dispose and the dispose symbol free early", () => {
  age();
  const before = gl.memory().cpuBytes;
  let inner;
  const { kept } = gl.scope(() => {
    inner = gl.scope(() => gl.ones([1 << 18]).add(1));
    return { kept: [inner.sum()] };
  });
  assert.ok(gl.memory().cpuBytes < before + 1000);
  assert.equal(kept[0].item(), 1 << 19);
  assert.throws(() => inner.add(1), { name: "TensorError", message: /add: .*disposed/ });
  {
    using _freed = kept[0];
  }
  assert.throws(() => kept[0].item(), /disposed/);
  kept[0].dispose();
  assert.throws(() => kept[0].shape, /disposed/);
});

test("the results of scopes do not pile up, and a module outlives the scopes that it runs in", () => {
  let x = gl.zeros([250_000]);
  for (let i = 0; i < 400; i++) x = gl.scope(() => x.add(1));
  assert.ok(gl.memory().cpuBytes < 50e6);
  assert.equal(first(x), 400);
  const layer = new gl.nn.Linear(2, 2);
  gl.scope(() => {
    layer.last = layer.forward(gl.ones([1, 2]));
  });
  assert.equal([...layer.eval().parameters()].length, 2);
});

test("an exception in a hook, a custom op, noGrad or scope leaves no state behind", () => {
  const mine = new Error("mine");
  const fail = () => assert.fail(mine);
  const x = gl.tensor(3, { requiresGrad: true });
  const hooked = x.mul(2);
  hooked.registerHook(fail);
  const attempts = [
    () => hooked.backward(),
    () => gl.defineOp({ name: "f", forward: fail, backward: fail })(x),
    () =>
      gl
        .defineOp({ name: "f", forward: (x) => x, backward: fail })(x)
        .backward(),
    () => gl.noGrad(fail),
    () => gl.scope(() => gl.noGrad(() => fail(x.exp()))),
  ];
  for (const attempt of attempts) {
    assert.throws(attempt, (error) => error === mine);
    assert.equal(x.grad, null);
    assert.equal(gl.grad([x.square()], [x])[0].item(), 6);
  }
});

test("running out of memory is an error, and the library works afterwards", () => {
  assert.throws(() => gl.zeros([1e5, 1e5]), { name: "TensorError", message: /at most/ });
  assert.throws(() => gl.zeros([2e9]), { kind: "memory", message: /out of memory.*noGrad/ });
  assert.equal(gl.ones([3]).sum().item(), 3);
});

test("tensors past the 2 GiB address hold their values", () => {
  gl.scope(() => {
    const parts = [1, 2, 3].map((value) => gl.full([2 ** 28 - 1024], value));
    const small = gl.tensor(new Float32Array(1 << 24).fill(4));
    // Holding them all as one op's operands keeps them in the engine together.
    const ends = gl.cat([...parts, small].map((part) => part.slice([-1])));
    assert.deepEqual(ends.toArray(), [1, 2, 3, 4]);
    assert.equal(small.toTypedArray().at(-1), 4);
  });
});

for (const name of Object.keys(LOOPS)) {
  test(`20,000 synchronous steps stay flat: ${name}`, () => {
    const script = new URL("../support/loops.mjs", import.meta.url).pathname;
    const { early, peak } = JSON.parse(execFileSync(process.execPath, [...process.execArgv, script, name]));
    assert.ok(peak < 600, `the process reached ${peak} MB`);
    assert.ok(peak < early + 100, `the process grew from ${early} MB to ${peak} MB`);
  });
}
