// Executes a workflow function across attempts: stores its checkpoints, starts its effects, and suspends it.
// A suspended function is only blocked on a promise, so its catch and finally blocks do not run.
import { AsyncLocalStorage } from "node:async_hooks";
import { inspect } from "node:util";

import { describeFailure, type LeasedAttempt, type Outcome, PermanentFailure, truncateMessage } from "../attempt.js";
import { encodeReport, type ReportResult } from "../reporter.js";
import type { Checkpoint } from "../types.js";
import { appendItem, noItems, removeItems } from "./arrays.js";
import { AwaitTracker, TrackedPromise } from "./awaits.js";
import { batchChildrenMax, submitChildren } from "./children.js";
import { WorkflowContext, type Workflow } from "./context.js";
import { findFailedStep, Interrupted } from "./errors.js";
import { History } from "./history.js";
import { buildStepKey } from "./keys.js";
import { ChildCall, type Operation, StepCall } from "./operations.js";
import { Outbox } from "./outbox.js";
import { Scheduler } from "./scheduler.js";
import type { Session } from "./session.js";
import { TimerMonitor } from "./timers.js";

/** How often a run that is busy asks for signals, child results and interrupts. */
const pollMs = 1000;

/** Step functions inherit it from `#drive`, and workflow functions do not. A context for each step would cost more than the step. */
const drivenRun = new AsyncLocalStorage<Run>();

let nextTurn: Promise<void> | undefined;

/** Resolves after every queued promise continuation has run. All runs share one immediate. */
function waitForNextTurn(): Promise<void> {
  return (nextTurn ??= new Promise((resolve) => setImmediate(() => resolve((nextTurn = undefined)))));
}

class ReportRejected extends Error {
  constructor(readonly result: ReportResult) {
    super(result.detail);
  }
}

export class Run {
  readonly task: string;
  /** The number of restarts before this run. */
  readonly number: number;
  readonly history = new History();
  readonly scheduler = new Scheduler(this.history);
  readonly awaitTracker = new AwaitTracker();
  /** `suspending` lasts until the server responds to the request to suspend. */
  state: "new" | "running" | "suspending" | "suspended" | "ended" = "new";
  readonly #generation: number;
  readonly #outbox = new Outbox();
  readonly #timerMonitor = new TimerMonitor(() => this.#rejectConcurrentTimer());
  /** An effect is a call of a step function or the submit of a child. */
  #queuedEffects: (StepCall | ChildCall)[] = noItems;
  #runningEffectCount = 0;
  #outcome?: Outcome;
  /** Whether the function may have continuations to execute. */
  #isRunnable = true;
  #wake?: () => void;
  #startTime = 0;

