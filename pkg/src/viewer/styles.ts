// The element's style sheet. Light and dark follow the `color-scheme` that it inherits.

import { SCALE } from "./color.ts";

const scale = (end: keyof typeof SCALE.light) => `light-dark(rgb(${SCALE.light[end]}), rgb(${SCALE.dark[end]}))`;

export const STYLES = `
:host {
  --ground: var(--gradlens-background, light-dark(#fbfbfc, #14161b));
  --card: light-dark(#fff, #1d2028);
  --leaf: light-dark(#f2f4f7, #282c37);
  --frame: light-dark(#4a5a780b, #b4c4e60a);
  --rule: light-dark(#cfd4dd, #3d4352);
  --wire: light-dark(#939bab, #69728a);
  --ink: light-dark(#1b1f29, #edeff4);
  --muted: light-dark(#5a6375, #a3abbd);
  --gradient: light-dark(#7a4fd8, #b197fc);
  --fault: light-dark(#c9252d, #ff7b7b);
  --warning: light-dark(#8f5f00, #f0c04e);
  --negative: ${scale("negative")};
  --positive: ${scale("positive")};
  --zero: ${scale("zero")};
  display: block;
  height: 26rem;
  background: var(--ground);
  color: var(--ink);
  font: 400 13px var(--gradlens-font, system-ui, sans-serif);
  font-variant-numeric: tabular-nums;
  contain: content;
}
:host([hidden]), [hidden] { display: none !important; }
button { font: inherit; color: inherit; background: none; border: 0; padding: 0; cursor: pointer; }
:focus-visible { outline: 2px solid var(--gradient); outline-offset: -2px; }

.drawing { display: grid; grid-template: minmax(0, 1fr) auto / minmax(0, 1fr); height: 100%; }
.stage { width: 100%; height: 100%; cursor: grab; user-select: none; -webkit-user-select: none; touch-action: none; }
.stage:active { cursor: grabbing; }
.stage:focus:not(:focus-visible) { outline: none; }
text { fill: var(--ink); text-rendering: geometricPrecision; }

.card { cursor: pointer; }
.body { fill: var(--card); stroke: var(--rule); stroke-width: 1.25; }
.leaf > .body { fill: var(--leaf); }
.backward > .body { stroke: var(--gradient); stroke-opacity: .6; }
.card:hover > .body { stroke: var(--muted); }
.card[data-pending] > .body { fill: var(--ground); stroke-dasharray: 4 3; }
.card[data-pending] > .title { fill: var(--muted); }
.card[data-alarm] { --alarm: var(--fault); }
.card:is([data-alarm=exploding], [data-alarm=vanishing]) { --alarm: var(--warning); }
.card[data-alarm] > .body { stroke: var(--alarm); }
.card[data-current] > .body { stroke: var(--gradient); stroke-opacity: 1; stroke-width: 3; }
.card[data-current=forward] > .body { stroke: var(--muted); }
.card[aria-selected=true] > .body { stroke: var(--ink); stroke-opacity: 1; stroke-width: 2.5; }
.title { font-size: 16px; font-weight: 600; text-anchor: middle; }
.note { font-size: 12px; fill: var(--muted); text-anchor: middle; }

.well { fill: var(--zero); }
.leaf .well { fill: var(--card); }
.number { font-size: 15px; font-weight: 500; text-anchor: end; }
.number.small { font-size: 12.5px; }
.mark { font-size: 13px; font-weight: 600; fill: var(--gradient); }
.negative { fill: var(--negative); }
.positive { fill: var(--positive); }
.nan { fill: url(#hatch); }
.thumbnail { shape-rendering: crispEdges; }
#hatch path { stroke: var(--fault); stroke-opacity: .35; stroke-width: 2.5; }
.band:is(.pending, .none, .zero) > .thumbnail { display: none; }
.band:is(.pending, .none) > text { fill: var(--muted); font-weight: 400; }
.band.pending > .well { fill: none; stroke: var(--rule); stroke-dasharray: 3 3; }
.band.none > .well { fill: none; }
.band.none > .number { font-size: 12px; font-style: italic; }
.band.zero > .well { stroke: var(--wire); }

:is(.badge, .callout) text { font-size: 13px; font-weight: 600; fill: var(--card); text-anchor: middle; }
.badge rect { fill: var(--alarm); }
.callout rect { fill: var(--gradient); }
.frame > rect { fill: var(--frame); stroke: var(--rule); }
.frame.formula > rect { stroke-dasharray: 6 4; }
.frame > text { font-size: 13px; font-weight: 600; fill: var(--muted); }
g.fold { cursor: pointer; fill: var(--card); stroke: var(--wire); }
g.fold path { stroke: var(--muted); stroke-width: 1.5; stroke-linecap: round; }
g.fold:hover { stroke: var(--ink); }
.reach { fill: transparent; stroke: none; }

.edge { --edge: var(--wire); }
.line { fill: none; stroke: var(--edge); }
.tip { fill: var(--edge); }
.edge.pending { --edge: var(--rule); }
.edge.pending > .line { stroke-dasharray: 4 4; }
.edge.gradient { --edge: light-dark(#ab8fea, #8672c4); }
.edge.zero > .line { stroke: var(--gradient); stroke-dasharray: .1 5; stroke-linecap: round; stroke-width: 2; }
.edge.current { --edge: var(--gradient); }
.edge.current.value { --edge: var(--ink); }
.edge.broken { --edge: var(--fault); }
.edge.current:is(.gradient, .broken) > .line { stroke-dasharray: 8 3; }
@media (prefers-reduced-motion: no-preference) {
  .edge.current:is(.gradient, .broken) > .line { animation: back 1.2s ease-out; }
}
@keyframes back { from { stroke-dashoffset: -44; } }

.footer { container-type: inline-size; display: flex; align-items: center; gap: 12px; padding: 0 8px 8px 14px; }
.legend { display: flex; flex: 1; flex-wrap: wrap; gap: 2px 16px; color: var(--muted); font-size: 12px; }
.legend span { display: flex; align-items: center; gap: 5px; white-space: nowrap; }
@container (width < 400px) { .legend span:last-child { display: none; } }
.legend b { color: var(--gradient); }
.ramp { width: 44px; height: 8px; border-radius: 4px; background: linear-gradient(90deg, var(--negative), var(--zero), var(--positive)); }
.wedge { width: 28px; height: 7px; background: var(--gradient); opacity: .7; clip-path: polygon(0 45%, 100% 0, 100% 100%, 0 55%); }
.zoom { display: flex; border: 1px solid var(--rule); border-radius: 8px; background: var(--card); color: var(--muted); }
.zoom button { display: grid; place-items: center; width: 30px; height: 28px; border-radius: 7px; }
.zoom button:hover { background: var(--leaf); color: var(--ink); }
.zoom svg { fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round; }

.listing { height: 100%; overflow: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
th, td { padding: 4px 10px; text-align: start; white-space: nowrap; border-bottom: 1px solid var(--leaf); }
thead th { position: sticky; top: 0; background: var(--ground); color: var(--muted); font-size: 12px; font-weight: 600; }
thead th:first-child { padding-inline-start: 31px; }
tr > :is(:nth-child(2), :nth-child(3)) { text-align: end; }
td:nth-child(n + 4) { color: var(--muted); max-width: 14em; overflow: hidden; text-overflow: ellipsis; }
td:last-child { color: var(--fault); }
tbody tr { cursor: pointer; }
tbody tr:hover, tr.selected { background: var(--leaf); }
tr.selected th { box-shadow: inset 3px 0 var(--gradient); }
.name { font-weight: 600; min-width: 24px; min-height: 24px; max-width: 16em; overflow: hidden; text-overflow: ellipsis; text-align: start; vertical-align: middle; }
button.fold, .fold-space { display: inline-block; width: 24px; height: 24px; color: var(--muted); vertical-align: middle; }
button.fold::before { content: "+"; }
button.fold[aria-expanded=true]::before { content: "−"; }
`;
