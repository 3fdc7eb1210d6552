// What does the gradient of a gradient look like?
const x = param(1.8);
const f = exp(x) - 3 * x;

// With createGraph, a gradient is a graph like any
// other, so it has a gradient too.
const [slope] = grad(f, [x], { createGraph: true });
const [curvature] = grad(slope, [x]);

// Newton's method jumps to the bottom of the parabola
// with that slope and curvature.
const next = noGrad(() => x - slope / curvature);
console.log("next x:", next.item().toFixed(4));

// Now set x to next, a few times. The minimum is at
// log(3) = 1.0986.
