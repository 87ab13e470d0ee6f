// Detects an operation that a workflow function never awaits.
import { appendItem, noItems } from "./arrays.js";

export class TrackedPromise<Value> extends Promise<Value> {
  isAwaited = false;
  /** The name of the step, or of each branch of a `waitForFirst`. */
  declare source: string | string[];

  static {
    // `await`, `then` and the combinators all read `constructor`. Returning Promise keeps `await` on its fast path.
    Object.defineProperty(this.prototype, "constructor", {
      get(this: TrackedPromise<unknown>) {
        this.isAwaited = true;
        return Promise;
      },
    });
  }

  /** The function may await the promise later, and an unhandled rejection would terminate the worker. */
  suppressUnhandledRejection(): void {
    const { isAwaited } = this;
    this.catch(() => {});
    this.isAwaited = isAwaited;
  }
}

export class AwaitTracker {
  /** Oldest first. Includes every promise that has no handler. */
  #promises: TrackedPromise<unknown>[] = noItems;

  /** `executor` is as for `new Promise`. */
  createPromise<Value>(source: TrackedPromise<Value>["source"], executor: ConstructorParameters<typeof Promise<Value>>[0]): TrackedPromise<Value> {
    const promise = new TrackedPromise<Value>(executor);
    promise.source = source;
    while (this.#promises.at(-1)?.isAwaited) this.#promises.pop();
    this.#promises = appendItem(this.#promises, promise);
    return promise;
  }

  /** Returns the description of the oldest promise that has no handler. */
  findUnawaited(): string | undefined {
    const source = this.#promises.find(({ isAwaited }) => !isAwaited)?.source;
    return Array.isArray(source) ? `waitForFirst of ${source.join(", ")}` : source && `step ${source}`;
  }
}
