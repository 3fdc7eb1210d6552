// Checks an entry of a table in `tables/`. It runs in Node and in a browser alike.
//
// A table maps an op's name, perhaps followed by a space and a note, to an entry:
//
//   args(d)          draws the arguments of a call from a `Draw`. A `Plain` in them, however deep, becomes a tensor.
//   twin(...args)    what the call should give: a `Plain`, a list of them, or a plain value.
//   known            calls with their results, as `[args, result]`. An entry needs a `twin` or these.
//   rejects          `[args, pattern]`: a call that must throw a `TensorError` whose message matches.
//   call(gl, ...a)   makes the call, if `gl[op](...a)` is not it.
//   gradient: false  float results have no derivative to check.
//   reads: true      the op reads values, so it runs on the CPU and unwrapped only.
//   cpuOnly: true    the result rests on NaN or float64, which WebGPU does not have.
//   tolerance        a factor on the tolerances, for an op whose result is ill-conditioned.
//
// An entry with no `args` is a scenario: just its `known` calls and its rejected one, in float32 on each device.

import { Draw, mapPlain } from "./draw.mjs";
import { Plain, range, total } from "./plain.mjs";

const TOLERANCE = { float32: 2e-5, float64: 1e-11, slope: 1e-6, devices: 1e-4 };
const STEP = 1e-6;
const TRIALS = 12;

export const opOf = (name) => name.split(" ")[0];

/**
 * Checks values, first and second derivatives and the rejected call, on the CPU.
 * `wrap` is applied to each function from tensors to tensors before it is called, as `gl.compile` can be.
 */
export async function checkEntry(gl, name, entry, { wrap, trials = TRIALS } = {}) {
  const isComplete = entry.args ? entry.rejects && (entry.twin || entry.known) : entry.known || entry.rejects;
  expect(isComplete, "an entry with args needs rejects, and twin or known");
  for (const [args, result] of entry.known ?? []) {
    await new Call(gl, name, entry, { wrap, args }).checkValues(result);
  }
  for (const trial of range(entry.args ? trials : 0)) {
    const call = new Call(gl, name, entry, { wrap, trial });
    if (entry.twin) await call.checkValues(entry.twin(...call.args));
    await call.checkDerivatives();
  }
  if (entry.rejects) await new Call(gl, name, entry, { wrap, args: entry.rejects[0] }).checkRejected("cpu");
}

/** Checks that the GPU gives the CPU's values and gradients. Each trial may compile shaders, so there are few. */
export async function checkOnGpu(gl, name, entry, { wrap, trials = 2 } = {}) {
  if (entry.reads || entry.cpuOnly) return;
  if (entry.args) {
    for (const trial of range(trials)) await new Call(gl, name, entry, { wrap, trial }).compareDevices();
  } else {
    await gl.init({ device: "webgpu" });
    for (const [args, result] of entry.known ?? []) {
      await new Call(gl, name, entry, { wrap, args }).checkVariant(result, { device: "webgpu" });
    }
  }
  if (entry.rejects) await new Call(gl, name, entry, { wrap, args: entry.rejects[0] }).checkRejected("webgpu");
}

/** One call of an op, as a function of the tensors among its arguments. */
class Call {
  constructor(gl, name, entry, { wrap = (fn) => fn, trial = 0, args }) {
    Object.assign(this, { gl, name, entry, wrap: entry.reads ? (fn) => fn : wrap });
    this.draw = new Draw(`${name} ${trial}`, { roomy: trial === 0 });
    this.args = args ?? entry.args(this.draw);
    this.inputs = [];
    const described = mapPlain(this.args, (x) => {
      this.inputs.push(x);
      return `${x.dtype}[${x.shape}]`;
    });
    this.label = `${name} of ${JSON.stringify(described)}`;
  }

  /** The results, as a list. */
  forward = (...tensors) => {
    const { gl, entry } = this;
    const args = mapPlain(this.args, () => tensors.shift());
    gl.manualSeed(1);
    const result = entry.call ? entry.call(gl, ...args) : gl[opOf(this.name)](...args);
    return [result].flat();
  };

