// Who gets down a narrow valley first?
const stretch = tensor([0.5, 10.0]);
const height = (p) => sum(stretch * square(p), -1);
const sgd = param([-2.6, 0.7]);
const momentum = param([-2.6, 0.7]);
const adam = param([-2.6, 0.7]);
const optimizers = [
  new optim.SGD([sgd], { lr: 0.09 }),
  new optim.SGD([momentum], { lr: 0.02, momentum: 0.8 }),
  new optim.Adam([adam], { lr: 0.12 }),
];

const points = [sgd, momentum, adam];
train(() => {
  const [a, b, c] = points.map(height);
  const L = addN([a, b, c]);
  for (const each of optimizers) each.zeroGrad();
  L.backward();
  for (const each of optimizers) each.step();
  return { sgd: a, momentum: b, adam: c };
}, { steps: 60, rate: 15 });

const paths = { sgd, momentum, adam };
surface(height, { paths, extent: [-3, 1, -1, 1] });
// Now drag the first lr past 0.10.
