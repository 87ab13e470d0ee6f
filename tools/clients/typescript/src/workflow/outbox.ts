// The checkpoints of a run that the server has not acknowledged.
import type { Checkpoint } from "../types.js";
import { appendItem, noItems, removeItems } from "./arrays.js";

const reportCheckpointsMax = 1000;
const reportCharactersTarget = 1 << 20;

export class Outbox {
  #texts: string[] = noItems;

  get length(): number {
    return this.#texts.length;
  }

  /** Serializes now, because the function may mutate the value afterwards. */
  add(checkpoint: Checkpoint): void {
    const { name, kind, status, value, started_at, cause } = checkpoint;
    // The most frequent kind and status are the protocol's defaults.
    this.#texts = appendItem(this.#texts, JSON.stringify(kind === "step" && status === "done" ? { name, value, started_at, cause } : checkpoint));
  }

  /** Returns how many of the oldest checkpoints fit in one report. */
  getBatchLength(): number {
    let count = 0;
    for (let size = 0; count < Math.min(this.length, reportCheckpointsMax) && size < reportCharactersTarget; ) size += this.#texts[count++].length;
    return count;
  }

  /** Returns a report's member for the oldest `count` checkpoints. */
  encodeMember(count: number): string {
    return count ? `,"checkpoints":[${count === 1 ? this.#texts[0] : this.#texts.slice(0, count).join()}]` : "";
  }

  remove(count: number): void {
    this.#texts = removeItems(this.#texts, count);
  }
}
