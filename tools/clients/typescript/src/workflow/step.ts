// A step function's view of one attempt of its step.
import type { Attempt } from "../attempt.js";
import type { Run } from "./run.js";

export interface Step extends Pick<Attempt, "task" | "message_type" | "progress" | "log"> {
  /** Has a suffix such as `#2` if the name was used before. */
  readonly name: string;
  /** The same in every attempt of this step. Pass it to other systems as an idempotency key. */
  readonly key: string;
  /** The step's attempt number, starting at 1. */
  readonly number: number;
  /** Aborted after an interrupt request or a lost lease, or when the result is no longer needed. */
  readonly signal: AbortSignal;
}

export class StepAttempt implements Step {
  isAborted = false;
  readonly #run: Run;
  #controller?: AbortController;

  constructor(run: Run, readonly name: string, readonly number: number) {
    this.#run = run;
  }

  get task(): string {
    return this.#run.task;
  }

  get message_type(): string | undefined {
    return this.#run.attempt.message_type;
  }

  get key(): string {
    return this.#run.getStepKey(this.name);
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  get progress(): Attempt["progress"] {
    return this.#run.attempt.progress;
  }

  get log(): Attempt["log"] {
    return this.#run.attempt.log;
  }

  abort(): void {
    this.isAborted = true;
    (this.#controller ??= new AbortController()).abort();
  }
}
