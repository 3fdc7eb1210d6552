// Pans and zooms the picture. It keeps the picture fitted until the user moves it.

import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import type { Size } from "./card.ts";
import { set } from "./dom.ts";
import type { Box } from "./picture.ts";

const PADDING = 20;
/** A small graph grows to fill a projector, up to this. */
const MAX_FIT = 1.75;
/** A picture that runs down the page scrolls rather than shrink below this. */
const MIN_COLUMN_FIT = 0.7;

export class Viewport {
  /** Whether the user has panned or zoomed since the last fit. */
  moved = false;
  /** The size of the stage in pixels. */
  size: Size = [0, 0];
  readonly #zoom = zoom<SVGSVGElement, unknown>();
  readonly #stage: SVGSVGElement;

  constructor(stage: SVGSVGElement, scene: SVGGElement) {
    this.#stage = stage;
    this.#zoom
      .extent(() => [[0, 0], this.size])
      .scaleExtent([0.02, 5])
      .clickDistance(4)
      // Until the graph has focus, the wheel scrolls the page around it. A pinch arrives with the control key.
      .filter((event: MouseEvent) =>
        event.type === "wheel" ? event.ctrlKey || stage.matches(":focus") : !event.button,
      )
      .on("zoom", ({ transform, sourceEvent }: D3ZoomEvent<SVGSVGElement, unknown>) => {
        this.moved ||= Boolean(sourceEvent);
        set(scene, { transform: transform.toString() });
      });
    select(stage).call(this.#zoom).on("dblclick.zoom", null);
  }

  /** The space that a picture can fill. */
  get room(): Size {
    return [Math.max(this.size[0] - 2 * PADDING, 1), Math.max(this.size[1] - 2 * PADDING, 1)];
  }

  /** Centres a picture of this size. With `column`, a tall one shows from its top instead of shrinking. */
  fit([width, height]: Size, column: boolean): void {
    const [across, tall] = [this.room[0] / width, this.room[1] / height];
    const scale = Math.min(across, column ? Math.max(tall, MIN_COLUMN_FIT) : tall, MAX_FIT);
    this.#place((this.size[0] - width * scale) / 2, Math.max((this.size[1] - height * scale) / 2, PADDING), scale);
    this.moved = false;
  }

  zoomBy(factor: number): void {
    this.#zoom.scaleBy(select(this.#stage), factor);
    this.moved = true;
  }

  /** Pans just far enough to bring a box into view. */
  show(box: Box): void {
    const { x, y, k } = zoomTransform(this.#stage);
    const nudge = (offset: number, start: number, length: number, room: number) =>
      Math.max(Math.min(offset, room - PADDING / 2 - (start + length) * k), PADDING / 2 - start * k);
    this.#place(nudge(x, box.x, box.width, this.size[0]), nudge(y, box.y, box.height, this.size[1]), k);
  }

  /** Pans so that what was at `before` in the old picture, and is at `after` in the new, stays put on screen. */
  follow(before: Box, after: Box): void {
    this.#zoom.translateBy(select(this.#stage), before.x - after.x, before.y - after.y);
  }

  #place(x: number, y: number, scale: number): void {
    this.#zoom.transform(select(this.#stage), zoomIdentity.translate(x, y).scale(scale));
  }
}