  /** The weighted sum of the float results, and its gradients. The weights follow the inputs, and count among them. */
  gradients(tensors, createGraph) {
    const { gl } = this;
    const weights = tensors.slice(this.inputs.length);
    const outputs = this.forward(...tensors.slice(0, this.inputs.length)).filter(isFloat);
    const loss = gl.addN(outputs.map((output, i) => output.mul(weights[i]).sum()));
    return [loss, ...this.gradientsOf(loss, tensors, createGraph)];
  }

  gradientsOf(loss, tensors, createGraph) {
    const floats = tensors.filter(isFloat);
    const grads = loss.requiresGrad ? this.gl.grad(loss, floats, { allowUnused: true, createGraph }) : [];
    return floats.map((tensor, i) => grads[i] ?? tensor.zerosLike());
  }

  tensors(values, { tracked, ...options }) {
    const tensors = values.map((x) => this.draw.tensor(this.gl, x, options));
    for (const tensor of tensors) tensor.requiresGrad = Boolean(tracked) && isFloat(tensor);
    return tensors;
  }

  /** The inputs followed by weights for the float results, or nothing if there is no derivative. */
  point() {
    if (this.entry.gradient === false || !this.inputs.some(isFloat)) return undefined;
    const outputs = this.forward(...this.tensors(this.inputs, { float: "float64" })).filter(isFloat);
    return outputs.length ? [...this.inputs, ...outputs.map(({ shape }) => this.draw.float(shape))] : undefined;
  }

  async checkValues(result) {
    await this.checkVariant(result, {});
    if (!this.entry.args || !this.inputs.some(isFloat)) return;
    // Recording a gradient takes other paths through a formula than not recording one.
    for (const tracked of [false, true]) await this.checkVariant(result, { float: "float64", tracked });
  }

  async checkVariant(result, { float = "float32", device = "cpu", tracked = false }) {
    const tensors = this.tensors(this.inputs, { float, device, tracked });
    const before = await read(tensors);
    const expected = [result].flat().map((x) => (x?.dtype === "float" ? new Plain(x.shape, x.data, float) : x));
    const actual = await read(this.wrap(this.forward)(...tensors));
    this.expectClose(`${float} result`, actual, expected, TOLERANCE[device === "cpu" ? float : "devices"]);
    this.expectClose("input afterwards", await read(tensors), before, 0);
  }

  /** Compares each gradient with central differences along a random direction, and then a Hessian-vector product. */
  async checkDerivatives() {
    const point = this.point();
    if (!point) return;
    const floats = point.filter(isFloat);
    const [directions, probes] = range(2).map(() => floats.map(({ shape }) => this.draw.float(shape, -1, 1)));
    const first = this.wrap((...tensors) => this.gradients(tensors, false));
    const at = (fn, values) => read(fn(...this.tensors(values, { float: "float64", tracked: true })));
    const slope = async (measure, isMoved) => {
      const moved = (sign) =>
        point.map((x, position) => {
          const i = point.slice(0, position).filter(isFloat).length;
          if (x.dtype !== "float" || !isMoved(i)) return x;
          return new Plain(
            x.shape,
            x.data.map((value, k) => value + sign * STEP * directions[i].data[k]),
          );
        });
      return (measure(await at(first, moved(1))) - measure(await at(first, moved(-1)))) / (2 * STEP);
    };

    const [loss, ...grads] = await at(first, point);
    for (const [i, grad] of grads.entries()) {
      expect(String(grad.shape) === String(floats[i].shape), `${this.label}: gradient ${i} has shape [${grad.shape}]`);
      const measured = await slope(
        ([loss]) => loss.data[0],
        (k) => k === i,
      );
      this.expectSlope(`gradient ${i}`, dot([grad], [directions[i]]), measured, loss.data[0]);
    }

    const probeTensors = this.tensors(probes, { float: "float64" });
    const second = this.wrap((...tensors) => {
      const [, ...grads] = this.gradients(tensors, true);
      return this.gradientsOf(this.gl.addN(grads.map((grad, i) => grad.mul(probeTensors[i]).sum())), tensors, false);
    });
    const measured = await slope(
      ([, ...grads]) => dot(grads, probes),
      () => true,
    );
    this.expectSlope("second derivative", dot(await at(second, point), directions), measured, dot(grads, probes));
  }