  constructor(private readonly workflow: Workflow, readonly session: Session, public attempt: LeasedAttempt) {
    this.task = attempt.task;
    ({ run: this.number, generation: this.#generation } = attempt.workflow!);
  }

  getStepKey(name: string): string {
    return buildStepKey(this.task, this.#generation, name, this.history.discardCounts?.get(name));
  }

  rejectCallFromStep(name: string): void {
    if (drivenRun.getStore() !== this) return;
    const runningSteps = this.scheduler.listPending().filter((operation) => operation instanceof StepCall && operation.isRunning);
    const caller = runningSteps.length === 1 ? `step ${runningSteps[0].name}` : "another step";
    throw new PermanentFailure(`step ${name} was called inside ${caller}; call it from the workflow function`);
  }

  addOperation(operation: Operation): Promise<unknown> {
    if (this.state === "suspended") {
      this.session.warn(`task ${this.task}: step ${operation.name} is delayed until the workflow resumes, because it follows an await outside a step`);
    }
    this.scheduler.add(operation);
    this.#rejectConcurrentTimer();
    this.#isRunnable = true;
    this.#wake?.();
    return operation.promise;
  }

  /** The promises of cancelled operations never settle. */
  cancelOperations(promises: Promise<unknown>[]): void {
    for (const promise of promises) {
      const operation = promise instanceof TrackedPromise && this.scheduler.findPending(String(promise.source));
      if (!operation || operation.promise !== promise) continue;
      this.scheduler.remove(operation);
      operation.abort();
    }
  }

  addCheckpoint(checkpoint: Checkpoint): void {
    if (!this.history.addCheckpoint(checkpoint)) return;
    this.#outbox.add(checkpoint);
    if (checkpoint.status !== "waiting") this.scheduler.notifyResult(checkpoint.name);
  }

  enqueueEffect(operation: StepCall | ChildCall): void {
    this.#queuedEffects = appendItem(this.#queuedEffects, operation);
  }

  completeEffects(count: number): void {
    this.#runningEffectCount -= count;
    this.#wake?.();
  }

  logFailure(source: string, details: string): void {
    this.session.warn(`${source} of task ${this.task} failed: ${details}`);
    this.attempt.log(`${source} failed: ${details}`);
  }

  /** Resolves when `attempt` has ended. `state` is then `suspended` or `ended`. */
  async executeAttempt(attempt: LeasedAttempt): Promise<void> {
    const isNew = this.state === "new";
    this.state = "running";
    this.attempt = attempt;
    this.#startTime = performance.now();
    try {
      const claim = attempt.workflow!;
      if (claim.after > this.history.cursor) await this.#sendReport("progress");
      else this.#applyUpdate(claim, attempt.claimTime);
      if (isNew) void this.#timerMonitor.callMonitored(() => this.#callFunction());
      await drivenRun.run(this, () => this.#drive());
    } catch (error) {
      if (!(error instanceof ReportRejected)) throw error;
      this.state = "ended";
      this.#abortEffects();
      if (error.result.code !== "stale_attempt") await this.#reportRejection(error.message);
      while (this.#runningEffectCount) await this.#waitForChange(pollMs);
    }
  }

  async #callFunction(): Promise<void> {
    try {
      const output = await this.workflow.workflowFunction(new WorkflowContext(this), this.attempt.input);
      const unawaited = this.awaitTracker.findUnawaited();
      if (unawaited) this.#failPermanently(`the workflow function returned without awaiting ${unawaited}`);
      else this.#setOutcome(["success", { output }]);
    } catch (error) {
      this.#setOutcome(this.#describeError(error));
    }
  }

  /** The first outcome wins. */
  #setOutcome(outcome: Outcome): void {
    this.#outcome ??= outcome;
    this.#wake?.();
  }

  /** Throws nothing in the function, which could catch the error or compensate for it. */
  #failPermanently(message: string): void {
    this.#setOutcome(["fail", { message: truncateMessage(message), retry: false }]);
  }

  #rejectConcurrentTimer(): void {
    if (!this.scheduler.pendingCount || !this.#timerMonitor.hasActiveTimer()) return;
    const { name } = this.scheduler.listPending().at(-1)!;
    this.#failPermanently(
      `step ${name} is pending during a setTimeout or setInterval, which a replay cannot reproduce; ` +
        "use context.waitForFirst with context.sleep, or put the timeout inside the step function",
    );
  }

  #describeError(error: unknown): Outcome {
    if (error instanceof Interrupted) return ["interrupted", {}];
    this.logFailure(`attempt ${this.attempt.number}`, inspect(error));
    const failed_step = findFailedStep(error);
    // A replay would only throw the stored failure again.
    return ["fail", { ...describeFailure(error), ...(failed_step && { failed_step, retry: false }) }];
  }

