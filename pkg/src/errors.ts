// The one error that the library throws.

/** In the order of the engine's `ErrorKind`. */
export const ERROR_KINDS = [
  "shape",
  "dtype",
  "device",
  "argument",
  "data",
  "autodiff",
  "trace",
  "file",
  "memory",
  "callback",
] as const;

export type ErrorKind = (typeof ERROR_KINDS)[number];

/** A mistake in a call. The message names the op, what it expected and what it got. The library works afterwards. */
export class TensorError extends Error {
  override readonly name = "TensorError";
  /** What sort of mistake it was. */
  readonly kind: ErrorKind;

  constructor(message: string, kind: ErrorKind = "argument", options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

/** Throws unless `value` is a function. */
export function expectFunction(op: string, value: unknown): void {
  if (typeof value !== "function") throw new TensorError(`${op}: expected a function, got ${typeof value}`);
}

/** Throws unless `options` is an object with only the `known` keys. Options that reach the engine are checked there. */
export function expectOptions(op: string, options: unknown, known: readonly string[]): void {
  const takes = `the options are { ${known.join(", ")} }`;
  if (typeof options !== "object" || options === null) throw new TensorError(`${op}: ${takes}, got ${String(options)}`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) throw new TensorError(`${op}: unknown option \`${unknown}\`; ${takes}`);
}
