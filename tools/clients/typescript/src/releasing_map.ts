// A map whose deleted values can be collected at once.
// V8 links each outgrown table of a Map to the next one, and leaves its entries in it. In a long-lived Map with many deletions,
// that keeps deleted values until a full garbage collection. Here it keeps only their empty slots.

export class ReleasingMap<Key, Value> {
  readonly #slots = new Map<Key, { value?: Value }>();

  get size(): number {
    return this.#slots.size;
  }

  get(key: Key): Value | undefined {
    return this.#slots.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.#slots.set(key, { value });
  }

  /** Returns false if `key` has no value. */
  delete(key: Key): boolean {
    const slot = this.#slots.get(key);
    if (slot) slot.value = undefined;
    return this.#slots.delete(key);
  }

  listValues(): Value[] {
    return Array.from(this.#slots.values(), (slot) => slot.value!);
  }
}
