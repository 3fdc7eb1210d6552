// Where did this NaN come from? There are two.
const scores = param([1.0, 2.0, 100.0]);
const e = exp(scores);
const p = e / sum(e);

const x = param([4.0, 0.0, 9.0]);
const root = where(gt(x, 0), sqrt(x), 0);

const L = sum(p * root);
L.backward();

// Now fix the first: use exp(scores - max(scores)).
// The second hides in the branch that where() does
// not take. Fix it with sqrt(clamp(x, { min: 1e-6 })).
