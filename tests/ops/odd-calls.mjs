// Calls every exported function, class and method with wrong and odd arguments. It runs in a worker, so that a hang
// can be seen from outside: it posts each call before making it, and at the end whatever went wrong.

import { parentPort, workerData } from "node:worker_threads";
import * as gl from "gradlens";
import { Draw, mapPlain } from "./draw.mjs";
import { range } from "./plain.mjs";
import { opOf } from "./runner.mjs";

const { files, seed, calls } = workerData;
await gl.init({ threads: 1 });

/** Each is a function, so that a call gets a fresh value and a failure can show its source. */
const ODDITIES = [
  ...[undefined, null, true, "", "mean", "int32", "ij,jk", 0, 1, -1, 2, 3, 0.5, -0, 33, NaN, Infinity, -Infinity, 1e300]
    .concat([2 ** 31 - 1, -(2 ** 31), 2 ** 31, 2 ** 32 + 1])
    .map((value) => Object.assign(() => value, { toString: () => String(value) })),
  () => 1n,
  () => Symbol(),
  () => [],
  () => [[]],
  () => [0, 0],
  () => [1, -1],
  () => [2, 3],
  () => [null, null, -(2 ** 31)],
  () => [2 ** 31 - 1, 2 ** 31 - 1],
  () => [0, 2 ** 31 - 1],
  () => [65536, 65536],
  () => [[1], [2, 3]],
  () => Array(3),
  () => Array(40).fill(1),
  () => ({}),
  () => ({ dim: -(2 ** 31) }),
  () => ({ length: 3 }),
  () => new Map(),
  () => new Uint8Array(9),
  () => new BigInt64Array(2),
  () => () => 1,
  () => (x) => x,
  () => gl.tensor(1),
  () => gl.tensor([NaN, Infinity, -1]),
  () => gl.tensor(new Int32Array([2 ** 31 - 1, -(2 ** 31)])),
  () => gl.tensor(0, { dtype: "int32" }),
  () => gl.tensor([true, false]),
  () => gl.zeros([0]),
  () => gl.zeros([0, 0], { dtype: "int32" }),
  () => gl.zeros([2, 0, 3], { requiresGrad: true }),
  () => gl.zeros([0, 2 ** 31 - 1]),
  () => gl.zeros([2 ** 31 - 1, 0], { requiresGrad: true }),
  () => gl.ones(Array(32).fill(1), { requiresGrad: true }),
  () => gl.ones([2, 2], { dtype: "float64", requiresGrad: true }),
  () => gl.ones([1]).expand([2, 3]),
  () => gl.ones([1, 1, 2, 2]),
  () => [gl.ones([2]), gl.ones([2], { dtype: "bool" })],
  () => {
    const gone = gl.ones([2]);
    gone.dispose();
    return gone;
  },
];

const tables = await Promise.all(files.map(async (file) => (await import(`./tables/${file}`)).default));
const entries = tables.flatMap(Object.entries).filter(([, { args }]) => args);
const isClass = (f) => /^class\b/.test(String(f));

/** `[name, call]` for everything callable in a module and in the modules that it exports. */
function callables(module) {
  return Object.entries(module).flatMap(([name, value]) => {
    if (typeof value === "object") return callables(value);
    return [[name, isClass(value) ? (...args) => new value(...args) : value]];
  });
}

const methods = Object.entries(Object.getOwnPropertyDescriptors(gl.Tensor.prototype)).flatMap(
  ([name, { value, set }]) => {
    const method = name in gl || name === "constructor" ? undefined : (value ?? set);
    return method
      ? [[name, (self, ...args) => method.apply(self instanceof gl.Tensor ? self : gl.ones([2]), args)]]
      : [];
  },
);

/** A valid call with some arguments or options spoiled gets further than one that is all odd. */
function oddArguments(name, d) {
  const spoiled = [];
  const oddity = (place) => {
    const make = d.pick(...ODDITIES);
    spoiled.push(`${place}: ${make}`);
    return make();
  };
  const valid = entries.filter(([entry]) => opOf(entry) === name);
  if (valid.length === 0 || d.uniform() < 0.15) return [range(d.integer(0, 4)).map(oddity), spoiled];
  const args = mapPlain(d.pick(...valid)[1].args(d), (x) => {
    const tensor = d.tensor(gl, x);
    tensor.requiresGrad = x.dtype === "float" && d.flag();
    return tensor;
  });
  for (const _ of range(d.pick(1, 1, 2))) {
    const i = d.integer(0, args.length - 1);
    const options = args[i]?.constructor === Object ? Object.keys(args[i]) : [];
    const option = d.pick(undefined, ...options, ...options);
    if (option) args[i][option] = oddity(option);
    else args[i] = oddity(i);
  }
  return [args, spoiled];
}

const failures = [];
let made = 0;
for (const [name, call] of [...callables(gl), ...methods]) {
  // The engine of this worker is to stay as it is, and only the library constructs errors and graphs.
  if (name === "init" || name === "Graph" || name.endsWith("Error")) continue;
  for (const trial of range(calls)) {
    const [args, spoiled] = oddArguments(name, new Draw(`${seed} ${name} ${trial}`));
    const description = `${name}, trial ${trial}, with ${spoiled.join(", ")}`;
    parentPort.postMessage({ description });
    made++;
    try {
      const results = [await call(...args)].flat().slice(0, 3);
      for (const result of results.filter((result) => result instanceof gl.Tensor)) {
        String(result);
        if (result.requiresGrad) result.sum().backward({ retainGraph: true });
      }
    } catch (error) {
      if (!(error instanceof gl.TensorError) || error.message.includes("has crashed"))
        failures.push(`${description}: ${error}`);
    }
    // After a trap nothing more can be learned.
    if (failures.length > 0 && !works()) parentPort.postMessage({ failures, made });
  }
}
parentPort.postMessage({ failures: works() ? failures : [...failures, "the library no longer works"], made });

function works() {
  try {
    return gl.ones([2], { requiresGrad: true }).sum().requiresGrad;
  } catch {
    return false;
  }
}
