// Asking for derivatives: `grad`, `backward`, hooks, the functional forms, and ops that users define.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as gl from "gradlens";
import { assertClose } from "../support/compare.mjs";

await gl.init();
gl.manualSeed(0);

const leaf = (data) => gl.tensor(data, { requiresGrad: true });
const values = (result) => (Array.isArray(result) ? result.map(values) : (result?.toArray() ?? null));
const assertValues = (result, expected) => assert.deepEqual(values(result), expected);
const assertRefused = (fn, message) => assert.throws(fn, { name: "TensorError", message });
const cube = (x) => x.mul(x).mul(x);

test("grad sums over several outputs, weights them by their seeds, and leaves .grad alone", () => {
  const [x, y] = [leaf([1, 2]), leaf(3)];
  assertValues(gl.grad([x.mul(y).sum(), y.mul(y)], [x, y]), [[3, 3], 9]);
  assertValues(gl.grad([x.mul(y), y.mul(y)], [x, y], { gradOutputs: [gl.tensor([1, 10]), null] }), [[3, 30], 27]);
  assertValues([x.grad, y.grad], [null, null]);
  assertRefused(() => gl.grad(x.mul(y), x), /needs a seed/);
  assertRefused(() => gl.grad(x.mul(y), x, { gradOutputs: [gl.ones([3])] }), /\[2\].*\[3\]/);
  assertRefused(() => gl.grad([y, y], y, { gradOutputs: [null] }), /each of 2 outputs, got 1/);
});

test("grad takes intermediates, repeats, and outputs that feed each other", () => {
  const x = leaf(2);
  const square = x.mul(x);
  assertValues(gl.grad([square, square.mul(3), square], [square, x, x]), [5, 20, 20]);
  assertValues(gl.grad(x, x), [1]);
});

test("gradients share no data with each other or with the seed", () => {
  const [x, y, seed] = [leaf([1, 2]), leaf([3, 4]), gl.ones([2])];
  const [dx, dy] = gl.grad(x.add(y), [x, y], { gradOutputs: [seed] });
  x.add(y).backward({ gradient: seed });
  dx.mul_(2);
  x.grad.mul_(3);
  assertValues([dy, y.grad, seed], Array(3).fill([1, 1]));
});

test("createGraph gives derivatives of any order, by the seed too", () => {
  const x = leaf(2);
  const orders = [cube(x).mul(x)];
  for (let i = 0; i < 4; i++) orders.push(...gl.grad(orders[i], x, { createGraph: true }));
  assertValues(orders, [16, 32, 48, 48, 24]);
  assert.equal(gl.grad(cube(x), x)[0].requiresGrad, false);

  const seed = leaf(1);
  assertValues(gl.grad(gl.grad(cube(x), x, { gradOutputs: [seed], createGraph: true }), seed), [12]);
  cube(x).backward({ createGraph: true });
  assertValues(gl.grad(x.grad, x), [12]);
});

test("grad runs only the paths to the inputs, and leaves the others usable", () => {
  const [x, y, visited] = [leaf(2), leaf(3), []];
  const spy = (name) => gl.defineOp({ name, forward: (t) => t.clone(), backward: (g) => visited.push(name) && g });
  const [below, aside] = [spy("below")(x), spy("aside")(cube(y))];
  assertValues(gl.grad(spy("above")(below).mul(aside), below), [27]);
  assert.deepEqual(visited, ["above"]);
  assertValues(gl.grad(aside, y), [27]);
});

test("an unused input is named, unless allowUnused gives null for it", () => {
  const [x, unused] = [leaf(2), leaf([1, 2])];
  assertRefused(() => gl.grad(cube(x), [x, unused]), /input 1, of shape \[2\].*allowUnused/);
  assertValues(gl.grad(cube(x), [x, unused], { allowUnused: true }), [12, null]);
  assertRefused(() => gl.grad(cube(x), [x, gl.ones([])]), /input 1 does not require a gradient/);
  assertRefused(() => gl.noGrad(() => cube(x)).backward(), /does not require a gradient/);
});

test("a second backward says what to do and adds nothing, and retainGraph allows it", () => {
  const x = leaf(2);
  const y = cube(x).add(x);
  y.backward({ retainGraph: true });
  y.backward();
  assertRefused(() => y.backward(), /retainGraph/);
  assertRefused(() => gl.grad(y, x), /retainGraph/);
  assertValues(x.grad, 26);
});

test("hooks see the whole gradient once, replace it in order, and can be removed", () => {
  const [x, seen] = [leaf(2), []];
  const y = x.mul(3);
  y.registerHook((grad) => seen.push(grad.item()));
  const doubling = y.registerHook((grad) => grad.mul(2));
  y.registerHook((grad) => grad.add(1));
  x.registerHook((grad) => grad.neg());
  y.mul(y).backward({ retainGraph: true });
  assertValues(x.grad, -75);
  doubling.remove();
  assertValues(gl.grad(y.mul(y), x), [-39]);
  assert.deepEqual(seen, [12, 12]);
});

