// Lists that allocate little while they have at most one item. A run has several, and thousands of runs are in memory.

/** The empty list. The functions here never modify it. */
export const noItems: never[] = [];

/** Returns `items` with `item` appended. A push to an empty array would allocate 17 elements. */
export function appendItem<Item>(items: Item[], item: Item): Item[] {
  if (items.length === 0) return [item];
  items.push(item);
  return items;
}

/** Returns the items after the first `count`, and leaves `items` unchanged. */
export function removeItems<Item>(items: Item[], count: number): Item[] {
  return count === 0 ? items : count === items.length ? noItems : items.slice(count);
}
