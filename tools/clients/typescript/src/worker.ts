// Claims attempts and runs each with its service's handler.
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setImmediate as yieldToEventLoop, setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";

import { type Attempt, type ClaimedAttempt, describeFailure, LeasedAttempt, type Outcome, truncateMessage } from "./attempt.js";
import { Client } from "./client.js";
import { claimMax, Reporter, retryMs } from "./reporter.js";
import { traceAttempt } from "./tracing.js";
import { encodeJson, isRetryable } from "./transport.js";
import { Workflow } from "./workflow/context.js";
import { WorkflowRunner } from "./workflow/runner.js";

/** The long-poll timeout. Cancelling a claim could lose attempts, so this also bounds the stop latency. */
const claimWaitMs = 1000;
/** A workflow function that is registered as a handler gets the input in place of its context. */
const contextMethodPattern = /\b(runStep|sleep|waitForSignal|waitForFirst|callTask|deliverDocument)( is not a function|'\))/;
const stopSignals = ["SIGTERM", "SIGINT"] as const;

/** Takes the task's input, and returns or resolves to its output. */
export type Handler = (input: any, attempt: Attempt) => unknown;

export interface WorkerOptions {
  client?: Client;
  /** The maximum number of running attempts. Default: 1. */
  concurrency?: number;
  /** Additional attempts claimed in advance; they count as running. Speeds up short tasks. Default: 0. */
  prefetch?: number;
  /** The lease duration: attempts are lost after this long without a report. Default: 30 s. */
  lease_ms?: number;
  name?: string;
  /** Whether SIGTERM and SIGINT stop the worker. A second signal terminates the process. Default: true. */
  signals?: boolean;
  warn?: (message: string) => void;
}

export class Worker {
  readonly #services: Map<string, Handler | Workflow>;
  readonly #options: Required<WorkerOptions>;
  readonly #claimFields: object;
  #reporter!: Reporter;
  #workflowRunner!: WorkflowRunner;
  #queuedAttempts: LeasedAttempt[] = [];
  #runningCount = 0;
  #stopping = false;
  #wake = () => {};

  constructor(services: Record<string, Handler | Workflow>, options: WorkerOptions = {}) {
    const { client = new Client(), name = `${hostname()}-${process.pid}`, signals = true, warn = console.warn } = options;
    const { concurrency = 1, prefetch = 0, lease_ms = 30_000 } = options;
    if (!(concurrency >= 1 && prefetch >= 0 && lease_ms > 0)) {
      throw new RangeError(`expected concurrency >= 1, prefetch >= 0, lease_ms > 0: concurrency=${concurrency}, prefetch=${prefetch}, lease_ms=${lease_ms}`);
    }
    this.#services = new Map(Object.entries(services));
    this.#options = { client, concurrency, prefetch, lease_ms, name, signals, warn };
    const workflows = Object.keys(services).filter((service) => services[service] instanceof Workflow);
    this.#claimFields = { worker: name, services: Object.keys(services), workflows: workflows.length ? workflows : undefined, lease_ms };
  }

  /** Stops claiming and returns unstarted attempts. `run` ends when the running attempts complete. */
  readonly stop = (): void => {
    this.#stopping = true;
    for (const signal of stopSignals) process.off(signal, this.stop);
    this.#wake();
  };

  /** Processes tasks until the worker is stopped. */
  async run(): Promise<void> {
    const { client, concurrency, prefetch, lease_ms, signals, warn } = this.#options;
    const isStopping = () => this.#stopping;
    const reporter = (this.#reporter = new Reporter(client.transport, lease_ms, {
      warn,
      isStopping,
      buildClaim: (slotCount) => this.#buildClaim(slotCount),
      // Otherwise a handler would inherit the asynchronous context of the one whose outcome began the request.
      startAttempts: AsyncLocalStorage.bind((attempts: ClaimedAttempt[]) => this.#startAttempts(attempts)),
      notifyChange: () => this.#wake(),
    }));
    this.#workflowRunner = new WorkflowRunner({ isStopping, warn, sendReport: reporter.sendReport.bind(reporter), submitTasks: (tasks) => client.submitBatch(tasks) });
    for (const signal of signals ? stopSignals : []) process.on(signal, this.stop);
    try {
      while (!this.#stopping && !reporter.failure) {
        const freeSlots = concurrency + prefetch - reporter.usedSlotCount;
        await (freeSlots ? this.#claimAndStart(freeSlots) : this.#waitForChange());
      }
    } finally {
      this.stop();
      for (const attempt of this.#queuedAttempts.splice(0)) reporter.reportOutcome(attempt, "return");
      while (this.#runningCount) await this.#waitForChange();
      await reporter.flushAndStop();
    }
  }

  #waitForChange(): Promise<void> {
    return new Promise((resolve) => (this.#wake = resolve));
  }

  async #claimAndStart(freeSlots: number): Promise<void> {
    this.#startAttempts(await this.#claim(Math.min(freeSlots, claimMax)));
    // Lets short workflows complete first, so that the next claim requests a full batch.
    await yieldToEventLoop();
  }

  #startAttempts(claimedAttempts: ClaimedAttempt[]): void {
    const claimTime = performance.now();
    for (const claimed of claimedAttempts) {
      const attempt = new LeasedAttempt(claimed, claimTime);
      this.#reporter.leasedAttempts.set(attempt.serial, attempt);
      if (this.#stopping) this.#reporter.reportOutcome(attempt, "return");
      else this.#queuedAttempts.push(attempt);
    }
    while (this.#runningCount < this.#options.concurrency && this.#queuedAttempts.length) void this.#processQueue();
  }

  #buildClaim(slotCount: number): object {
    return { ...this.#claimFields, max: slotCount, claim_id: randomUUID() };
  }

  /** Retries with the same `claim_id`, so that a lost response loses no attempts. */
  async #claim(slotCount: number): Promise<ClaimedAttempt[]> {
    const { client, warn } = this.#options;
    const claim = this.#buildClaim(slotCount);
    for (let failureCount = 0; ; await sleep(retryMs)) {
      const isLastTry = this.#stopping;
      const body = encodeJson({ ...claim, wait_ms: isLastTry ? 0 : claimWaitMs });
      try {
        const reply = await client.transport.send({ method: "POST", path: "/v1/claims", body, repeatable: true, timeoutMs: 10_000 });
        return JSON.parse(reply).attempts;
      } catch (error) {
        if (!isRetryable(error)) throw error;
        if (isLastTry) return [];
        if (!failureCount++) warn(`waiting for the server: ${error.message}`);
      }
    }
  }

  async #processQueue(): Promise<void> {
    this.#runningCount++;
    for (let attempt, lastYieldTime = performance.now(); (attempt = this.#queuedAttempts.shift()); this.#wake()) {
      if (this.#stopping || attempt.interrupted) {
        this.#reporter.reportOutcome(attempt, "return");
        continue;
      }
      const handler = this.#services.get(attempt.service)!;
      if (handler instanceof Workflow) {
        await traceAttempt(attempt, this.#workflowRunner.executeAttempt.bind(this.#workflowRunner, handler, attempt));
        this.#reporter.leasedAttempts.delete(attempt.serial);
        continue;
      }
      const startTime = performance.now();
      const [status, fields] = await traceAttempt(attempt, this.#runHandler.bind(this, handler, attempt));
      const endTime = performance.now();
      this.#reporter.reportOutcome(attempt, status, { ...fields, transport_time_ms: Math.round(endTime - startTime) });
      // Yields to the event loop, so that synchronous handlers do not starve renewals and signals.
      if (endTime - lastYieldTime > 10) lastYieldTime = await yieldToEventLoop(endTime);
    }
    this.#runningCount--;
  }

  async #runHandler(handler: Handler, attempt: LeasedAttempt): Promise<Outcome> {
    try {
      return ["success", { output: await handler(attempt.input, attempt) }];
    } catch (error) {
      if (attempt.interrupted && error instanceof Error && error.name === "AbortError") return ["interrupted", {}];
      const details = inspect(error);
      this.#options.warn(`attempt ${attempt.number} of task ${attempt.task} failed: ${details}`);
      attempt.log(details);
      const failure = describeFailure(error);
      if (error instanceof TypeError && contextMethodPattern.test(error.message)) {
        failure.message = truncateMessage(`${failure.message}; if the handler of service ${attempt.service} is a workflow function, wrap it in workflow()`);
      }
      return ["fail", failure];
    }
  }
}
