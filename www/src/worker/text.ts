// Words for the page: console lines and error messages.
import * as gl from "gradlens";
import { LIMITS } from "../sandbox/limits.ts";

export function clip(text: string): string {
  return text.length > LIMITS.text ? `${text.slice(0, LIMITS.text - 1)}…` : text;
}

export function describeError(error: unknown): string {
  return error instanceof Error ? String(error.message) : `The code threw ${describe(error)}.`;
}

function describe(value: unknown, depth = 0): string {
  if (typeof value !== "object" || !value || value instanceof gl.Tensor || value instanceof Error) return String(value);
  if (depth > 2) return "…";
  const MAX_ITEMS = 50;
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    const list = value as unknown[];
    const items = Array.from(list.slice(0, MAX_ITEMS), (item) => describe(item, depth + 1));
    return `[${items.join(", ")}${list.length > MAX_ITEMS ? ", …" : ""}]`;
  }
  const entries = Object.entries(value).slice(0, MAX_ITEMS);
  return `{ ${entries.map(([key, item]) => `${key}: ${describe(item, depth + 1)}`).join(", ")} }`;
}

/** The code's `console`. It keeps the first lines of each frame, and counts the rest. */
export class Log {
  private lines: string[] = [];
  private dropped = 0;

  readonly write = (...values: unknown[]): void => {
    if (this.lines.length < LIMITS.logLines) this.lines.push(clip(values.map((value) => describe(value)).join(" ")));
    else this.dropped++;
  };

  take(): { lines: string[]; dropped: number } {
    const { lines, dropped } = this;
    this.lines = [];
    this.dropped = 0;
    return { lines, dropped };
  }
}
