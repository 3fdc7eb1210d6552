// Is my softmax gradient right?
const scores = param([
  [2.0, 0.5, -1.0],
  [0.1, 1.2, 0.3],
  [-0.5, 0.0, 1.5],
  [1.0, 1.0, -2.0],
]);
const target = tensor([
  [1, 0, 0], [0, 0, 1], [0, 0, 1], [0, 1, 0],
]);

const p = softmax(scores);
const loss = -mean(sum(target * log(p), 1));

const mine = p - target;
check(scores, mine);

// Now make it (p - target) / 4.
