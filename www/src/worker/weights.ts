// Gathers everything trainable that the code has named.
import * as gl from "gradlens";
import { isParameter, type Runtime } from "./runtime.ts";

interface Holder {
  name: string;
  parameters: gl.Tensor[];
  state(): Record<string, gl.Tensor>;
}

/** The outermost modules, and the parameters that belong to none. */
export function weightHolders({ containers, tensors, sites }: Runtime): Holder[] {
  const loose = [...tensors].flatMap(([site, tensor]) => holdersOf(sites[site].name as string, tensor));
  const held = [...containers].flatMap(([name, value]) => holdersOf(name, value));
  const seen = new Set<gl.Tensor>();
  return [...held, ...loose]
    .sort((a, b) => b.parameters.length - a.parameters.length)
    .filter(({ parameters }) => {
      const before = seen.size;
      for (const parameter of parameters) seen.add(parameter);
      return seen.size > before;
    });
}

/** A lone module keeps PyTorch's keys. Otherwise each key starts with its variable's name. */
export function weightsOf(runtime: Runtime): Record<string, gl.Tensor> {
  const holders = weightHolders(runtime);
  const entries = holders.flatMap(({ name, state }) =>
    Object.entries(state()).map(([key, tensor]) => [
      key ? (holders.length > 1 ? `${name}.${key}` : key) : name,
      tensor,
    ]),
  );
  return Object.fromEntries(entries);
}

function holdersOf(name: string, value: unknown): Holder[] {
  if (Array.isArray(value)) return value.flatMap((item, at) => holdersOf(`${name}.${at}`, item));
  if (value instanceof gl.nn.Module)
    return [{ name, parameters: [...value.parameters()], state: () => value.stateDict() }];
  return isParameter(value) ? [{ name, parameters: [value], state: () => ({ "": value.detach() }) }] : [];
}
