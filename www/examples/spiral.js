// How does a network bend a boundary into a spiral?
const { x, y } = data.spiral;
const width = 24;

const model = new nn.Sequential(
  new nn.Linear(2, width), new nn.Tanh(),
  new nn.Linear(width, width), new nn.Tanh(),
  new nn.Linear(width, 3),
);
const adam = new optim.Adam(model.parameters(), {
  lr: 0.01,
});

train(() => {
  const scores = model.forward(x);
  const loss = crossEntropy(scores, y);
  adam.zeroGrad();
  loss.backward();
  adam.step();
  return loss;
}, { steps: 400, rate: 90 });

surface((points) => model.forward(points), { x, y });

// Now drag width down to 3.
