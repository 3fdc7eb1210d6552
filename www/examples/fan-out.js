// What is the gradient of a value used twice?
const x = param(1.5);

const a = x ** 2;
const b = sin(x);
const L = a * b;
L.backward();

// Step through the backward pass: x gets one
// part from each use, and the parts add up.
// Now make it a * b + x, for a third part.
