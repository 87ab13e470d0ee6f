// Limits a long list to its latest items, until the user asks for more.
import { useState } from "preact/hooks";
import { Button } from "./overlays";

const initialCount = 500;

export function useLatestItems<Item>(items: Item[], noun: string) {
  const [count, setCount] = useState(initialCount);
  return {
    shownItems: items.slice(-count),
    showEarlierButton: items.length > count && <Button small run={() => setCount(4 * count)}>{`Show earlier ${noun}`}</Button>,
  };
}
