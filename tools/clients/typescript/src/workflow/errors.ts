// The errors that stored step results raise in a workflow function.
import { TaskFailed, WaitTimedOut } from "../client.js";
import { WaybillError } from "../transport.js";
import type { Checkpoint, Status, Task } from "../types.js";

/** The `value` of a `failed` checkpoint. */
export interface StoredFailure {
  type: string;
  message: string;
  /** The child's final status. */
  status?: Status;
}

/** A step has failed and has no retry left. */
export class StepFailed extends WaybillError {
  /** `type` and `detail` are the name and the message of the original error. */
  constructor(readonly step: string, readonly type: string, readonly detail: string) {
    super(`step ${step} failed: ${type}: ${detail}`);
  }
}

/** The workflow was interrupted. It ends as STOPPED if this error escapes from its function. */
export class Interrupted extends WaybillError {}

const stepNames = new WeakMap<Error, string>();

/** Uses only `checkpoint`, so that the first execution and a replay throw the same error. */
export function createStepError({ name, kind, status, value, task }: Checkpoint): Error {
  if (status === "interrupted") return new Interrupted(`the workflow was interrupted at step ${name}`);
  // The server accepts any value, and a worker in another language may have written it.
  const { type = "Error", message = "", status: childStatus }: Partial<StoredFailure> = Object(value);
  const error = childStatus ? new TaskFailed({ id: task, status: childStatus, transport_message: message } as Task)
    : kind === "signal" ? new WaitTimedOut(message)
    : new StepFailed(name, type, message);
  stepNames.set(error, name);
  return error;
}

/** Returns the step whose stored failure is `error`, or is one of its causes. */
export function findFailedStep(error: unknown, visited = new Set<unknown>()): string | undefined {
  if (!(error instanceof Error) || visited.has(error)) return undefined;
  return stepNames.get(error) ?? findFailedStep(error instanceof AggregateError ? error.errors[0] : error.cause, visited.add(error));
}
