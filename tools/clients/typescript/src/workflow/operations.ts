// The operations that a workflow function awaits: how each reaches its result when none is stored.
import { inspect } from "node:util";

import { PermanentFailure, truncateMessage } from "../attempt.js";
import type { Checkpoint, Retry, Submission } from "../types.js";
import type { TrackedPromise } from "./awaits.js";
import { createStepError, type StoredFailure } from "./errors.js";
import { roundTripValue } from "./limits.js";
import { computeRetryWaitMs } from "./retry.js";
import type { Run } from "./run.js";
import { type Step, StepAttempt } from "./step.js";

export abstract class Operation {
  abstract readonly kind: Checkpoint["kind"];
  /** The position among the run's operations, which breaks ties between equal due times. */
  index = 0;
  isInterruptible = true;
  /** Whether the function still awaits it. */
  isPending = true;
  /** The failed or interrupted step because of which the function called this operation. */
  cause?: string;
  readonly promise: TrackedPromise<unknown>;
  #resolve!: (value: unknown) => void;
  #reject!: (error: unknown) => void;

  constructor(protected readonly run: Run, readonly name: string) {
    this.promise = run.awaitTracker.createPromise(name, (resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  /** Called once, if the history has no result. */
  abstract begin(): void;

  /** Called once the server's time has reached `getDueTime()`. */
  abstract proceed(): void;

  /** The server time from which the operation can proceed, if the history gives one. */
  getDueTime(): number | undefined {
    return this.run.history.timers?.get(this.name)?.until;
  }

  /** Asks a running step function to stop. */
  abort(): void {}

  settle(checkpoint: Checkpoint): void {
    if (checkpoint.status === "done") return this.#resolve(checkpoint.value);
    this.promise.suppressUnhandledRejection();
    this.#reject(createStepError(checkpoint));
  }

  record(status: Checkpoint["status"], { value, started_at, wait, until, signal, task }: Partial<Checkpoint> = {}): void {
    this.run.addCheckpoint({ name: this.name, kind: this.kind, status, cause: this.cause, value, started_at, wait, until, signal, task });
  }

  recordFailure(value: StoredFailure, fields?: Partial<Checkpoint>): void {
    this.record("failed", { value, ...fields });
  }

  /** A stored timer keeps its deadline. */
  protected startTimer(durationMs: number | undefined): void {
    const until = durationMs === undefined ? undefined : this.run.history.estimateServerTime() + Math.ceil(durationMs);
    this.record("waiting", { until });
    this.run.scheduler.schedule(this);
  }
}

export class Sleep extends Operation {
  readonly kind = "sleep";

  constructor(run: Run, name: string, private readonly durationMs: number) {
    super(run, name);
  }

  begin(): void {
    this.startTimer(this.durationMs);
  }

  proceed(): void {
    this.record("done");
  }
}

export class SignalWait extends Operation {
  readonly kind = "signal";

  constructor(run: Run, name: string, readonly signalName: string, private readonly timeoutMs: number | undefined) {
    super(run, name);
  }

  begin(): void {
    (this.run.scheduler.signalWaits ??= new Set()).add(this);
    this.startTimer(this.timeoutMs);
  }

  /** A signal counts only if the server accepted it before the deadline. */
  #findSignal() {
    const signal = this.run.history.getOldestSignal(this.signalName);
    return signal && signal.at < (super.getDueTime() ?? Infinity) ? signal : undefined;
  }

  override getDueTime(): number | undefined {
    return this.#findSignal()?.at ?? super.getDueTime();
  }

  proceed(): void {
    const signal = this.#findSignal();
    if (signal) this.record("done", { value: signal.value ?? null, signal: signal.seq });
    else this.recordFailure({ type: "TimeoutError", message: `signal ${this.signalName} did not arrive before the timeout` });
  }
}

export class ChildCall extends Operation {
  readonly kind;
  #childId?: string;

  constructor(run: Run, name: string, readonly submission: Submission) {
    super(run, name);
    this.kind = submission.partner === undefined ? ("call" as const) : ("delivery" as const);
  }

  begin(): void {
    const storedId = this.run.history.timers?.get(this.name)?.task;
    if (storedId && this.run.history.children?.has(storedId)) this.awaitChild(storedId);
    // Submitting again is idempotent, and after a restart it restarts a failed child.
    else this.run.enqueueEffect(this);
  }

  awaitChild(childId: string): void {
    this.#childId = childId;
    this.record("waiting", { task: childId });
    (this.run.scheduler.childCalls ??= new Map()).set(childId, this);
    this.run.scheduler.schedule(this);
  }

  override getDueTime(): number | undefined {
    return this.run.history.children?.get(this.#childId!)?.at;
  }

  proceed(): void {
    const { task, status, value = null, value_omitted, message = "" } = this.run.history.children!.get(this.#childId!)!;
    if (status !== "DONE") this.recordFailure({ type: "TaskFailed", message, status }, { task });
    else if (value_omitted) this.recordFailure({ type: "InvalidResult", message: `the output of task ${task} exceeds 1 MiB or was erased` }, { task });
    else this.record("done", { value, task });
  }
}

export class StepCall extends Operation {
  readonly kind = "step";
  #attempt?: StepAttempt;

  constructor(run: Run, name: string, private readonly stepFunction: (step: Step) => unknown, private readonly retry: Retry) {
    super(run, name);
  }

  begin(): void {
    if (this.run.history.timers?.has(this.name)) this.run.scheduler.schedule(this);
    else this.proceed();
  }

  proceed(): void {
    this.run.enqueueEffect(this);
  }

  get isRunning(): boolean {
    return this.#attempt !== undefined;
  }

  override abort(): void {
    this.#attempt?.abort();
  }

  execute(): void {
    const { history } = this.run;
    this.#attempt = new StepAttempt(this.run, this.name, history.getWaitCount(this.name) + 1);
    const started_at = history.estimateServerTime();
    try {
      const result = this.stepFunction.call(undefined, this.#attempt);
      // A synchronous function completes without a promise or a turn of the event loop.
      if (typeof (result as PromiseLike<unknown> | undefined)?.then === "function") return this.#awaitResult(result, started_at);
      this.#recordResult(result, started_at);
    } catch (error) {
      this.#recordError(error, started_at);
    }
    this.#endAttempt();
  }

  #awaitResult(promise: unknown, started_at: number): void {
    void Promise.resolve(promise).then(
      (result) => (this.#recordResult(result, started_at), this.#endAttempt()),
      (error) => (this.#recordError(error, started_at), this.#endAttempt()),
    );
  }

  #endAttempt(): void {
    this.#attempt = undefined;
    this.run.completeEffects(1);
  }

  #recordResult(result: unknown, started_at: number): void {
    let value;
    try {
      value = roundTripValue(result);
    } catch (error) {
      return this.recordFailure({ type: "InvalidResult", message: truncateMessage(`the result cannot be stored: ${error}`) }, { started_at });
    }
    this.record("done", { value, started_at });
  }

  #recordError(error: unknown, started_at: number): void {
    const { isAborted, number: attemptNumber } = this.#attempt!;
    if (isAborted) return;
    const details = inspect(error);
    this.run.logFailure(`attempt ${attemptNumber} of step ${this.name}`, details);
    const [type, message] = error instanceof Error ? [error.name, error.message] : ["Error", details];
    const value = { type: truncateMessage(String(type)), message: truncateMessage(String(message)) };
    if (error instanceof PermanentFailure || attemptNumber > this.retry.limit) return this.recordFailure(value, { started_at });
    const until = this.run.history.estimateServerTime() + computeRetryWaitMs(this.retry, attemptNumber);
    this.record("waiting", { wait: attemptNumber, until, value, started_at });
    this.run.scheduler.schedule(this);
  }
}
