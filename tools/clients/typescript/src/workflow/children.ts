// Submits a run's child tasks in batches.
import { setTimeout as sleep } from "node:timers/promises";

import { truncateMessage } from "../attempt.js";
import { retryMs } from "../reporter.js";
import { isRetryable, Refused } from "../transport.js";
import { buildChildKey } from "./keys.js";
import type { ChildCall } from "./operations.js";
import type { Run } from "./run.js";

export const batchChildrenMax = 1000;

/** Bisects a rejected batch, so that an invalid child fails only its own step. */
export async function submitChildren(run: Run, calls: ChildCall[]): Promise<void> {
  const compensates = run.history.hasInterruptedStep || undefined;
  const tasks = calls.map(({ name, submission }) => ({ ...submission, parent: run.task, awaited: true, compensates, idempotency_key: buildChildKey(run.getStepKey(name)) }));
  try {
    const ids = await run.session.submitTasks(tasks);
    calls.forEach((call, index) => call.awaitChild(ids[index]));
  } catch (error) {
    if (isRetryable(error)) {
      await sleep(retryMs);
      for (const call of calls) run.enqueueEffect(call);
    } else if (calls.length > 1) {
      await submitChildren(run, calls.slice(0, calls.length >> 1));
      await submitChildren(run, calls.slice(calls.length >> 1));
    } else {
      const { name, message } = error as Error;
      calls[0].recordFailure({ type: name, message: truncateMessage(error instanceof Refused ? error.detail : message) });
    }
  }
}
