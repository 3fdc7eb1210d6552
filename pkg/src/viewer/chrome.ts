// The fixed parts around the picture: the hatch pattern, the legend and the zoom buttons.

import { html, svg } from "./dom.ts";

/** The pattern that marks NaN. */
export function hatching(): SVGDefsElement {
  const tile = { id: "hatch", width: 7, height: 7, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
  return svg("defs", {}, svg("pattern", tile, svg("path", { d: "M3.5 0v7" })));
}

export function footer(actions: { zoomOut(): void; fit(): void; zoomIn(): void }): HTMLElement {
  const button = (label: string, icon: string, action: () => void) => {
    const picture = svg("svg", { width: 14, height: 14, "aria-hidden": true }, svg("path", { d: icon }));
    const element = html("button", { type: "button", "aria-label": label, title: label }, picture);
    element.addEventListener("click", action);
    return element;
  };
  const legend = html(
    "div",
    { class: "legend", "aria-hidden": true },
    html("span", {}, "−", html("i", { class: "ramp" }), "+"),
    html("span", {}, html("b", {}, "∇"), "gradient"),
    html("span", {}, html("i", { class: "wedge" }), "gradient size"),
  );
  const zoom = html(
    "div",
    { class: "zoom" },
    button("Zoom out", "M2 7h10", actions.zoomOut),
    button("Fit the graph", "M1.5 5V1.5H5M9 1.5h3.5V5M12.5 9v3.5H9M5 12.5H1.5V9", actions.fit),
    button("Zoom in", "M2 7h10M7 2v10", actions.zoomIn),
  );
  return html("div", { class: "footer", part: "footer" }, legend, zoom);
}