  async #drive(): Promise<void> {
    const { scheduler } = this;
    for (;;) {
      if (this.#isRunnable) {
        await waitForNextTurn();
        this.#isRunnable = false;
      }
      if (!this.#outcome && (this.#isRunnable = scheduler.releaseNextResult() || this.#raiseInterrupt())) continue;

      const isIdle = this.#runningEffectCount === 0;
      // After a failure, the running steps still store their results, so that a restart does not repeat them.
      if (this.#outcome && (isIdle || this.#outcome[0] === "success")) return this.#finish(this.#outcome);
      const hasEffects = this.#queuedEffects.length > 0;
      if (hasEffects && this.#canStartEffects()) {
        // An effect starts only after the checkpoints that led to it are durable.
        const effectCount = this.#queuedEffects.length;
        for (let remaining = this.#outbox.length; remaining > 0; ) {
          // Every step passes here, so it avoids the asynchronous call of `#sendReport`.
          const checkpointCount = this.#outbox.getBatchLength();
          remaining -= checkpointCount;
          const result = await this.#postReport("progress", undefined, checkpointCount);
          this.#applyResult(result, checkpointCount);
          if (result.more) await this.#sendReport("progress");
        }
        if (this.#canStartEffects()) this.#startEffects(effectCount);
      } else if (isIdle && !hasEffects && scheduler.pendingCount > 0) {
        if (await this.#suspend()) return;
      } else if (isIdle && this.session.isStopping()) return this.#finish(["return", {}]);
      else if (this.#outbox.length || !(await this.#waitForChange(this.#getPollDelayMs()))) await this.#sendReport("progress");
    }
  }

  /** Running effects end first, so that compensation never overlaps the work that it reverts. */
  #raiseInterrupt(): boolean {
    if (!this.scheduler.isInterruptDue) return false;
    this.#abortEffects();
    if (this.#runningEffectCount) return false;
    for (const operation of this.scheduler.listPending()) operation.record("interrupted");
    return this.scheduler.pendingCount > 0;
  }

  #abortEffects(): void {
    if (this.#runningEffectCount) for (const operation of this.scheduler.listPending()) operation.abort();
  }

  #canStartEffects(): boolean {
    return !this.#outcome && !this.scheduler.isInterruptDue && !this.session.isStopping();
  }

  #startEffects(effectCount: number): void {
    const childCalls: ChildCall[] = [];
    const effects = this.#queuedEffects;
    this.#queuedEffects = removeItems(effects, effectCount);
    for (let index = 0; index < effectCount; index++) {
      const operation = effects[index];
      if (!this.scheduler.isUnresolved(operation)) continue;
      this.#runningEffectCount++;
      if (operation instanceof ChildCall) childCalls.push(operation);
      else operation.execute();
    }
    while (childCalls.length) {
      const batch = childCalls.splice(0, batchChildrenMax);
      void submitChildren(this, batch).then(() => this.completeEffects(batch.length));
    }
  }

  #getPollDelayMs(): number {
    const dueTime = (!this.#outcome && !this.scheduler.isInterruptDue && this.scheduler.findNextDueTime()) || Infinity;
    return Math.max(1, Math.min(pollMs, dueTime - this.history.estimateServerTime()));
  }

  /** Resolves to false after `timeoutMs`. */
  async #waitForChange(timeoutMs: number): Promise<boolean> {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const timer = setTimeout(resolve, timeoutMs, false);
    this.#wake = () => resolve(true);
    const hasChanged = await promise;
    clearTimeout(timer);
    this.#wake = undefined;
    return hasChanged;
  }

  /** Returns false if the attempt continues. */
  async #suspend(): Promise<boolean> {
    if (this.#outbox.getBatchLength() < this.#outbox.length) return this.#sendReport("progress").then(() => false);
    this.state = "suspending";
    const signals = [...new Set(Array.from(this.scheduler.signalWaits ?? [], (wait) => wait.signalName))];
    const fields = { until: this.scheduler.findNextDueTime(), signals, transport_time_ms: this.#getElapsedMs() };
    const { suspended = false } = await this.#sendReport("suspend", fields);
    this.state = suspended ? "suspended" : "running";
    return suspended;
  }

  async #finish([status, fields]: Outcome): Promise<void> {
    this.state = "ended";
    this.#abortEffects();
    while (this.#outbox.getBatchLength() < this.#outbox.length) await this.#sendReport("progress");
    await this.#sendReport(status, { ...fields, transport_time_ms: this.#getElapsedMs() });
  }

  #getElapsedMs(): number {
    return Math.round(performance.now() - this.#startTime);
  }

  /** Keeps the unsent checkpoints, unless they caused the rejection. */
  async #reportRejection(detail: string): Promise<void> {
    const message = `the server rejected the report: ${detail}`;
    this.session.warn(`task ${this.task}: ${message}`);
    for (const checkpointCount of new Set([this.#outbox.getBatchLength(), 0])) {
      if ((await this.#postReport("fail", { retry: false, message }, checkpointCount)).ok) return;
    }
  }

  #postReport(status: Outcome[0], fields: object | undefined, checkpointCount: number): Promise<ReportResult> {
    const cursorMember = this.state === "ended" ? "" : `,"cursor":${this.history.cursor}`;
    const report = encodeReport(this.attempt, status, fields, this.session.warn, cursorMember + this.#outbox.encodeMember(checkpointCount));
    return this.session.sendReport(this.attempt, report.status, report.text);
  }

  /** Sends one batch of checkpoints, and reads every new entry. Throws ReportRejected. */
  async #sendReport(status: Outcome[0], fields?: object): Promise<ReportResult> {
    const checkpointCount = this.#outbox.getBatchLength();
    const result = await this.#postReport(status, fields, checkpointCount);
    this.#applyResult(result, checkpointCount);
    return result.more ? this.#sendReport("progress") : result;
  }

  #applyResult(result: ReportResult, checkpointCount: number): void {
    if (!result.ok) throw new ReportRejected(result);
    this.#outbox.remove(checkpointCount);
    this.#applyUpdate(result, performance.now());
  }

  #applyUpdate({ entries, cursor, now, more }: Partial<ReportResult>, receivedAt: number): void {
    if (entries?.length) this.scheduler.addEntries(entries);
    this.history.cursor = cursor ?? this.history.cursor;
    if (now !== undefined && !more) this.history.setTime(now, receivedAt);
  }
}
