// How many kernels is conv + batch norm + relu?
const image = randn([1, 3, 8, 8]);
const filters = randn([4, 3, 3, 3]);
const bias = randn([4, 1, 1]);
const mu = randn([4]);
const variance = rand([4]);

const sums = conv2d(image, filters, { padding: 1 });
const shifted = sums + bias;
const normal = batchNorm(shifted, mu, variance);
const out = relu(normal);

// Each frame is one kernel of compile(). Turn Fused
// off to see the ops that eager code would run.
// Now swap the relu and the batch norm.
