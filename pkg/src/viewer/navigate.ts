// Finds the card that an arrow key leads to.

import type { Item } from "./outline.ts";
import type { Picture } from "./picture.ts";

export const ARROWS = new Map<string, [x: number, y: number]>([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

/** Along the flow a key follows an edge, even round the end of a row. Otherwise it goes to the nearest card that way. */
export function neighbour(picture: Picture, from: Item, [x, y]: [number, number], down: boolean): Item | undefined {
  const centre = (item: Item) => {
    const box = picture.boxes.get(item)!;
    return [box.x + box.width / 2, box.y + box.height / 2];
  };
  const ahead = (item: Item) => (centre(item)[0] - centre(from)[0]) * x + (centre(item)[1] - centre(from)[1]) * y;
  const aside = (item: Item) => (centre(item)[0] - centre(from)[0]) * y + (centre(item)[1] - centre(from)[1]) * x;
  const flow = down ? y : x;
  const linked = picture.edges.flatMap((edge) => {
    if (flow > 0 && edge.from === from) return edge.to;
    return flow < 0 && edge.to === from ? edge.from : [];
  });
  const candidates = linked.length > 0 ? linked : [...picture.cards.keys()].filter((item) => ahead(item) > 1);
  const distance = (item: Item) => Math.abs(ahead(item)) + 3 * Math.abs(aside(item));
  return candidates.sort((a, b) => distance(a) - distance(b))[0];
}
