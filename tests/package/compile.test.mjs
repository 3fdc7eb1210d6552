// Compiled means the same as eager.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as gl from "gradlens";
import { assertClose } from "../support/compare.mjs";

await gl.init();

const leaf = (...shape) => gl.randn(shape, { requiresGrad: true });
const snapshot = (tensors) => tensors.map((tensor) => tensor?.detach().clone() ?? null);

/**
 * Runs `scenario` from one seed, once eagerly and once compiled, and compares all that it passes to `see`.
 * Returns how many times the compiled run entered the function.
 */
function sameAsEager(scenario) {
  let entered = 0;
  const counted = (fn) =>
    gl.compile((...args) => {
      entered++;
      return fn(...args);
    });
  const [eager, compiled] = [(fn) => fn, counted].map((wrap) => {
    const seen = [];
    gl.manualSeed(1);
    scenario(wrap, (...tensors) => seen.push(snapshot(tensors)));
    return seen;
  });
  assert.ok(eager.length > 0);
  assertClose(compiled, eager);
  return entered;
}

function classifier() {
  const { Sequential, Linear, BatchNorm1d, ReLU, Dropout } = gl.nn;
  const model = new Sequential(
    new Linear(3, 8, { bias: false }),
    new BatchNorm1d(8),
    new ReLU(),
    new Dropout(0.25),
    new Linear(8, 2),
  );
  const lossOf = (x, labels) => gl.crossEntropy(model.forward(x), labels);
  const batch = (size = 6) => [gl.randn([size, 3]), gl.tensor(Int32Array.from({ length: size }, (_, i) => i % 2))];
  const state = () => [...Object.values(model.stateDict()), ...[...model.parameters()].map((p) => p.grad)];
  return { model, lossOf, batch, state };
}

const trainingStep = (optimizer, lossOf) => (x, labels) => {
  optimizer.zeroGrad();
  const loss = lossOf(x, labels);
  loss.backward();
  optimizer.step();
  return loss;
};

for (const [name, options] of [
  ["SGD", { momentum: 0.9 }],
  ["Adam", {}],
  ["AdamW", {}],
  ["RMSprop", {}],
]) {
  test(`a training step with ${name}: parameters, gradients, dropout masks and running statistics`, () => {
    const traces = sameAsEager((wrap, see) => {
      const { model, lossOf, batch, state } = classifier();
      const step = wrap(trainingStep(new gl.optim[name](model.parameters(), { lr: 0.01, ...options }), lossOf));
      for (let i = 0; i < 5; i++) see(step(...batch()), ...state());
      see(gl.rand([3]));
    });
    assert.equal(traces, 1);
  });
}

test("a changed learning rate causes no new trace", () => {
  const traces = sameAsEager((wrap, see) => {
    const { model, lossOf, batch, state } = classifier();
    const optimizer = new gl.optim.Adam(model.parameters());
    const step = wrap(trainingStep(optimizer, lossOf));
    for (const lr of [0.1, 0.001, 0.05]) {
      optimizer.lr = lr;
      see(step(...batch()), ...state());
    }
  });
  assert.equal(traces, 1);
});

test("a schedule that steps inside the function advances on every call", () => {
  const traces = sameAsEager((wrap, see) => {
    const { model, lossOf, batch, state } = classifier();
    const optimizer = new gl.optim.SGD(model.parameters(), { lr: 0.5 });
    const schedule = new gl.optim.StepLR(optimizer, 1, { gamma: 0.5 });
    const step = wrap((...args) => [trainingStep(optimizer, lossOf)(...args), schedule.step()][0]);
    for (let i = 0; i < 4; i++) see(step(...batch()), ...state(), gl.tensor(optimizer.lr));
  });
  assert.equal(traces, 1);
});

test("train() and eval() each get a trace, and weights loaded later are used", () => {
  const traces = sameAsEager((wrap, see) => {
    const { model, batch, state } = classifier();
    const predict = wrap((x) => gl.noGrad(() => model.forward(x)));
    for (let round = 0; round < 2; round++) {
      see(predict(batch()[0]), ...state());
      model.eval();
      see(predict(batch()[0]));
      model.loadStateDict(classifier().model.stateDict());
      see(predict(batch()[0]));
      model.train();
    }
  });
  assert.equal(traces, 2);
});

test("eval() inside the function takes effect on every call", () => {
  sameAsEager((wrap, see) => {
    const { model, batch } = classifier();
    const predict = wrap((x) => model.eval().forward(x));
    for (let i = 0; i < 3; i++) {
      model.train();
      see(predict(batch()[0]), gl.tensor(model.training));
    }
  });
});

