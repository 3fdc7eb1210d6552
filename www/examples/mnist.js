// What does a CNN look at when it reads a digit?
const { x, y, test } = data.mnist;
const conv = new nn.Conv2d(1, 12, 5, { stride: 2 });
const model = new nn.Sequential(conv, new nn.ReLU(),
  new nn.Conv2d(12, 24, 5), new nn.ReLU(),
  new nn.MaxPool2d(2), new nn.Flatten(),
  new nn.Linear(24 * 4 * 4, 10));
const opt = new optim.Adam(model.parameters(), { lr: 2e-3 });
train(() => {
  const batch = randint(0, 4000, [32]);
  const images = take(x, batch, { dim: 0 });
  const scores = model.forward(images);
  const loss = crossEntropy(scores, take(y, batch));
  opt.zeroGrad();
  loss.backward();
  opt.step();
  return loss;
}, { steps: 1000 });

const read = (v) => noGrad(() => model.forward(v));
const hits = () => read(test.x).argmax(1).eq(test.y);
show(() => hits().to("float32").mean(), "test accuracy");
show(conv.weight, "filters");
const digit = sketchpad(slice(test.x, [0, 1]));
show(() => softmax(read(digit)), "guess");
show(() => {
  const pixels = param(digit);
  return grad(model.forward(pixels).max(), [pixels])[0];
}, "saliency");
// Now clear the pad, and draw a digit of your own.
