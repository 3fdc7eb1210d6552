// Each kind of workload, written once over `F`, the ops that every file in libraries/ provides in its fastest way.
//
// A kind takes a row of workloads.json and a `Data`, and returns a `Model`. Since an op of jax-js consumes its
// operands, a value that is needed again goes in as `F.keep(value)`.

/**
 * @typedef {object} Model
 * @property {"eager" | "infer" | "gradient" | "train"} mode How the library is to call `run`: op by op; compiled;
 *   differentiated by its first input; or as the loss of a step of Adam on the layers.
 * @property {import("./data.mjs").Values[]} inputs
 * @property {import("./data.mjs").Layer[]} [layers]
 * @property {(F: object, layers: unknown[][], ...inputs: unknown[]) => unknown} run
 */

const pairsOf = (sizes) => sizes.slice(1).map((to, i) => [sizes[i], to]);

/** @type {Record<string, (row: object, data: import("./data.mjs").Data) => Model>} */
export const MODELS = {
  ops: ({ size, rounds }, data) => ({
    mode: "eager",
    inputs: [data.uniform([size])],
    run(F, _, x) {
      const [factor, offset] = [F.scalar(0.9), F.scalar(0.1)];
      for (let round = 0; round < rounds; round++) x = F.tanh(F.add(F.mul(x, factor), offset));
      return x;
    },
  }),

  pointwise: ({ size }, data) => ({
    mode: "gradient",
    inputs: [data.uniform([size], -3), data.uniform([size], -3)],
    run(F, _, x, y) {
      const gated = F.mul(F.mul(F.keep(x), F.sigmoid(F.keep(x))), F.tanh(y));
      return F.sum(F.add(gated, F.exp(F.neg(F.square(x)))));
    },
  }),

  softmax: ({ rows, columns }, data) => ({
    mode: "infer",
    inputs: [data.uniform([rows, columns], -4)],
    run: (F, _, x) => F.softmax(x),
  }),

  matmul: ({ m, k, n }, data) => ({
    mode: "infer",
    inputs: [data.uniform([m, k]), data.uniform([k, n])],
    run: (F, _, a, b) => F.matmul(a, b),
  }),

  mlp: ({ batch, sizes }, data) => ({
    mode: "train",
    inputs: [data.uniform([batch, sizes[0]]), data.labels(batch, sizes.at(-1))],
    layers: pairsOf(sizes).map(([from, to]) => data.dense(from, to)),
    run(F, layers, x, labels) {
      const hidden = layers.slice(0, -1).reduce((h, layer) => F.dense(h, layer, { relu: true }), x);
      return F.crossEntropy(F.dense(hidden, layers.at(-1), {}), labels);
    },
  }),

  cnn: ({ batch, size, channels }, data) => ({
    mode: "train",
    inputs: [data.uniform([batch, channels[0], size, size]), data.labels(batch, 10)],
    layers: [
      ...pairsOf(channels).map(([from, to]) => data.conv({ from, to, kernel: 3 })),
      data.dense(channels.at(-1) * (size >> (channels.length - 1)) ** 2, 10),
    ],
    run(F, layers, x, labels) {
      const stage = (h, layer) => F.maxPool(F.conv(h, layer, { kernel: 3, relu: true }), { kernel: 2, stride: 2 });
      const features = F.flatten(layers.slice(0, -1).reduce(stage, x));
      return F.crossEntropy(F.dense(features, layers.at(-1), {}), labels);
    },
  }),

  transformer: ({ batch, length, width, heads }, data) => ({
    mode: "train",
    inputs: [data.uniform([batch * length, width])],
    layers: pairsOf([1, 1, 1, 1, 1, 4, 1]).map(([from, to]) => data.dense(from * width, to * width)),
    run(F, [query, key, value, projection, up, down], x) {
      const normed = F.layerNorm(F.keep(x));
      const headsOf = (h, layer) => F.reshape(F.dense(h, layer, {}), [batch, length, heads, width / heads]);
      const mixed = F.attention(headsOf(F.keep(normed), query), headsOf(F.keep(normed), key), headsOf(normed, value));
      const h = F.add(x, F.dense(F.reshape(mixed, [batch * length, width]), projection, {}));
      const widened = F.dense(F.layerNorm(F.keep(h)), up, { relu: true });
      return F.mean(F.square(F.add(h, F.dense(widened, down, {}))));
    },
  }),

  convnet: ({ size, layers: shapes }, data) => ({
    mode: "infer",
    inputs: [data.uniform([1, shapes[0].from, size, size])],
    layers: shapes.map((shape) => data.conv({ ...shape, norm: true })),
    run: (F, layers, x) => layers.reduce((h, layer, i) => F.conv(h, layer, { ...shapes[i], relu: true }), x),
  }),

  resnet18({ batch, size }, data) {
    const conv = (from, to, kernel) => data.conv({ from, to, kernel, bias: false, norm: true });
    const blocks = pairsOf([64, 64, 64, 128, 128, 256, 256, 512, 512]);
    const blockLayers = ([from, to]) => [
      ...(from === to ? [] : [conv(from, to, 1)]),
      conv(from, to, 3),
      conv(to, to, 3),
    ];
    return {
      mode: "infer",
      inputs: [data.uniform([batch, 3, size, size])],
      layers: [conv(3, 64, 7), ...blocks.flatMap(blockLayers), data.dense(512, 1000)],
      run(F, layers, x) {
        const unused = [...layers];
        x = F.conv(x, unused.shift(), { kernel: 7, stride: 2, relu: true });
        x = F.maxPool(x, { kernel: 3, stride: 2, padding: 1 });
        for (const [from, to] of blocks) {
          const stride = from === to ? 1 : 2;
          const shortcut = from === to ? F.keep(x) : F.conv(F.keep(x), unused.shift(), { kernel: 1, stride });
          const inner = F.conv(x, unused.shift(), { kernel: 3, stride, relu: true });
          x = F.relu(F.add(F.conv(inner, unused.shift(), { kernel: 3 }), shortcut));
        }
        return F.dense(F.averageImage(x), unused.shift(), {});
      },
    };
  },
};