test("gradients accumulate over calls, whatever happens to them in between", () => {
  sameAsEager((wrap, see) => {
    const w = leaf(3);
    const accumulate = wrap((x) => x.mul(w).square().sum().backward());
    const between = [() => {}, () => {}, () => w.grad.zero_(), () => (w.grad = null), () => (w.grad = gl.ones([3]))];
    for (const action of between) {
      const [x, held] = [leaf(3), w.grad];
      accumulate(x);
      accumulate(x);
      see(w.grad, x.grad, held);
      action();
    }
  });
});

test("freezing a parameter stops its gradient", () => {
  sameAsEager((wrap, see) => {
    const [a, b] = [leaf(2), leaf(2)];
    const step = wrap(() => {
      [a.grad, b.grad] = [null, null];
      a.mul(b).sum().backward();
    });
    for (const wanted of [true, false, true]) {
      a.requiresGrad = wanted;
      step();
      see(a.grad, b.grad);
    }
  });
});

test("other arguments count by value, and each shape, dtype and grad mode has its own trace", () => {
  const traces = sameAsEager((wrap, see) => {
    const fn = wrap(({ x }, scale, [dim]) => ({ y: x.mul(scale).sum(dim), same: [x] }));
    const calls = [
      [[2, 3], 2, 0],
      [[2, 3], 2, 0],
      [[2, 3], 3, 0],
      [[2, 3], 3, 1],
      [[4, 3], 3, 1],
    ];
    for (const [shape, scale, dim] of calls) {
      const { y, same } = fn({ x: gl.randn(shape) }, scale, [dim]);
      see(y, ...same);
    }
    see(fn({ x: gl.randn([4, 3], { dtype: "float64" }) }, 3, [1]).y);
    see(gl.tensor(gl.noGrad(() => fn({ x: leaf(4, 3) }, 3, [1])).y.requiresGrad));
  });
  assert.equal(traces, 6);
});

test("slices and transposes of one shape share a trace", () => {
  const traces = sameAsEager((wrap, see) => {
    const data = gl.randn([9, 3]);
    const fn = wrap((x) => x.matmul(x).tanh());
    for (const x of [data.slice([0, 3]), data.slice([3, 6]), data.slice([0, 9, 3]).t()]) see(fn(x));
  });
  assert.equal(traces, 1);
});

test("backward goes through a result, to second order, and after the parameters have moved on", () => {
  sameAsEager((wrap, see) => {
    const w = leaf(3, 3);
    const fn = wrap((x) => x.matmul(w).tanh().mul(x).softmax());
    for (let i = 0; i < 3; i++) {
      const x = leaf(2, 3);
      const y = fn(fn(x.exp()));
      gl.noGrad(() => w.mul_(0.5));
      const [slope] = gl.grad([y.square().sum()], [x], { createGraph: true });
      slope.square().sum().backward();
      see(y, slope, x.grad, w.grad);
    }
  });
});

test("a loss whose graph the function freed cannot be differentiated again", () => {
  const w = leaf(2);
  const step = gl.compile(() => {
    const loss = w.square().sum();
    loss.backward();
    return loss;
  });
  assert.throws(() => step().backward(), /retainGraph/);
});

test("writes reach arguments, captured tensors and their views, and earlier reads keep the old values", () => {
  sameAsEager((wrap, see) => {
    const [total, data] = [gl.zeros([2, 3]), gl.randn([4, 3])];
    const row = total.slice(1);
    const fn = wrap((x) => {
      const before = x.exp();
      const local = gl.tensor([1, 2, 3]);
      x.mul_(2);
      row.add_(local.add_(x.slice(0)));
      total.t().slice(0).add_(total.slice([], 1));
      return [before.add(x), x.slice(1), total];
    });
    for (const x of [gl.randn([2, 3]), gl.randn([2, 3]), data.slice([1, 3]), data.slice([2, 4]), total]) {
      const [sum, view, same] = fn(x);
      view.add_(1);
      see(sum, view, same, x, total, row, data);
    }
  });
});

test("a result is not overwritten by the next call, nor does writing to it change the next", () => {
  const w = gl.tensor([1, 2]);
  const fn = gl.compile((x) => [x.add(1), w.mul(2), gl.zeros([2])]);
  const first = fn(gl.tensor([0, 0]));
  for (const result of fn(gl.tensor([5, 5]))) result.fill_(9);
  const expected = [
    [1, 1],
    [2, 4],
    [0, 0],
  ];
  assert.deepEqual(
    first.map((result) => result.toArray()),
    expected,
  );
  assert.deepEqual(
    fn(gl.tensor([0, 0])).map((result) => result.toArray()),
    expected,
  );
});

test("a tensor may be both an argument and captured, or passed twice", () => {
  sameAsEager((wrap, see) => {
    const w = leaf(3);
    const optimizer = new gl.optim.SGD([w], { lr: 0.1 });
    const step = wrap((p, q) => trainingStep(optimizer, () => p.mul(q).mul(w).sum())());
    const other = leaf(3);
    for (const args of [
      [w, w],
      [w, w],
      [other, w],
      [other, other],
      [leaf(3), leaf(3)],
    ]) {
      see(step(...args), w, w.grad, other.grad);
    }
  });
});

