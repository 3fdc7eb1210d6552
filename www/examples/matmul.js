// Why is the gradient of a bias a sum?
const X = tensor([
  [1.0, 2.0, 0.0],
  [-1.0, 0.5, 2.0],
]);
const W = param([
  [0.5, -1.0],
  [0.2, 0.4],
  [-0.3, 0.8],
]);
const b = param([0.1, -0.2]);

const P = matmul(X, W);
const Y = P + b; // b goes to both rows
const L = sum(square(Y));
L.backward();

// Pick a cell of b's gradient: a whole
// column of Y fed it.
// Now add a third row to X.
