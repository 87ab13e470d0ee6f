// A worker's copy of a run's history, indexed for replay.
import type { Checkpoint, ChildEntry, HistoryEntry, SignalEntry } from "../types.js";

type Result = { order: number; checkpoint: Checkpoint };
const consumedResult: Result = { order: -1, checkpoint: { name: "", kind: "step", status: "done" } };

export class History {
  /** The `seq` up to which every entry has been added. */
  cursor = 0;
  /** The server's time, up to which every entry has been added. */
  now = 0;
  /** The time of the interrupt request, if there is one. */
  interruptTime?: number;
  hasInterruptedStep = false;
  /** By step name. `order` is the position among the results. */
  readonly results = new Map<string, Result>();
  // Most runs need none of the remaining maps, and thousands of runs are in memory, so each is created on first use.
  /** The latest `waiting` checkpoint, by step name. */
  timers?: Map<string, Checkpoint>;
  children?: Map<string, ChildEntry>;
  /** By step name: how many restarts have discarded the step together with its cause. */
  discardCounts?: Map<string, number>;
  /** By name, then by `seq`. */
  #unconsumedSignals?: Map<string, Map<number, SignalEntry>>;
  #signalNames?: Map<number, string>;
  #clockOffset = 0;

  /** `receivedAt` is the `performance.now()` at which `now` arrived. */
  setTime(now: number, receivedAt: number): void {
    this.now = Math.max(this.now, now);
    this.#clockOffset = now - receivedAt;
  }

  estimateServerTime(): number {
    return Math.ceil(performance.now() + this.#clockOffset);
  }

  getOldestSignal(name: string): SignalEntry | undefined {
    return this.#unconsumedSignals?.get(name)?.values().next().value;
  }

  /** Returns false if the server would drop `checkpoint` as a duplicate. */
  addCheckpoint(checkpoint: Checkpoint): boolean {
    const { name, status, signal } = checkpoint;
    if (this.results.has(name)) return false;
    if (status === "waiting") {
      const isNew = (checkpoint.wait ?? 1) > this.getWaitCount(name);
      if (isNew) (this.timers ??= new Map()).set(name, checkpoint);
      return isNew;
    }
    this.results.set(name, { order: this.results.size, checkpoint });
    this.hasInterruptedStep ||= status === "interrupted";
    if (signal !== undefined) this.#unconsumedSignals?.get(this.#signalNames!.get(signal)!)?.delete(signal);
    return true;
  }

  /** Keeps only the name, because each result is read once and a suspended run stays in memory. */
  consumeResult(name: string): Checkpoint {
    const { checkpoint } = this.results.get(name)!;
    this.results.set(name, consumedResult);
    return checkpoint;
  }

  getWaitCount(name: string): number {
    const timer = this.timers?.get(name);
    return timer ? (timer.wait ?? 1) : 0;
  }

  /** Returns false if `entry` is already known. */
  addEntry(entry: HistoryEntry): boolean {
    if (entry.seq <= this.cursor) return false;
    if (entry.type === "checkpoint") return this.addCheckpoint(entry);
    if (entry.type === "interrupt") this.interruptTime ??= entry.at;
    if (entry.type === "child" && !this.children?.has(entry.task)) (this.children ??= new Map()).set(entry.task, entry);
    if (entry.type === "discarded") (this.discardCounts ??= new Map()).set(entry.name, (this.discardCounts.get(entry.name) ?? 0) + 1);
    if (entry.type === "signal") {
      (this.#signalNames ??= new Map()).set(entry.seq, entry.name);
      (this.#unconsumedSignals ??= new Map()).set(entry.name, (this.#unconsumedSignals.get(entry.name) ?? new Map()).set(entry.seq, entry));
    }
    return true;
  }
}
