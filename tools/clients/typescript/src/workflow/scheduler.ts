// Chooses which of a run's pending operations completes next.
// Results are released one at a time in history order, so a replay takes the same branches as the first execution.
import type { HistoryEntry } from "../types.js";
import { appendItem, noItems } from "./arrays.js";
import { Heap } from "./heap.js";
import type { History } from "./history.js";
import type { ChildCall, Operation, SignalWait } from "./operations.js";

/** `key` is a result's order, or a due time. */
type Slot = { key: number; operation: Operation };
const compareSlots = (left: Slot, right: Slot) => left.key - right.key || left.operation.index - right.operation.index;

export class Scheduler {
  /** The number of operations that the function awaits. */
  pendingCount = 0;
  signalWaits?: Set<SignalWait>;
  /** By the child's id. */
  childCalls?: Map<string, ChildCall>;
  /** By name. Only a pending operation keeps its value, because deleting a map's last key reallocates the map. */
  readonly #operations = new Map<string, Operation | undefined>();
  readonly #completed = new Heap(compareSlots);
  readonly #due = new Heap(compareSlots);
  #unstarted: Operation[] = noItems;
  #uninterruptibleCount = 0;
  /** The last released step that is not `done`. */
  #lastFailure?: string;
  /** The function reacts to one result at a time. This is that step if it is not `done`, or its cause. */
  #currentCause?: string;

  constructor(private readonly history: History) {}

  /** Whether an interrupt request is waiting to be raised in the function. */
  get isInterruptDue(): boolean {
    return this.history.interruptTime !== undefined && !this.history.hasInterruptedStep && this.#uninterruptibleCount === 0;
  }

  hasName(name: string): boolean {
    return this.#operations.has(name);
  }

  findPending(name: string): Operation | undefined {
    return this.#operations.get(name);
  }

  listPending(): Operation[] {
    return [...this.#operations.values()].filter((operation) => operation !== undefined);
  }

  add(operation: Operation): void {
    operation.index = this.#operations.size;
    // An uninterruptible step is compensation even if it follows the result of a concurrent operation.
    operation.cause = operation.isInterruptible ? this.#currentCause : this.#lastFailure;
    this.#operations.set(operation.name, operation);
    this.pendingCount++;
    if (!operation.isInterruptible) this.#uninterruptibleCount++;
    if (this.history.results.has(operation.name)) this.notifyResult(operation.name);
    else this.#unstarted = appendItem(this.#unstarted, operation);
  }

  remove(operation: Operation): void {
    operation.isPending = false;
    this.#operations.set(operation.name, undefined);
    this.pendingCount--;
    if (!operation.isInterruptible) this.#uninterruptibleCount--;
    this.signalWaits?.delete(operation as SignalWait);
  }

  /** Whether `operation` is still awaited and has no result. */
  isUnresolved({ name, isPending }: Operation): boolean {
    return isPending && !this.history.results.has(name);
  }

  schedule(operation: Operation): void {
    const key = operation.getDueTime();
    if (key !== undefined) this.#due.push({ key, operation });
  }

  notifyResult(name: string): void {
    const operation = this.findPending(name);
    if (operation) this.#completed.push({ key: this.history.results.get(name)!.order, operation });
  }

  addEntries(entries: HistoryEntry[]): void {
    const newEntries = entries.filter((entry) => this.history.addEntry(entry));
    for (const entry of newEntries) {
      if (entry.type === "checkpoint" && entry.status !== "waiting") this.notifyResult(entry.name);
      const childCall = entry.type === "child" && this.childCalls?.get(entry.task);
      if (childCall) this.schedule(childCall);
    }
    const signalNames = new Set(newEntries.map((entry) => entry.type === "signal" && entry.name));
    for (const wait of this.signalWaits ?? []) if (signalNames.has(wait.signalName)) this.schedule(wait);
  }

  /** Returns the earliest due time, after discarding the outdated slots before it. */
  findNextDueTime(): number | undefined {
    for (let slot; (slot = this.#due.peek()); ) {
      const isUnresolved = this.isUnresolved(slot.operation);
      if (isUnresolved && slot.operation.getDueTime() === slot.key) return slot.key;
      this.#due.pop();
      // Another wait has consumed the signal, or another worker has stored a later timer.
      if (isUnresolved) this.schedule(slot.operation);
    }
    return undefined;
  }

  /** Settles the next operation that can complete. Returns false if there is none. */
  releaseNextResult(): boolean {
    for (;;) {
      const operation = this.#completed.pop()?.operation;
      if (operation?.isPending) return this.#release(operation);
      if (!operation && !this.#advanceOperations()) return false;
    }
  }

  #release(operation: Operation): true {
    const checkpoint = this.history.consumeResult(operation.name);
    this.remove(operation);
    if (checkpoint.status === "done") this.#currentCause = checkpoint.cause;
    else this.#currentCause = this.#lastFailure = operation.name;
    operation.settle(checkpoint);
    return true;
  }

  /** Begins the new operations, and lets the earliest due one proceed. Returns false if none is due. */
  #advanceOperations(): boolean {
    for (const operation of this.#unstarted) if (this.isUnresolved(operation)) operation.begin();
    this.#unstarted = noItems;
    // What happened before an interrupt request still counts; the children that it stopped do not.
    const timeLimit = this.isInterruptDue ? this.history.interruptTime! - 1 : this.history.now;
    if ((this.findNextDueTime() ?? Infinity) > timeLimit) return false;
    this.#due.pop()!.operation.proceed();
    return true;
  }
}
