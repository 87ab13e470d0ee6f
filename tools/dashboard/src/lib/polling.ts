// Polls the server for a page's data.
import { useEffect, useRef, useState } from "preact/hooks";
import { lastWriteTime } from "./api";
import { Store } from "./store";

const intervalMs = 2000;
/** The delay between polls is this multiple of a request's duration, to spare a slow server. */
const delayFactor = 20;
const delayMsMax = 30_000;

const changes = new Store(null);
/** Reloads polled data immediately. Paused data reloads only if this tab has sent a write since its last load. */
export const refresh = () => changes.set(null);
document.addEventListener("visibilitychange", () => document.hidden || refresh());

export interface Live<Data> {
  data?: Data;
  /** The error of the last load. `data` then holds the previous result. */
  error?: string;
}

/** Calls `load` when `dependencies` change, then periodically unless the tab is hidden, or `paused` and the last load succeeded. */
export function usePolling<Data>(load: () => Promise<Data>, dependencies: unknown, paused = false): Live<Data> {
  const key = JSON.stringify(dependencies);
  const [state, setState] = useState<Live<Data> & { key?: string }>({});
  const isPaused = useRef(paused);
  isPaused.current = paused;

  useEffect(() => {
    let latest = 0;
    let timer = 0;
    let hasSucceeded = false;
    let startTime = 0;
    let previousDurationMs = 0;
    const isSuspended = () => isPaused.current && hasSucceeded;
    const scheduleNextPoll = (ms: number) => {
      timer = setTimeout(() => (isSuspended() || document.hidden ? scheduleNextPoll(intervalMs) : poll(true)), ms);
    };
    const poll = async (routine = false) => {
      clearTimeout(timer);
      const requestNumber = ++latest;
      startTime = performance.now();
      const outcome = await load().then(
        (data) => ({ data, error: undefined }),
        (error: Error) => ({ error: error.message }),
      );
      if (requestNumber !== latest) return;
      if (routine && isSuspended()) return scheduleNextPoll(intervalMs);
      hasSucceeded = !outcome.error;
      setState((before) => ({ ...(before.key === key && before), ...outcome, key }));
      // One slow or failed request indicates an outage, after which polling must resume at its usual rate.
      const durationMs = hasSucceeded ? performance.now() - startTime : 0;
      scheduleNextPoll(Math.min(delayMsMax, Math.max(intervalMs, delayFactor * Math.min(durationMs, previousDurationMs))));
      previousDurationMs = durationMs;
    };
    void poll();
    const stopListening = changes.listen(() => (!isSuspended() || lastWriteTime >= startTime) && poll());
    return () => {
      ++latest;
      clearTimeout(timer);
      stopListening();
    };
  }, [key]);

  return state.key === key ? state : {};
}
