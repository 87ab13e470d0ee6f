// Detects timers in a workflow function. They are not stored, so a replay would ignore a timeout.
import { AsyncLocalStorage, createHook } from "node:async_hooks";

/** Node.js has no public property that tells whether a timer was cleared. */
type Timer = NodeJS.Timeout & { _destroyed: boolean };

/** Has a store only in the context of a workflow function. */
const currentMonitor = new AsyncLocalStorage<TimerMonitor>();

export class TimerMonitor {
  static readonly #hook = createHook({
    init(_asyncId, type, _triggerAsyncId, resource) {
      const monitor = type === "Timeout" && currentMonitor.getStore();
      if (!monitor) return;
      (monitor.#timers ??= new Set()).add(resource as Timer);
      // The caller may still call `unref`.
      queueMicrotask(monitor.onTimerStart);
    },
    trackPromises: false,
  });
  #timers?: Set<Timer>;

  constructor(private readonly onTimerStart: () => void) {}

  callMonitored<Result>(callback: () => Result): Result {
    TimerMonitor.#hook.enable();
    return currentMonitor.run(this, callback);
  }

  /** Ignores unreferenced timers, which libraries use for background work such as flushing a log. */
  hasActiveTimer(): boolean {
    if (!this.#timers) return false;
    for (const timer of this.#timers) {
      if (!timer._destroyed && timer.hasRef()) return true;
      this.#timers.delete(timer);
    }
    return false;
  }
}
