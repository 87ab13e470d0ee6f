// Runs the action of a button or a dialog, so that a double click or a retry has no second effect.
import { useRef, useState } from "preact/hooks";
import { hasStatus, isOutcomeUnknown, lastWriteTime } from "../lib/api";
import { refresh } from "../lib/polling";

export interface ActionContext {
  /** The same in each retry of an action whose outcome is unknown. */
  idempotencyKey: string;
}

export type Action = (context: ActionContext) => unknown;

/** randomUUID would need HTTPS. */
const generateKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** The second click of a double click can reach another button, such as Resume after Suspend. Returns whether `event` is one. */
export function ignoreRepeatedClick(event: MouseEvent) {
  if (event.detail <= 1) return false;
  event.preventDefault();
  event.stopPropagation();
  return true;
}

/** Runs one action at a time, then reloads the page's data. A run within `retryWindowMs` of an unknown outcome is a retry. */
export function useAsyncAction(onError: (error: Error) => void, retryWindowMs = Infinity) {
  const [busy, setBusy] = useState(false);
  const isRunning = useRef(false);
  const unresolved = useRef<{ idempotencyKey: string; time: number } | null>(null);

  const start = async (action: Action) => {
    if (isRunning.current) return;
    setBusy((isRunning.current = true));
    const retried = unresolved.current && Date.now() - unresolved.current.time < retryWindowMs ? unresolved.current : null;
    const idempotencyKey = retried?.idempotencyKey ?? generateKey();
    const startTime = performance.now();
    try {
      await action({ idempotencyKey });
      unresolved.current = null;
    } catch (caught) {
      const error = caught as Error;
      if (isOutcomeUnknown(error) && lastWriteTime >= startTime) {
        unresolved.current = { idempotencyKey, time: Date.now() };
        error.message = `${error.message.replace(/\.$/, "")}. The request may have succeeded. You can safely try again.`;
      } else if (retried && hasStatus(error, 409, 412)) {
        unresolved.current = null;
        error.message = `${error.message.replace(/\.$/, "")}. The earlier request, whose response was lost, has probably succeeded.`;
      }
      onError(error);
    }
    setBusy((isRunning.current = false));
    refresh();
  };
  return [busy, start] as const;
}
