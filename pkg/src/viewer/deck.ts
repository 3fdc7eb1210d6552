// Keeps cards from one picture to the next. Making and styling them is most of the cost of drawing after an edit.

import { Card, type Form } from "./card.ts";
import { type Ruler, svg } from "./dom.ts";
import type { Item } from "./outline.ts";

export class Deck {
  readonly element = svg("g");
  #cards = new Map<string, Card>();

  /** Makes the element hold one card for each item, in order. Cards that are still in order are not touched. */
  deal(forms: Map<Item, Form>, ruler: Ruler): Map<Item, Card> {
    const kept = new Map<string, Card>();
    const dealt = new Map<Item, Card>();
    for (const [item, form] of forms) {
      const key = item.key + JSON.stringify(form);
      const card = this.#cards.get(key) ?? new Card(form, ruler);
      this.#cards.delete(key);
      kept.set(key, card);
      dealt.set(item, card);
    }
    for (const unused of this.#cards.values()) unused.element.remove();
    this.#cards = kept;
    let next = this.element.firstChild;
    for (const { element } of dealt.values()) {
      if (element === next) next = element.nextSibling;
      else this.element.insertBefore(element, next);
    }
    return dealt;
  }
}
