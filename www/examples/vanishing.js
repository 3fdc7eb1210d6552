// Where does the gradient go in twenty sigmoid layers?
const activation = sigmoid;
const gain = 1.0;

function layer(input) {
  const W = param(randn([16, 16]) * (gain / 4));
  const h = activation(matmul(input, W));
  return h;
}

const x = param(randn([8, 16]));
let out = x;
for (let depth = 0; depth < 20; depth++) {
  out = layer(out);
}
const L = mean(square(out));
L.backward();

// A sigmoid's slope is at most 1/4, so each layer
// shrinks the gradient again.
// Now try relu, with a gain of 1.4.
