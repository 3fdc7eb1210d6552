// Seeded random programs of views, elementwise ops, reductions, products and writes. Runs in Node and in a page.

export function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return (count) => {
    state = Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + 0x297a2d39;
    return (state >>> 8) % count;
  };
}

/** Each takes a matrix, a source of other values with a wanted shape, and a source of integers. */
const STEPS = [
  (x) => x.tanh(),
  (x) => x.sigmoid().mul(x),
  (x) => x.mul(0.5).add(1),
  (x) => x.neg(),
  (x, like) => x.add(like(x.shape)),
  (x, like) => x.mul(like(x.shape).sin()),
  (x, like) => x.sub(like([1, x.shape[1]])),
  (x, like) => x.div(like([x.shape[0], 1]).square().add(1)),
  (x) => x.t(),
  (x, _, below) => x.flip([below(2)]),
  (x, _, below) => x.slice([below(x.shape[0]), null, 1 + below(2)]),
  (x, _, below) => x.slice([], [below(x.shape[1]), null, -1]),
  (x) => x.reshape([x.shape[1], x.shape[0]]),
  (x) => x.slice([0, 1]).expand([3, -1]),
  (x, _, below) => x.sum({ dim: below(2), keepdim: true }),
  (x, _, below) => x.sub(x.mean({ dim: below(2), keepdim: true })),
  (x, _, below) => x.softmax(below(2)),
  (x, _, below) => x.cumsum(below(2)).cos(),
  (x, like, below) => x.matmul(like([x.shape[1], 1 + below(5)])).tanh(),
  (x, like, _, gl) => gl.cat([x, like([2, x.shape[1]])]),
  (x, like) => x.clone().mul_(like(x.shape).cos()),
  (x, like) => x.clone().setSlice_(like([x.shape[1]]), 0),
  (x, like) => {
    const scratch = x.detach().clone();
    const before = scratch.cos();
    scratch.slice(0).add_(like([x.shape[1]]).detach());
    return x.add(before).add(scratch);
  },
];

/** `fn` returns some of its values and its gradients. `draw(n)` makes the nth set of arguments for it. */
export function randomProgram(gl, seed) {
  const draw = (n) => {
    gl.manualSeed(seed * 10 + n);
    return [
      [4, 6],
      [6, 4],
      [1, 6],
    ].map((shape) => gl.randn(shape, { requiresGrad: true }));
  };
  const fn = (...inputs) => {
    const below = generator(seed);
    const values = [...inputs];
    const recent = () => values[Math.max(0, values.length - 1 - below(4))];
    const like = (shape) => {
      const fitting = values.filter((value) => String(value.shape) === String(shape));
      if (fitting.length > 0) return fitting[below(fitting.length)];
      return recent()
        .tile(shape)
        .slice([0, shape[0]], [0, shape.at(-1)])
        .flatten()
        .slice([0, shape.reduce((a, b) => a * b)])
        .reshape(shape);
    };
    for (let left = 3 + below(12); left > 0; left--) values.push(STEPS[below(STEPS.length)](recent(), like, below, gl));
    const results = [values.at(-1), recent()];
    const loss = results[0].sin().sum().add(results[1].mean());
    return [...results.map((result) => result.detach()), ...gl.grad([loss], inputs, { allowUnused: true })];
  };
  return { fn, draw };
}
