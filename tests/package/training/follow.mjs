// Trains a case of fixtures/training.json as `record.py` trained it, and compares. It runs in Node and in a browser alike.

/** What the tests call a case. */
export const titleOf = ({ layer, optimizer, schedules, clip }) =>
  JSON.stringify(schedules ? [optimizer, ...schedules, clip] : layer);

/** Throws unless the first `steps` losses are PyTorch's. After all of them, the final state has to be too. */
export async function follow(gl, spec, { dtype, tolerance, wrap = (fn) => fn, steps = spec.losses.length - 1 }) {
  const wave = (shape, seed) => {
    const length = shape.reduce((product, size) => product * size, 1);
    const values = Array.from({ length }, (_, i) => Math.sin(seed * 1.3 + i * 0.7 + i * i * 0.13));
    return gl.tensor(values, { shape, dtype });
  };
  const tensors = (input, seed) => {
    if (typeof input === "boolean") return input;
    if (input.dtype) return gl.tensor(input.data, { dtype: input.dtype });
    if (Array.isArray(input[0])) return input.map((part, i) => tensors(part, seed + i));
    return gl.nn.Parameter(wave(input, seed));
  };
  const make = (family, [name, args, options], ...first) => {
    const given = name === "SequentialLR" ? [args[0].map((part) => make(family, part, ...first)), args[1]] : args;
    return new family[name](...first, ...given, ...(Object.keys(options).length ? [options] : []));
  };
  const expectClose = async (what, tensor, expected) => {
    const actual = (await tensor.cpu()).item();
    if (Math.abs(actual - expected) <= tolerance * (1 + Math.abs(expected))) return;
    throw new Error(`${what} is ${actual}, and PyTorch's ${expected}`);
  };

  const module = make(gl.nn, spec.layer).to(dtype);
  for (const [i, parameter] of module.parameters().entries())
    parameter.detach().copy_(wave(parameter.shape, 10 + i).div(2));
  const inputs = spec.inputs.map((input, i) => tensors(input, 2 * i));
  const call =
    spec.call && Object.fromEntries(Object.entries(spec.call).map(([name, input]) => [name, tensors(input, 7)]));
  const trained = [...module.parameters(), ...inputs.flat().filter((input) => input.requiresGrad)];
  const optimizer = make(gl.optim, spec.optimizer, trained);
  const schedules = (spec.schedules ?? []).map((schedule) => make(gl.optim, schedule, optimizer));
  const loss = () => {
    const outputs = [module.forward(...inputs, ...(call ? [call] : []))].flat(2);
    return gl.addN(outputs.map((output) => gl.mseLoss(output, wave(output.shape, 20))));
  };
  const step = wrap(() => {
    optimizer.zeroGrad();
    const value = loss();
    value.backward();
    if (spec.clip) gl.optim.clipGradNorm(trained, spec.clip[0], { normType: Number(spec.clip[1]) });
    for (const stepper of [optimizer, ...schedules]) stepper.step();
    return value;
  });

  for (let i = 0; i < steps; i++) await expectClose(`loss ${i}`, step(), spec.losses[i]);
  if (steps < spec.losses.length - 1) return;
  module.eval();
  await expectClose("the loss after eval()", loss(), spec.losses[steps]);
  const state = Object.entries(module.stateDict());
  const shapes = JSON.stringify(state.map(([key, { shape }]) => [key, shape]));
  const expected = JSON.stringify(Object.entries(spec.state).map(([key, [shape]]) => [key, shape]));
  if (shapes !== expected) throw new Error(`the state is ${shapes}, and PyTorch's ${expected}`);
  for (const [key, value] of state) await expectClose(key, value.mul(wave(value.shape, 30)).sum(), spec.state[key][1]);
}
