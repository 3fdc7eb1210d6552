// Makes and updates DOM nodes. Text only ever goes in as text, so no name can become markup.

type Attributes = Record<string, string | number | boolean | undefined>;
type Child = Node | string | false | undefined;

/** Sets the attributes that differ, and removes those that are `undefined`. */
export function set(element: Element, attributes: Attributes): void {
  for (const name in attributes) {
    const value = attributes[name];
    if (value === undefined) element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, String(value));
  }
}

/** Sets an element's text if it differs. */
export function write(element: Element, text: string): void {
  const existing = element.firstChild;
  if (!existing) element.textContent = text;
  else if (existing.nodeValue !== text) existing.nodeValue = text;
}

function fill<Made extends Element>(element: Made, attributes: Attributes, children: Child[]): Made {
  set(element, attributes);
  for (const child of children) if (child) element.append(child);
  return element;
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
) {
  return fill(document.createElement(tag), attributes, children);
}

/** Measures text without touching the page's layout. */
export class Ruler {
  readonly #context = document.createElement("canvas").getContext("2d")!;
  readonly #widths = new Map<string, number>();
  readonly #family: string;

  constructor(family: string) {
    this.#family = family;
  }

  /** `font` is a weight and a size, such as `600 15px`. */
  width(text: string, font: string): number {
    const key = `${font} ${text}`;
    if (!this.#widths.has(key)) {
      if (this.#widths.size > 10_000) this.#widths.clear();
      this.#context.font = `${font} ${this.#family}`;
      this.#widths.set(key, this.#context.measureText(text).width);
    }
    return this.#widths.get(key)!;
  }

  /** The text, with its middle cut out if it is wider than `room`: the ends are what tell `a.0.bias` from `a.1.bias`. */
  fit(text: string, font: string, room: number): string {
    if (this.width(text, font) <= room) return text;
    const letters = [...text];
    for (let kept = Math.min(letters.length - 1, 40); kept > 1; kept--) {
      const cut = `${letters.slice(0, kept >> 1).join("")}…${letters.slice(-Math.ceil(kept / 2)).join("")}`;
      if (this.width(cut, font) <= room) return cut;
    }
    return "…";
  }
}
