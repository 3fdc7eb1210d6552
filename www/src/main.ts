// Puts the page together, and handles what belongs to no one panel: keys, dropped files and the address.
import { html, nothing, render } from "lit-html";
import { classMap } from "lit-html/directives/class-map.js";
import { openAddress } from "./documents.ts";
import { codePanel } from "./panels/code.ts";
import { diagnosisPanel } from "./panels/diagnosis.ts";
import { drawerPanel } from "./panels/drawer.ts";
import { graphPanel } from "./panels/graph.ts";
import { header, setPresenting, tabs } from "./panels/header.ts";
import { inspectorPanel } from "./panels/inspector.ts";
import { sliders } from "./panels/sliders.ts";
import { timelinePanel } from "./panels/timeline.ts";
import { currentPosition, moveBy, moveTo, timelineLength, toggleTimeline } from "./selection.ts";
import { onUpdate, state, update } from "./state.ts";
import { addFiles } from "./transfer.ts";

function draw(): void {
  const { isPresenting, tab } = state;
  document.documentElement.style.colorScheme = state.isDark ? "dark" : "light";
  const page = html`<div class=${classMap({ page: true, presenting: isPresenting, [`shows-${tab}`]: true })}>
    ${header()}
    <main>
      ${isPresenting ? nothing : tabs()}
      <div class="panels">${codePanel()}${graphPanel()}${inspectorPanel()}</div>
      ${isPresenting ? sliders() : nothing}
      ${timelinePanel()}${diagnosisPanel()}${drawerPanel()}
      <div class="toast" role="status">${state.toast ? html`<p>${state.toast}</p>` : nothing}</div>
    </main>
    ${state.isDraggingFile ? html`<div class="drop">Drop a CSV, .npy, .safetensors or image file</div>` : nothing}
  </div>`;
  render(page, document.getElementById("app") as HTMLElement);
}

/** A page opens at the end of its timeline, so a clicker's first press starts from the beginning. */
function stepForward(): void {
  if (state.position === null && currentPosition() === timelineLength()) moveTo(0);
  else moveBy(1);
}

const KEYS: Record<string, () => void> = {
  ArrowRight: stepForward,
  PageDown: stepForward,
  ArrowLeft: () => moveBy(-1),
  PageUp: () => moveBy(-1),
  Home: () => moveBy(-Infinity),
  End: () => moveBy(Infinity),
  " ": toggleTimeline,
};

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && state.isPresenting && !event.defaultPrevented) setPresenting(false);
  const target = event.composedPath()[0] as HTMLElement;
  const isClicker = event.key.startsWith("Page") && state.isPresenting && !target.isContentEditable;
  const takers = `input, select, .scroll, .drawer, .body, .menu, table${event.key === " " ? ", button, a" : ""}`;
  const isTaken = event.defaultPrevented || target.isContentEditable || target.closest(takers);
  if (!Object.hasOwn(KEYS, event.key) || event.altKey || event.ctrlKey || event.metaKey || (isTaken && !isClicker))
    return;
  event.preventDefault();
  KEYS[event.key]();
});

// Caught on the way down, since the editor would otherwise paste a dropped file into the code.
for (const type of ["dragover", "dragleave", "drop"] as const) {
  const handle = (event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    update({ isDraggingFile: type === "dragover" });
    if (type === "drop") addFiles([...event.dataTransfer.files]);
  };
  addEventListener(type, handle, { capture: true });
}

addEventListener("hashchange", openAddress);
onUpdate(draw);
openAddress();
