// Why do the gradients of an RNN explode?
const gain = 2.2;
const maxNorm = 1.0;

const W = param(randn([16, 16]) * (gain / 4));
const start = randn([8, 16]);
const target = rand([8, 16]);
const sgd = new optim.SGD([W], { lr: 0.03 });

train(() => {
  let h = start;
  for (let time = 0; time < 15; time++) {
    h = relu(matmul(h, W));
  }
  const loss = mseLoss(h, target);
  sgd.zeroGrad();
  loss.backward();
  optim.clipGradNorm([W], maxNorm);
  sgd.step();
  return loss;
}, { steps: 60, rate: 15 });

// The same W scales the gradient at every time, so
// it grows on its way back. Clipping tames the step.
// Now turn clipping off: set maxNorm to 1e9.