test("a hook needs a gradient to see, and must keep its shape", () => {
  assertRefused(() => gl.ones([2]).registerHook(() => {}), /does not require a gradient/);
  const x = leaf([1, 2]);
  x.registerHook((grad) => grad.sum());
  assertRefused(() => x.sum().backward(), /hook/);
});

test("retainGrad fills in the grad of an intermediate, after its hooks, and accumulates", () => {
  const x = leaf(2);
  const [kept, other] = [x.mul(3), x.mul(4)];
  kept.retainGrad();
  kept.registerHook((grad) => grad.mul(10));
  for (let i = 0; i < 2; i++) kept.mul(other).backward({ retainGraph: true });
  assertValues([kept.grad, other.grad], [160, null]);
});

test("jvp, vjp and jacobian agree with each other", () => {
  const f = (a, b) => a.matmul(b).tanh().mul(b.sum());
  const [primals, tangents] = [0, 1].map(() => [gl.randn([2, 3]), gl.randn([3, 4])]);
  const cotangent = gl.randn([2, 4]);
  const jacobians = gl.jacobian(f, primals);
  assert.deepEqual(jacobians[0].shape, [2, 4, 2, 3]);
  const pushed = gl.addN(jacobians.map((jacobian, i) => jacobian.tensordot(tangents[i])));
  assertClose(gl.jvp(f, primals, tangents), [f(...primals), pushed]);
  const pulled = jacobians.map((jacobian) => cotangent.tensordot(jacobian));
  assertClose(gl.vjp(f, primals, cotangent), [f(...primals), pulled]);
});

test("jacobian and hessian put the result's dims first, for scalars and empty tensors too", () => {
  const x = gl.tensor([2, 3]);
  assertValues(
    gl.jacobian((t) => gl.cat([t.mul(t), t.prod({ keepdim: true, dim: 0 })]), x),
    [
      [4, 0],
      [0, 6],
      [3, 2],
    ],
  );
  assertValues(
    gl.hessian((t) => cube(t.slice(0)).mul(t.slice(1)), x),
    [
      [36, 12],
      [12, 0],
    ],
  );
  assertValues([gl.jacobian(cube, gl.tensor(2)), gl.hessian(cube, gl.tensor(2))], [12, 12]);
  assert.deepEqual(gl.jacobian((t) => t.slice([0, 0]), x).shape, [0, 2]);
  assert.deepEqual(gl.hessian((t) => t.sum(), gl.zeros([0])).shape, [0, 0]);
});

test("what a function ignores has a derivative of zero", () => {
  const [x, y] = [gl.tensor([2]), gl.tensor([3])];
  assertValues(
    gl.jvp(() => y, x, x),
    [[3], [0]],
  );
  assertValues(gl.vjp(cube, [x, y]), [[8], [[12], [0]]]);
  assertValues([gl.jacobian(() => y, x), gl.hessian((t) => t.sum(), x)], [[[0]], [[0]]]);
});

test("each argument counts on its own, even if it is passed twice or also captured", () => {
  const x = leaf(2);
  assertValues(
    gl.vjp((a, b) => a.mul(b).mul(b).mul(x), [x, x]),
    [16, [8, 16]],
  );
  assert.equal(x.grad, null);
});

test("the functional forms nest, work under noGrad, and record only what can be differentiated", () => {
  const [x, one] = [gl.tensor(2), gl.tensor(1)];
  const slopes = [
    (f) => (t) => gl.jvp(f, t, one)[1],
    (f) => (t) => gl.vjp(f, t)[1][0],
    (f) => (t) => gl.jacobian(f, t),
  ];
  for (const outer of slopes) {
    for (const inner of slopes) assertValues(outer(inner((t) => cube(t).mul(t)))(x), 48);
    // The inner derivative must not mistake the outer variable for its own.
    assertValues(outer((a) => a.mul(outer((b) => a.add(b))(one)))(one), 1);
    assertValues(
      gl.noGrad(() => outer(cube)(x)),
      12,
    );
    assert.equal(outer(cube)(x).requiresGrad, false);
    const weight = leaf(5);
    assertValues(gl.grad(outer((t) => cube(t).mul(weight))(x), weight), [12]);
  }
  assertValues(
    gl.jacobian((t) => gl.hessian(cube, t), x),
    6,
  );
});

