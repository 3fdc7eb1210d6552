// Writes the picture as an SVG file that needs no style sheet, so that slide and drawing programs show it too.

import type { Size } from "./card.ts";
import { set, svg } from "./dom.ts";

const MARGIN = 24;
const PAINT = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray", "stroke-linecap", "opacity"];
const TYPE = ["font-family", "font-size", "font-weight", "font-style", "text-anchor"];
/** Characters that XML cannot hold, even escaped. */
const NOT_XML = /[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

/** Copies an element that is in the page, with its computed styles as attributes. */
function freeze(element: Element): Element[] {
  const style = getComputedStyle(element);
  if (style.display === "none" || element.matches(".fold, title")) return [];
  const copy = element.cloneNode(element.matches("text")) as Element;
  for (const name of copy.getAttributeNames()) if (/^(class|role|aria-|data-)/.test(name)) copy.removeAttribute(name);
  const properties = element.matches("text") ? ["fill", ...TYPE] : element.matches("rect, path") ? PAINT : ["opacity"];
  for (const property of properties) set(copy, { [property]: style.getPropertyValue(property) });
  copy.append(...[...element.children].flatMap(freeze));
  return [copy];
}

export function exportSvg(parts: Element[], [width, height]: Size, background: string): string {
  const box = { x: -MARGIN, y: -MARGIN, width: Math.ceil(width) + 2 * MARGIN, height: Math.ceil(height) + 2 * MARGIN };
  const file = svg(
    "svg",
    { viewBox: Object.values(box).join(" "), width: box.width, height: box.height },
    svg("rect", { ...box, fill: background }),
    ...parts.flatMap(freeze),
  );
  return new XMLSerializer().serializeToString(file).replace(NOT_XML, "\ufffd");
}
