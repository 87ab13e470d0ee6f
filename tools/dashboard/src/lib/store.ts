// An observable value.
import { useLayoutEffect, useState } from "preact/hooks";

export class Store<Value> {
  private listeners = new Set<() => void>();

  constructor(public value: Value) {}

  set(value: Value) {
    this.value = value;
    for (const listener of [...this.listeners]) listener();
  }

  /** Returns an unsubscribe function. */
  listen(listener: () => void) {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }
}

export function useStore<Value>(store: Store<Value>): Value {
  const [, redraw] = useState({});
  useLayoutEffect(() => store.listen(() => redraw({})), [store]);
  return store.value;
}