test("the functional forms can be compiled", () => {
  const f = (t) => cube(t).sum().sin();
  const all = (x) => [gl.jvp(f, x, x), gl.vjp(f, x), gl.jacobian(cube, x), gl.hessian(f, x)];
  const compiled = gl.compile(all);
  for (const x of [gl.rand([3]), gl.rand([3])]) assertClose(compiled(x), all(x));
});

test("the functional forms refuse mistakes with their cause", () => {
  const x = gl.ones([2]);
  assertRefused(() => gl.jvp(cube, [x], []), /tangent for each of 1 primals, got 0/);
  assertRefused(() => gl.jvp(cube, x, gl.ones([3])), /tangent.*\[3\]/);
  assertRefused(() => gl.vjp(cube, x), /needs a cotangent/);
  assertRefused(() => gl.vjp(cube, x, gl.ones([3])), /\[3\]/);
  assertRefused(() => gl.vjp(() => x, x, gl.ones([3])), /\[3\]/);
  assertRefused(() => gl.hessian(cube, x), /one element/);
  assertRefused(() => gl.jacobian(() => 1, x), /must return a tensor/);
  assertRefused(() => gl.jacobian(cube, x.to("int32")), /float/);
  assertRefused(() => gl.jacobian(cube, gl.ones([100_000])), /at most/);
});

const squareWithSlope = (slope) =>
  gl.defineOp({ name: "square", forward: (x) => x.mul(x), backward: (grad, [x]) => grad.mul(x).mul(slope) });

test("gradcheck passes a right derivative, and names the first wrong entry of another", () => {
  const x = gl.tensor([0, 3]);
  assert.ok(gl.gradcheck(squareWithSlope(2), x));
  assertRefused(
    () => gl.gradcheck(squareWithSlope(3), x),
    /result element 1 by element 1 of input 0 is 9, .* give [56]\./,
  );
  assert.ok(gl.gradcheck(squareWithSlope(3), x, { rtol: 0.6 }));
  assertRefused(() => gl.gradcheck((t) => t.detach(), x), /is 0, /);
  assertRefused(() => gl.gradcheck((t) => t.sub(1).log(), x), /NaN/);
});

test("gradcheck takes indices, captured float32 tensors and gradients, and checks what requires a gradient", () => {
  const [x, weight] = [gl.randn([2, 3]), gl.randn([2, 3])];
  assert.ok(gl.gradcheck(gl.crossEntropy, [x, gl.tensor([2, 0], { dtype: "int32" })]));
  assert.ok(gl.gradcheck((t) => t.mul(weight).sin(), x));
  assert.ok(gl.gradcheck((t) => gl.grad(cube(t).sum(), t, { createGraph: true })[0], x));
  assert.ok(gl.gradcheck((a, b) => a.mul(b.detach()), [leaf([1, 2, 3]), x]));
  assertRefused(() => gl.gradcheck(cube, x.to("int32")), /float input/);
});

test("a defined op uses its own rule, to any order, in both directions", () => {
  const exp = gl.defineOp({ name: "exp", forward: (t) => t.exp(), backward: (grad, _, output) => grad.mul(output) });
  const x = gl.tensor([0.5, 1]);
  assertClose(
    gl.hessian((t) => exp(t).sum(), x),
    x.exp().diag(),
  );
  assertClose(gl.jvp(exp, x, x)[1], x.exp().mul(x));
  const straightThrough = gl.defineOp({ name: "round", forward: (t) => t.round(), backward: (grad) => grad });
  assertValues(gl.vjp(straightThrough, gl.tensor(1.25)), [1, [1]]);
});

test("a defined op may return its input, give null, and leave broadcast dims to be summed", () => {
  const [x, y] = [leaf([1, 2]), leaf(3)];
  const reversed = gl.defineOp({ name: "reverse", forward: (t) => t, backward: (grad) => grad.neg() });
  assertValues(gl.grad(reversed(x).sum(), x), [[-1, -1]]);
  assert.ok(x.isLeaf);
  const scale = gl.defineOp({ name: "scale", forward: gl.mul, backward: (grad, [a]) => [null, grad.mul(a)] });
  assertValues(gl.grad(scale(x, y).sum(), [x, y]), [[0, 0], 3]);
});

test("a defined op that breaks its contract is refused", () => {
  const run = (definition) => () =>
    gl
      .defineOp({ name: "bad", forward: (t) => t.sum(), backward: (grad) => grad, ...definition })(leaf([1, 2]))
      .backward();
  assertRefused(run({}), /gave shape \[\] for input 0, of shape \[2\]/);
  assertRefused(run({ backward: (grad) => [grad, grad] }), /return 1 gradients/);
  assertRefused(run({ backward: () => {} }), /tensor or null/);
  assertRefused(run({ forward: () => 1 }), /must return a tensor/);
  assertRefused(run({ backward: undefined }), /`backward`.*function/);
});
