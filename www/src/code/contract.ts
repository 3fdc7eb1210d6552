// What rewritten code and the worker's runtime agree on.
import type { Range } from "./syntax.ts";

/** The variable through which rewritten code reaches its `Runtime`. */
export const RUNTIME = "$gradlens";

/** A place in the code. Rewritten code, graph nodes and errors refer to one by its index. */
export interface Site extends Range {
  line: number;
  /** The variable that is bound here, or the function or loop that starts here. */
  name?: string;
  /** The method that is called here, unless the code itself defines one of that name. */
  method?: string;
}

export interface Instrumented {
  code: string;
  sites: Site[];
}

/** What an operator met when the code ran. It decides how the operator is written in a downloaded module. */
export const Operand = { plain: 1, tensor: 2, parameter: 4 } as const;
