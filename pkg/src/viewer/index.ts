// `gradlens/viewer`: defines <gradlens-graph>, and exports what a page needs to show snapshots in the same way.

import { GraphElement } from "./element.ts";

export { type ChainRule, chainRule, derivativeName, expressionOf, nameOf } from "../graph/describe.ts";
export { formatNumber, formatShape, formatSummary } from "../graph/format.ts";
export * from "../graph/snapshot.ts";
export { type Rgb, signedColor } from "./color.ts";
export { parseSnapshot } from "./parse.ts";
export { gradientAt, type Reading, valueAt } from "./timeline.ts";
export { GraphElement };

declare global {
  interface HTMLElementTagNameMap {
    "gradlens-graph": GraphElement;
  }
  interface GlobalEventHandlersEventMap {
    /** The user selected a node in a `<gradlens-graph>`, or cleared the selection. */
    nodeselect: CustomEvent<{ id: number | null }>;
  }
}

if (globalThis.customElements && !customElements.get("gradlens-graph")) {
  customElements.define("gradlens-graph", GraphElement);
}
