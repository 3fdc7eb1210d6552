// Reaches Node's own modules in a way that bundlers do not follow, as they would an import.

interface NodeModules {
  "node:fs/promises": { readFile(file: URL | string): Promise<BufferSource> };
  "node:worker_threads": { Worker: new (source: string, options: { eval: true; execArgv: [] }) => NodeWorker };
}

interface NodeWorker {
  on(event: "message" | "error", listener: () => void): void;
  postMessage(message: unknown): void;
  unref(): void;
}

/** One of Node's modules, or `undefined` in a browser. */
export function nodeModule<Name extends keyof NodeModules>(name: Name): NodeModules[Name] | undefined {
  const { process } = globalThis as { process?: { getBuiltinModule?(name: Name): NodeModules[Name] } };
  return process?.getBuiltinModule?.(name);
}