  async compareDevices() {
    const point = this.point();
    const results = {};
    for (const device of ["cpu", "webgpu"]) {
      // Ops with no tensor among their arguments go to the default device. For the others it must not matter.
      await this.gl.init({ device: this.inputs.length ? "cpu" : device });
      const outputs = this.wrap(this.forward)(...this.tensors(this.inputs, { device }));
      const gradients = this.wrap((...tensors) => this.gradients(tensors, false).slice(1));
      if (point) outputs.push(...gradients(...this.tensors(point, { device, tracked: true })));
      const strays = outputs.filter((output) => output instanceof this.gl.Tensor && output.device !== device);
      expect(strays.length === 0, `${this.label}: a result is not on ${device}`);
      results[device] = await read(outputs);
    }
    this.expectClose("GPU result or gradient", results.webgpu, results.cpu, TOLERANCE.devices);
  }

  async checkRejected(device) {
    const [, pattern] = this.entry.rejects;
    const tensors = this.tensors(this.inputs, { device });
    const attempt = async () => read(this.wrap(this.forward)(...tensors));
    const error = await attempt().then(
      () => undefined,
      (thrown) => thrown,
    );
    expect(error instanceof this.gl.TensorError, `${this.label}: expected a TensorError, got ${error}`);
    expect(pattern.test(error.message), `${this.label}: "${error.message}" does not match ${pattern}`);
  }

  expectSlope(what, actual, measured, size) {
    // Central differences lose digits in proportion to the size of what they difference.
    const allowed = TOLERANCE.slope * (this.entry.tolerance ?? 1) * (1 + Math.abs(measured) + Math.abs(size) / 100);
    expect(Math.abs(actual - measured) <= allowed, `${this.label}: ${what} gives ${actual}, differences ${measured}`);
  }

  expectClose(what, actual, expected, tolerance) {
    expect(actual.length === expected.length, `${this.label}: ${actual.length} results, expected ${expected.length}`);
    for (const [i, wanted] of expected.entries()) {
      const [got, where] = [actual[i], `${this.label}: ${what} ${i}`];
      if (!(wanted instanceof Plain)) {
        expect(got === wanted, `${where} is ${got}, expected ${wanted}`);
        continue;
      }
      const [kind, wantedKind] = [got, wanted].map(({ dtype, shape }) => `${dtype}[${shape}]`);
      expect(kind === wantedKind, `${where} is ${kind}, expected ${wantedKind}`);
      const allowed = isFloat(wanted) ? tolerance * (this.entry.tolerance ?? 1) : 0;
      const differs = (value, k) =>
        !Object.is(value, got.data[k]) &&
        !(Number.isFinite(value) && Math.abs(value - got.data[k]) <= allowed * (1 + Math.abs(value)));
      const k = wanted.data.findIndex(differs);
      expect(k < 0, `${where} has ${got.data[k]} at ${k}, expected ${wanted.data[k]}`);
    }
  }
}

const isFloat = (x) => Boolean(x?.dtype?.startsWith("float"));
const dot = (as, bs) => total(as.flatMap((a, i) => a.data.map((value, k) => value * bs[i].data[k])));

function read(results) {
  const one = async (x) => (x?.cpu ? new Plain(x.shape, [...(await x.cpu()).toTypedArray()], x.dtype) : x);
  return Promise.all(results.map(one));
}

function expect(condition, message) {
  if (!condition) throw new Error(message);
}
