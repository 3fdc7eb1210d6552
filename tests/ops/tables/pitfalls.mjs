// Kinds of fault that tensor libraries are prone to, each with one small input that would show it.

import { build, plain, range } from "../plain.mjs";
import { gives, gradientOf, throws } from "../scenario.mjs";

const ones = (shape) => build(shape, () => 1);
const counting = (shape, length, from = 0) => plain(range(length).map((i) => i + from)).reshaped(shape);
const onCpu = (entry) => ({ ...entry, cpuOnly: true });
const ints = (nested) => plain(nested, "int32");

export default {
  "tanh does not overflow": gives([[44, 45, 1000]], (_, x) => x.tanh(), [1, 1, 1]),
  "gelu by tanh does not overflow": gives([[12, -12]], (_, x) => x.gelu({ approximate: "tanh" }), [12, 0]),
  "gradients do not overflow in the tails": gives(
    [
      [-90, 90],
      [-1e20, 1e20],
      [-200, 200],
      [-200, 200],
      [-200, 200],
    ],
    gradientOf((gl, a, b, c, d, e) =>
      gl.cat([a.sigmoid(), b.gelu({ approximate: "tanh" }), c.softplus(), d.elu(), e.silu()]),
    ),
    [0, 0],
    [0, 1],
    [0, 1],
    [0, 1],
    [0, 1],
  ),
  "the gradient of prod does not divide": gives(
    [[2, 0, 3, 4]],
    gradientOf((_, x) => x.prod()),
    [0, 24, 0, 0],
  ),
  "the gradient of cumprod does not divide": gives(
    [[2, 0, 3]],
    gradientOf((_, x) => x.cumprod(0)),
    [1, 8, 0],
  ),
  "norm and std are flat at zero": gives(
    [
      [0, 0],
      [3, 3],
    ],
    gradientOf((_, a, b) => a.norm().add(b.std())),
    [0, 0],
    [0, 0],
  ),
  "a negative base has whole powers": gives(
    [
      [-1, 2, -3],
      [2, 2, 3],
    ],
    (_, x, n) => [x.pow(2), x.pow(n)],
    [1, 4, 9],
    [1, 4, -27],
  ),
  "round goes to even": gives([[0.5, 1.5, 2.5]], (_, x) => x.round(), [0, 2, 2]),
  "extreme numbers are operands": gives(
    [[4e37, 0.5]],
    (_, x) => [
      x.mul(2e-38),
      x.minimum(3.4e38).div(x),
      x.maximum(-Infinity).div(x),
      x.maskedFill(x.gt(1), -Infinity).softmax(),
    ],
    [0.8, 0],
    [1, 1],
    [1, 1],
    [0, 1],
  ),
  "exact powers have exact logarithms": gives(
    [range(31).map((n) => 2 ** n), range(10).map((n) => 10 ** n)],
    (_, twos, tens) => [twos.log2().floor(), twos.log2().ceil(), tens.log10().floor(), tens.log10().ceil()],
    range(31),
    range(31),
    range(10),
    range(10),
  ),
  "reductions keep NaN": onCpu(gives([[1, NaN, 3]], (_, x) => [x.max(), x.min(), x.argmax()], NaN, NaN, ints(1))),
  "a NaN of the branch not taken shows": onCpu(
    gives(
      [100],
      gradientOf((gl, a) => gl.where(a.le(0), a.exp(), a.add(1))),
      NaN,
    ),
  ),
  "layerNorm between two linear layers passes gradients to every parameter": gives(
    [[[1, -2, 4]], counting([3, 3], 9), [1, 0, 2], [1, 2, 3], [1, 1, 1], [[3, 1, 2]], [1]],
    (gl, ...inputs) =>
      gradientOf((_, x, w1, b1, weight, bias, w2, b2) => {
        const hidden = gl.layerNorm(x.matmul(w1.sin()).add(b1), [3], { weight, bias });
        return hidden.matmul(w2.t()).add(b2).square();
      })(gl, ...inputs).map((gradient) => gradient.abs().max().gt(1e-3)),
    ...range(7).map(() => plain(true, "bool")),
  ),
  "sum follows strides": gives(
    [
      [
        [1, 2, 3],
        [4, 5, 6],
      ],
    ],
    (_, x) => x.t().sum(1),
    [5, 7, 9],
  ),
  "softmax follows strides": gives(
    [counting([3, 4], 12, 1)],
    (_, x) => x.t().softmax().slice(0),
    [0.000329, 0.01798, 0.98169],
  ),
  "cat cuts its gradient at the right places": gives(
    [[1], [1, 1], [1, 1, 1]],
    gradientOf((gl, ...parts) => gl.cat(parts).mul(range(6))),
    [0],
    [1, 2],
    [3, 4, 5],
  ),
  "tile sums its copies": gives(
    [ones([2, 3])],
    gradientOf((gl, x) => x.tile([1, 2]).mul(gl.arange(12).reshape([2, 6]))),
    [
      [3, 5, 7],
      [15, 17, 19],
    ],
  ),
  "clamp passes the gradient at its bounds": gives(
    [[-1, 0, 1, 2]],
    gradientOf((_, x) => x.clamp(0, 1)),
    [0, 1, 1, 0],
  ),
  "clamp by tensors gives each gradient to one operand": gives(
    [
      [0, 1, 2, 0, 0, 1],
      [1, 1, 1, 2, 1, 0],
      [1, 1, 1, 1, 2, 1],
    ],
    gradientOf((_, x, min, max) => x.clamp({ min, max })),
    [0, 1, 0, 0, 0, 1],
    [0, 0, 0, 0, 1, 0],
    [0, 0, 1, 1, 0, 0],
  ),
  "relu6 is flat at its bounds": gives(
    [[0, 3, 6]],
    gradientOf((_, x) => x.relu6()),
    [0, 1, 0],
  ),
  "max shares a tie": gives(
    [ones([2, 2])],
    gradientOf((_, x) => x.max()),
    [
      [0.25, 0.25],
      [0.25, 0.25],
    ],
  ),
  "maxPool2d gives a tie to the first": gives(
    [ones([1, 2, 2])],
    gradientOf((gl, x) => gl.maxPool2d(x, 2)),
    [
      [
        [1, 0],
        [0, 0],
      ],
    ],
  ),
  "a power is flat at 0 to the 0": gives(
    [[0], [0]],
    gradientOf((_, a, b) => a.pow(b)),
    [0],
    [0],
  ),
  "the padding row gets no gradient": gives(
    [ones([3, 1])],
    gradientOf((gl, weight) => gl.embedding([0, 1, 1, 0], weight, { paddingIdx: 0 })),
    [[0], [2], [0]],
  ),
  "the mean of integers is an error": throws([ints([1, 2, 3, 4])], (_, x) => x.mean(), /int32/),
  "a strided convolution's gradient covers the remainder rows": gives(
    [ones([1, 3, 16, 16]), ones([1, 3, 7, 7])],
    (gl, ...inputs) =>
      gradientOf((_, x, w) => gl.conv2d(x, w, { stride: 2, padding: 3 }))(gl, ...inputs).map((g) => g.gt(0)),
    ...[16, 7].map((size) => build([1, 3, size, size], () => true, "bool")),
  ),
  "a kernel larger than the image is an error": throws(
    [ones([1, 3, 5, 2]), ones([1, 3, 3, 3])],
    (gl, x, w) => gl.conv2d(x, w),
    /conv2d/,
  ),
  "an empty product is zeros, with gradients": gives(
    [ones([2, 0]), ones([0, 3])],
    (gl, a, b) => [a.matmul(b), ...gradientOf((_, a, b) => a.matmul(b))(gl, a, b)],
    build([2, 3], () => 0),
    ones([2, 0]),
    ones([0, 3]),
  ),
  "an empty product still checks its sizes": throws(
    [ones([0, 2]), ones([3, 4])],
    (_, a, b) => a.matmul(b),
    /inner sizes/,
  ),
  "one op at several ranks and dtypes keeps them apart": gives(
    [[1, 2], ints([1, 2]), [[1], [2]], 3],
    (_, ...inputs) => inputs.map((x) => x.add(x)),
    [2, 4],
    ints([2, 4]),
    [[2], [4]],
    6,
  ),
  "topk reads nothing back": gives([[1, 4, 2, 3]], (_, x) => x.topk(2), [4, 3], ints([1, 3])),
};
