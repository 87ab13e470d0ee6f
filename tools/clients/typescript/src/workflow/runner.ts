// Executes a worker's workflow attempts, and caches suspended runs so that resuming one needs no replay.
import type { LeasedAttempt } from "../attempt.js";
import { ReleasingMap } from "../releasing_map.js";
import type { Workflow } from "./context.js";
import { Run } from "./run.js";
import type { Session } from "./session.js";

const suspendedRunsMax = 1000;
const suspendedRunTimeoutMs = 60_000;

export class WorkflowRunner {
  /** Both are by task id. */
  readonly #activeRuns = new ReleasingMap<string, { run: Run; completion: Promise<void> }>();
  readonly #suspendedRuns = new Map<string, { run: Run; timer: NodeJS.Timeout }>();

  constructor(private readonly session: Session) {}

  /** Resolves when `attempt` has ended and been reported. */
  executeAttempt(workflow: Workflow, attempt: LeasedAttempt): Promise<void> {
    const previous = this.#activeRuns.get(attempt.task);
    // The next claim can arrive before the response to the request to suspend.
    if (previous?.run.state !== "suspending" && previous?.run.state !== "suspended") return this.#activateRun(workflow, attempt);
    return previous.completion.then(() => this.#activateRun(workflow, attempt));
  }

  #activateRun(workflow: Workflow, attempt: LeasedAttempt): Promise<void> {
    const cachedRun = this.#removeSuspendedRun(attempt.task);
    const run = cachedRun?.number === attempt.workflow!.run ? cachedRun : new Run(workflow, this.session, attempt);
    const completion = run.executeAttempt(attempt).then(() => this.#deactivateRun(run));
    this.#activeRuns.set(attempt.task, { run, completion });
    return completion;
  }

  #deactivateRun(run: Run): void {
    const { task } = run;
    if (this.#activeRuns.get(task)?.run !== run) return;
    this.#activeRuns.delete(task);
    if (run.state !== "suspended") return;
    this.#suspendedRuns.set(task, { run, timer: setTimeout(() => this.#removeSuspendedRun(task), suspendedRunTimeoutMs).unref() });
    if (this.#suspendedRuns.size > suspendedRunsMax) this.#removeSuspendedRun(this.#suspendedRuns.keys().next().value!);
  }

  #removeSuspendedRun(task: string): Run | undefined {
    const cached = this.#suspendedRuns.get(task);
    clearTimeout(cached?.timer);
    this.#suspendedRuns.delete(task);
    return cached?.run;
  }
}
