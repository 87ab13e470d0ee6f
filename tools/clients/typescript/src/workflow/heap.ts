// A binary min-heap.
import { appendItem, noItems } from "./arrays.js";

export class Heap<Item> {
  #items: Item[] = noItems;

  /** `compare` is as for `Array.prototype.sort`. */
  constructor(private readonly compare: (left: Item, right: Item) => number) {}

  peek(): Item | undefined {
    return this.#items.at(0);
  }

  push(item: Item): void {
    const items = (this.#items = appendItem(this.#items, item));
    let index = items.length - 1;
    for (let parent; index > 0 && this.compare(item, items[(parent = (index - 1) >> 1)]) < 0; index = parent) items[index] = items[parent];
    items[index] = item;
  }

  pop(): Item | undefined {
    const items = this.#items;
    if (items.length < 2) {
      this.#items = noItems;
      return items.at(0);
    }
    const first = items[0];
    const last = items.pop()!;
    let index = 0;
    for (let child; (child = 2 * index + 1) < items.length; index = child) {
      if (child + 1 < items.length && this.compare(items[child + 1], items[child]) < 0) child++;
      if (this.compare(last, items[child]) <= 0) break;
      items[index] = items[child];
    }
    items[index] = last;
    return first;
  }
}
