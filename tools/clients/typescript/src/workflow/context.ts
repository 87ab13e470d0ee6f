// The API of a workflow function.
import { buildDelivery, type DeliveryOptions } from "../client.js";
import { encodeJson } from "../transport.js";
import type { Retry, Submission, TaskOptions } from "../types.js";
import { validateDuration, validateName } from "./limits.js";
import { ChildCall, SignalWait, Sleep, StepCall } from "./operations.js";
import { resolveRetryPolicy } from "./retry.js";
import type { Run } from "./run.js";
import type { Step } from "./step.js";

export interface StepOptions {
  /** Default: 5 retries, 300 ms apart. */
  retry?: Partial<Retry>;
  /** With false, an interrupt is delayed until this step has a result. Use it for compensation. Default: true. */
  interruptible?: boolean;
}

/** The workflow sets a child's `parent` and `idempotency_key`. */
export type ChildOptions<Options = TaskOptions> = Omit<Options, "parent" | "idempotency_key">;

/** A key of `Branches`, and the value of that promise. */
export type FirstResult<Branches> = { [Key in keyof Branches]: [key: Key, value: Awaited<Branches[Key]>] }[keyof Branches];

export class Workflow<Input = any, Output = unknown> {
  constructor(readonly workflowFunction: (context: WorkflowContext, input: Input) => Promise<Output>) {}
}

/** Makes a durable workflow, which a Worker accepts in place of a handler. */
export function workflow<Input = any, Output = unknown>(workflowFunction: (context: WorkflowContext, input: Input) => Promise<Output>): Workflow<Input, Output> {
  return new Workflow(workflowFunction);
}

/** Each `name` identifies a stored result. A repeated name gets the suffix `#2`, `#3` and so on. */
export class WorkflowContext {
  readonly #run: Run;
  /** The latest suffix of each repeated name. */
  #useCounts?: Map<string, number>;

  constructor(run: Run) {
    this.#run = run;
  }

  /** The id of the workflow's task. */
  get task(): string {
    return this.#run.task;
  }

  /** Calls `stepFunction` unless its result is stored, and returns the result as parsed JSON. Throws StepFailed. */
  runStep<Result>(name: string, stepFunction: (step: Step) => Result, options?: StepOptions): Promise<Awaited<Result>> {
    if (typeof stepFunction !== "function") throw new TypeError(`step ${name} needs a function, not a value of type ${typeof stepFunction}`);
    const operation = new StepCall(this.#run, this.#allocateName(name), stepFunction, resolveRetryPolicy(options?.retry));
    operation.isInterruptible = options?.interruptible ?? true;
    return this.#run.addOperation(operation) as Promise<Awaited<Result>>;
  }

  sleep(name: string, duration_ms: number): Promise<void> {
    validateDuration("duration_ms", duration_ms);
    return this.#run.addOperation(new Sleep(this.#run, this.#allocateName(name), duration_ms)) as Promise<void>;
  }

  /** Returns the payload of the oldest unconsumed signal with that `name`. Throws WaitTimedOut. */
  waitForSignal<Payload = unknown>(name: string, options: { timeout_ms?: number } = {}): Promise<Payload> {
    // In plain JavaScript, `waitForSignal(name, 1000)` would otherwise wait forever.
    if (typeof options !== "object" || Object.keys(options).some((key) => key !== "timeout_ms")) {
      throw new TypeError(`options must be an object such as { timeout_ms: 1000 }, not ${JSON.stringify(options)}`);
    }
    if (options.timeout_ms !== undefined) validateDuration("timeout_ms", options.timeout_ms);
    return this.#run.addOperation(new SignalWait(this.#run, this.#allocateName(name), name, options.timeout_ms)) as Promise<Payload>;
  }

  /** Submits a child job, and returns its output. Throws TaskFailed. */
  callTask<Output = unknown>(name: string, service: string, input?: unknown, options?: ChildOptions): Promise<Output> {
    return this.#callChild(name, { service, input, ...options }) as Promise<Output>;
  }

  /** Submits a child delivery, and returns its output once the partner has the document. Throws TaskFailed. */
  deliverDocument(name: string, partner: string, content: Uint8Array | string, options?: ChildOptions<DeliveryOptions>): Promise<unknown> {
    return this.#callChild(name, buildDelivery(partner, content, options));
  }

  /** Returns the key and the value of the first of `branches` to settle, and cancels the other operations. */
  waitForFirst<Branches extends Record<string, Promise<unknown>>>(branches: Branches): Promise<FirstResult<Branches>> {
    const promise = this.#run.awaitTracker.createPromise<FirstResult<Branches>>(Object.keys(branches), (resolve) => resolve(this.#raceBranches(branches)));
    promise.suppressUnhandledRejection();
    return promise;
  }

  async #raceBranches<Branches extends Record<string, Promise<unknown>>>(branches: Branches): Promise<FirstResult<Branches>> {
    const entries = Object.entries(branches);
    if (!entries.length) throw new TypeError("waitForFirst needs at least one branch");
    try {
      return (await Promise.race(entries.map(async ([key, promise]) => [key, await promise]))) as FirstResult<Branches>;
    } finally {
      this.#run.cancelOperations(Object.values(branches));
    }
  }

  #callChild(name: string, submission: Submission): Promise<unknown> {
    // Copies now, because the function may mutate the input before the submit.
    return this.#run.addOperation(new ChildCall(this.#run, this.#allocateName(name), JSON.parse(encodeJson(submission))));
  }

  #allocateName(name: string): string {
    this.#run.rejectCallFromStep(name);
    let uniqueName = name;
    let useCount = this.#useCounts?.get(name) ?? 1;
    while (this.#run.scheduler.hasName(uniqueName)) uniqueName = `${name}#${++useCount}`;
    validateName(uniqueName);
    if (uniqueName !== name) (this.#useCounts ??= new Map()).set(name, useCount);
    return uniqueName;
  }
}
