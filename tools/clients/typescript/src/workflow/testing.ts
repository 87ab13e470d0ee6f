// Runs a workflow in a unit test, with no server and with a clock that skips sleeps and timeouts.
import { describeFailure, LeasedAttempt } from "../attempt.js";
import type { ReportResult } from "../reporter.js";
import { encodeJson, Refused } from "../transport.js";
import type { Checkpoint, ChildEntry, HistoryEntry, Retry, Submission } from "../types.js";
import type { Handler } from "../worker.js";
import { Workflow } from "./context.js";
import { Run } from "./run.js";
import type { Session } from "./session.js";

export interface SimulationOptions {
  /** Pairs of a name and a payload, all sent before the workflow starts. */
  signals?: [name: string, payload: unknown][];
  /** The handlers or workflows of the services that `callTask` names. Each child is attempted once. */
  services?: Record<string, Handler | Workflow>;
}

export interface SimulationResult<Output> {
  output: Output;
  /** The names of the steps that have a result, in order of completion. */
  steps: string[];
  /** Every delivery succeeds. */
  deliveries: { partner: string; content: Buffer }[];
  /** The total time that the clock skipped. */
  skipped_ms: number;
}

const createAttempt = (task: string, service: string, input: unknown) =>
  ({ task, token: "", service, attempt: 1, input: input === undefined ? null : JSON.parse(encodeJson(input)) });

const submissionFields: Record<keyof Submission | "awaited" | "compensates", true> = {
  service: true, input: true, partner: true, document: true, retry: true, run_at: true, delay_ms: true, priority: true, timeout_ms: true,
  idempotency_key: true, mediation_key: true, fairness_key: true, parent: true, after: true, kind: true, items: true, long_running: true, interruption: true,
  on_abort: true, attributes: true, origin: true, steps: true, awaited: true, compensates: true, headers: true, traceparent: true, tracestate: true,
};
const retryFields: Record<keyof Retry, true> = { limit: true, wait_ms: true, factor: true, max_wait_ms: true, jitter: true };

/** Rejects unknown fields, as the server does. */
function validateSubmission(task: Submission): void {
  const retry = typeof task.retry === "string" ? {} : (task.retry ?? {});
  if (typeof retry !== "object") throw new Refused(400, "invalid", `retry must be an object or the name of a preset, not ${retry}`);
  const [unknownField] = [
    ...Object.keys(task).filter((name) => !Object.hasOwn(submissionFields, name)),
    ...Object.keys(retry).filter((name) => !Object.hasOwn(retryFields, name)).map((name) => `retry.${name}`),
  ];
  if (unknownField) throw new Refused(400, "invalid", `${unknownField} is not a known field`);
}

class SimulatedSession implements Session {
  readonly result: SimulationResult<unknown> = { output: null, steps: [], deliveries: [], skipped_ms: 0 };
  /** Why the session ended the run, if the function did not succeed. */
  failure?: string;
  /** An entry's `seq` is its index plus 1. */
  readonly entries: HistoryEntry[];
  #childCount = 0;

  constructor(private readonly options: SimulationOptions) {
    this.entries = (options.signals ?? []).map(([name, value], index) => ({ seq: index + 1, at: this.getTime() - 1, type: "signal", name, value }));
  }

  readonly isStopping = () => false;
  readonly warn = () => {};

  getTime(): number {
    return Date.now() + this.result.skipped_ms;
  }

  async sendReport(_attempt: LeasedAttempt, status: string, text: string): Promise<ReportResult> {
    const { checkpoints = [], cursor = 0, until, signals, output = null, message } = JSON.parse(text);
    for (const checkpoint of checkpoints as Checkpoint[]) if (checkpoint.status !== "waiting") this.result.steps.push(checkpoint.name);
    this.result.output = output;
    if (status === "fail" || status === "interrupted") this.failure = message ?? "the workflow was interrupted";
    if (status === "suspend" && cursor === this.entries.length) {
      if (until === undefined) {
        this.failure = `the workflow waits forever for the signals ${JSON.stringify(signals)}; add one to options.signals`;
        return { ok: true, suspended: true };
      }
      this.result.skipped_ms += Math.max(0, until - this.getTime());
    }
    return { ok: true, entries: this.entries.slice(cursor), cursor: this.entries.length, now: this.getTime() };
  }

  async submitTasks(tasks: Submission[]): Promise<string[]> {
    tasks.forEach(validateSubmission);
    const unknownTask = tasks.find(({ service, partner }) => !partner && !Object.hasOwn(this.options.services ?? {}, service!));
    if (unknownTask) throw new TypeError(`options.services has no handler for the service ${unknownTask.service}`);
    return Promise.all(tasks.map(async (submission) => {
      const task = `child-${++this.#childCount}`;
      const outcome: Pick<ChildEntry, "status" | "value" | "message"> = await this.#runChild(task, submission).then(
        (value = null) => ({ status: "DONE" as const, value: JSON.parse(encodeJson(value)) }),
        (error) => ({ status: "FAILED" as const, message: describeFailure(error).message }),
      );
      this.entries.push({ seq: this.entries.length + 1, at: this.getTime(), type: "child", task, ...outcome });
      return task;
    }));
  }

  async #runChild(task: string, { service, input, partner, document }: Submission): Promise<unknown> {
    if (partner) return void this.result.deliveries.push({ partner, content: Buffer.from(document!.content_base64!, "base64") });
    const handler = this.options.services![service!];
    if (!(handler instanceof Workflow)) return handler(input, new LeasedAttempt(createAttempt(task, service!, input)));
    const { output, deliveries } = await simulateWorkflow(handler, input, { services: this.options.services });
    this.result.deliveries.push(...deliveries);
    return output;
  }
}

/** Throws the error that escapes from the workflow function. */
export async function simulateWorkflow<Input, Output>(
  { workflowFunction }: Workflow<Input, Output>,
  input?: Input,
  options: SimulationOptions = {},
): Promise<SimulationResult<Output>> {
  if (typeof workflowFunction !== "function") throw new TypeError("the first argument must be the result of workflow(), not a plain function");
  const session = new SimulatedSession(options);
  const { entries } = session;
  const claim = { run: 0, generation: 0, now: session.getTime(), after: 0, cursor: entries.length, entries };
  const attempt = new LeasedAttempt({ ...createAttempt("simulated", "workflow", input), workflow: claim });
  let escapedError: unknown;
  const observedWorkflow = new Workflow((context, input: Input) => workflowFunction(context, input).catch((error) => Promise.reject((escapedError = error))));
  await new Run(observedWorkflow, session, attempt).executeAttempt(attempt);
  if (session.failure !== undefined) throw escapedError ?? new Error(session.failure);
  return session.result as SimulationResult<Output>;
}