test("a backward pass that leaves the function reaches outer ops and hooks", () => {
  sameAsEager((wrap, see) => {
    const [w, hooked] = [leaf(3), leaf(3)];
    const fn = wrap((x) => x.mul(hooked).sum().backward());
    fn(w);
    hooked.registerHook((grad) => grad.mul(10));
    for (const x of [w, w.exp(), w.exp()]) {
      fn(x);
      see(w.grad, hooked.grad);
    }
  });
});

test("a gradient counts the paths by which one argument was made from another", () => {
  sameAsEager((wrap, see) => {
    const x = leaf(2);
    const y = x.exp();
    const slope = (y, x) => gl.grad([y.mul(x).sum()], [x], { retainGraph: true })[0];
    see(wrap(slope)(y, x), wrap((x) => slope(y, x))(x));
  });
});

test("an argument stays what it was: a buffer is no parameter, and a change to its holder is refused", () => {
  const norm = new gl.nn.BatchNorm1d(2);
  gl.compile((x) => x.sum())(norm.running_mean);
  assert.equal([...norm.parameters()].length, 2);
  assert.throws(() => gl.compile((state) => (state.h = state.h.add(1)))({ h: gl.ones([1]) }), /copy_/);
});

test("a returned view whose base was overwritten cannot be differentiated", () => {
  const view = gl.compile((w) => {
    const base = w.mul(1);
    return [base.slice(0), base.mul_(3)][0];
  })(leaf(2));
  assert.throws(() => view.backward(), /overwritten/);
});

test("compiled functions nest, and take custom ops and manualSeed", () => {
  sameAsEager((wrap, see) => {
    const double = gl.defineOp({ name: "double", forward: (x) => x.mul(2), backward: (grad) => grad.mul(3) });
    const inner = wrap((x) => double(x).sin());
    const outer = wrap((x) => {
      gl.manualSeed(7);
      return inner(x).add(gl.rand([2]));
    });
    for (let i = 0; i < 3; i++) {
      const x = gl.tensor([i, 1], { requiresGrad: true });
      const y = outer(x);
      y.sum().backward();
      see(y, x.grad, inner(x));
    }
  });
});

test("reading a value, registering a hook or using an escaped tensor throws, and leaves no state behind", () => {
  const w = gl.tensor([1, 2], { requiresGrad: true });
  const optimizer = new gl.optim.SGD([w], { lr: 1 });
  const failures = [
    [(x) => x.sum().item(), /no values while/],
    [() => w.toArray(), /no values while/],
    [(x) => x.cpu(), /no values while/],
    [(x) => x.mul(w).registerHook(() => {}), /hook/],
    [() => optimizer.lr, /learning rate/],
    [async (x) => x, /async/],
  ];
  for (const [fail, message] of failures) {
    const fn = gl.compile((x) => {
      trainingStep(optimizer, () => x.mul(w).sum())();
      return fail(x);
    });
    assert.throws(() => fn(gl.ones([2])), { name: "TensorError", message });
    assert.deepEqual([w.toArray(), w.grad], [[1, 2], null]);
  }
  const mine = new RangeError("mine");
  assert.throws(
    gl.compile(() => assert.fail(mine)),
    (error) => error === mine,
  );

  let escaped;
  gl.compile((x) => (escaped = x.mul(w).sum()))(gl.ones([2]));
  const uses = [
    (t) => t.add(1),
    (t) => t.item(),
    (t) => t.backward(),
    (t) => gl.zeros([]).copy_(t),
    gl.compile((t) => t),
  ];
  for (const use of uses) assert.throws(() => use(escaped), /being compiled/);
});

test("a bad index fails the call that has it, and no other", () => {
  const pick = gl.compile((x, index) => x.gather(0, index));
  const run = (i) => pick(gl.tensor([5, 6]), gl.tensor(Int32Array.of(i))).toArray();
  assert.deepEqual(run(1), [6]);
  assert.throws(() => run(2), /gather.*out of range/);
  assert.deepEqual(run(0), [5]);
});

test("the plan cache is bounded", () => {
  let traces = 0;
  const fn = gl.compile((x, n) => x.add(n + 0 * traces++));
  const x = gl.zeros([1]);
  for (let n = 0; n < 100; n++) fn(x, n);
  fn(x, 99);
  assert.equal(traces, 100);
  fn(x, 0);
  assert.equal(traces, 101);
});

test("a very long chain compiles", () => {
  const chain = (x) => {
    let y = x;
    for (let i = 0; i < 5000; i++) y = y.add(y.mul(1e-4));
    return gl.grad([y.sum()], [x])[0];
  };
  const x = leaf(2);
  assertClose(gl.compile(chain)(x), chain(x));
});
