// Which way should w move to shrink the loss?
const x = param(2.0);
const w = param(-3.0);
const b = param(6.88);

const z = w * x + b;
const y = tanh(z);
const L = (y - 1) ** 2;
L.backward();

// Now drag b up to 9. As tanh flattens out,
// every gradient behind it fades.
