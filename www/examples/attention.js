// Can a gradient reach later tokens?
const tokens = param(randn([5, 4]));
const Wq = param(randn([4, 4]) / 4);
const Wk = param(randn([4, 4]) / 2);
const Wv = param(randn([4, 4]) / 2);

const q = matmul(tokens, Wq);
const k = matmul(tokens, Wk);
const v = matmul(tokens, Wv);
const scores = matmul(q, k.t());

const never = full([5, 5], -Infinity);
const mask = triu(never, { diagonal: 1 });
const weights = softmax(scores + mask);
const out = matmul(weights, v);

const position = 2;
const L = sum(slice(out, position));
L.backward();

// Rows after position get exactly zero.
// Now drag position, or remove the mask.
