// Sends a worker's reports in batches, and renews the leases of its attempts.
// A request that has outcomes also claims attempts for their slots.
import { setImmediate as yieldToEventLoop, setTimeout as sleep } from "node:timers/promises";

import type { ClaimedAttempt, LeasedAttempt, Outcome } from "./attempt.js";
import { ReleasingMap } from "./releasing_map.js";
import { encodeJson, isRetryable, Refused, type Transport, Unreachable } from "./transport.js";
import type { HistoryEntry } from "./types.js";

const batchReportsMax = 10_000;
const batchCharactersTarget = 1 << 20;
export const claimMax = 1000;
export const retryMs = 250;

export interface ReportResult {
  ok: boolean;
  interrupt?: boolean;
  code?: string;
  detail?: string;
  /** The remaining fields are for workflows. */
  suspended?: boolean;
  entries?: HistoryEntry[];
  cursor?: number;
  more?: boolean;
  now?: number;
}

interface Report {
  attempt: LeasedAttempt;
  status: Outcome[0];
  text: string;
  /** If set, the sender handles the result. */
  resolve?: (result: ReportResult) => void;
  /** Whether it reserves the slot of its attempt while it is in the outbox. */
  reservesSlot?: boolean;
}

interface Claim {
  text: string;
  slotCount: number;
}

interface ReportsResponse {
  results: ReportResult[];
  attempts?: ClaimedAttempt[];
  claim_error?: { status: number };
}

/** What the reporter needs from its worker. */
export interface ReporterHooks {
  warn(message: string): void;
  isStopping(): boolean;
  /** Returns a claim with a new `claim_id`. */
  buildClaim(slotCount: number): object;
  startAttempts(attempts: ClaimedAttempt[]): void;
  /** Called when `usedSlotCount` has decreased, or `failure` is set. */
  notifyChange(): void;
}

/** The result of a report that the reporter cannot send. */
const leaseLost: ReportResult = { ok: false, code: "stale_attempt" };

/** Returns the JSON members of `fields`, each after a comma. */
function encodeMembers(fields: { output?: unknown }): string {
  // Only an output needs the slower, checking encoder.
  const text = (fields.output === undefined ? JSON.stringify : encodeJson)(fields);
  return text === "{}" ? "" : `,${text.slice(1, -1)}`;
}

/** `members` is as for `LeasedAttempt.encodeReport`. If `fields.output` is not JSON-serializable, returns a `fail` report with the cause. */
export function encodeReport(attempt: LeasedAttempt, status: Outcome[0], fields: object | undefined, warn: (message: string) => void, members = ""): Report {
  try {
    return { attempt, status, text: attempt.encodeReport(status, fields ? encodeMembers(fields) + members : members) };
  } catch (error) {
    const message = `the output is not JSON-serializable: ${error}`;
    warn(`task ${attempt.task}: ${message}`);
    return encodeReport(attempt, "fail", { retry: false, message }, warn, members);
  }
}

export class Reporter {
  /** By `serial`. */
  readonly leasedAttempts = new ReleasingMap<number, LeasedAttempt>();
  /** The error that stopped the reporter, if any. */
  failure?: unknown;
  #outbox: Report[] = [];
  #currentBatch: Report[] = [];
  /** Every request carries it until it has a result. */
  #claim?: Claim;
  /** The slots of `#claim`, and of the outcomes in `#outbox`. */
  #reservedSlotCount = 0;
  #sending?: Promise<void>;
  #renewalDue = false;
  #deadline = Infinity;
  readonly #renewals: NodeJS.Timeout;

  constructor(
    private readonly transport: Transport,
    private readonly leaseMs: number,
    private readonly hooks: ReporterHooks,
  ) {
    // Renewal responses also deliver interrupts, so renew more often than the lease requires.
    this.#renewals = setInterval(() => {
      this.#renewalDue = true;
      this.#sending ??= this.#sendAll();
    }, Math.min(leaseMs / 3, 1000));
  }

  get usedSlotCount(): number {
    return this.leasedAttempts.size + this.#reservedSlotCount;
  }

  reportOutcome(attempt: LeasedAttempt, status: Outcome[0], fields?: object): void {
    const report = encodeReport(attempt, status, fields, this.hooks.warn);
    report.reservesSlot = this.leasedAttempts.delete(attempt.serial);
    if (report.reservesSlot) this.#reservedSlotCount++;
    this.#enqueue(report);
  }

  /** Sends `text` in the next batch, and returns its result. The attempt stays in `leasedAttempts`. */
  sendReport(attempt: LeasedAttempt, status: Outcome[0], text: string): Promise<ReportResult> {
    return new Promise((resolve) => (this.failure ? resolve(leaseLost) : this.#enqueue({ attempt, status, text, resolve })));
  }

  #enqueue(report: Report): void {
    this.#outbox.push(report);
    this.#sending ??= this.#sendAll();
  }

  #abandonAwaitedReports(): void {
    for (const report of [...this.#currentBatch, ...this.#outbox]) report.resolve?.(leaseLost);
  }

  /** Sends the remaining reports. Retries for one lease duration, after which they would be rejected. */
  async flushAndStop(): Promise<void> {
    clearInterval(this.#renewals);
    this.#deadline = performance.now() + this.leaseMs;
    await (this.#sending ??= this.#sendAll());
    if (this.failure) throw this.failure;
  }

  async #sendAll(): Promise<void> {
    // Attempts that complete in this event loop iteration share a request.
    await yieldToEventLoop();
    try {
      while (this.#outbox.length || this.#renewalDue || (this.#claim && this.#deadline < Infinity)) {
        this.#currentBatch = this.#dequeueBatch();
        this.#prepareClaim();
        const claim = this.#claim;
        if (this.#currentBatch.length || claim) await this.#send(this.#currentBatch, claim);
        // Lets short tasks and steps complete first, so that the next request has all of their reports.
        await yieldToEventLoop();
      }
      this.#sending = undefined;
    } catch (error) {
      this.failure = error;
      this.#abandonAwaitedReports();
      for (const attempt of this.leasedAttempts.listValues()) attempt.interrupt();
      this.hooks.notifyChange();
    }
  }

  #dequeueBatch(): Report[] {
    for (const attempt of this.#renewalDue ? this.leasedAttempts.listValues() : []) {
      this.#outbox.push({ attempt, status: "progress", text: attempt.encodeReport("progress") });
    }
    this.#renewalDue = false;
    let count = 0;
    for (let size = 0; count < Math.min(this.#outbox.length, batchReportsMax) && size < batchCharactersTarget; ) {
      size += this.#outbox[count++].text.length;
    }
    return this.#outbox.splice(0, count);
  }

  /** Passes the slots that `#currentBatch` has reserved to a new claim, or releases them. */
  #prepareClaim(): void {
    let slotCount = 0;
    for (const report of this.#currentBatch) if (report.reservesSlot) slotCount++;
    if (slotCount && !this.#claim && !this.hooks.isStopping()) {
      const max = Math.min(slotCount, claimMax);
      this.#claim = { text: JSON.stringify(this.hooks.buildClaim(max)), slotCount: max };
      slotCount -= max;
    }
    this.#reservedSlotCount -= slotCount;
    if (slotCount) this.hooks.notifyChange();
  }

  #handleClaimResult(claim: Claim, { attempts = [], claim_error }: ReportsResponse, isLastTry: boolean): void {
    // Such a claim may have started attempts, which only a repeat can get.
    if (claim_error && claim_error.status >= 500 && !isLastTry) return;
    this.#claim = undefined;
    this.#reservedSlotCount -= claim.slotCount;
    this.hooks.startAttempts(attempts);
    if (attempts.length < claim.slotCount) this.hooks.notifyChange();
  }

  async #send(batch: Report[], claim?: Claim): Promise<void> {
    const isLastTry = this.hooks.isStopping();
    let response: ReportsResponse = { results: [] };
    try {
      response = JSON.parse(await this.#postReports(`{"reports":[${batch.map((report) => report.text).join()}]${claim ? `,"claim":${claim.text}` : ""}}`));
    } catch (error) {
      if (!(error instanceof Refused && [400, 413].includes(error.status))) throw error;
      if (!claim) return this.#isolateRejectedReport(batch, error);
      if (batch.length) return this.#send(batch).then(() => this.#send([], claim));
    }
    const { results } = response;
    batch.forEach(({ attempt, status, resolve }, index) => {
      if (resolve) return resolve(results[index]);
      const { ok, interrupt } = results[index];
      // A workflow finds an interrupt request in its history.
      if (status === "progress" && ((interrupt && !attempt.workflow) || !ok)) attempt.interrupt();
      if (status !== "progress" && !ok) this.hooks.warn(`report for task ${attempt.task} rejected: the attempt has already ended`);
    });
    if (claim) this.#handleClaimResult(claim, response, isLastTry);
  }

  /** Bisects `batch`, so that an invalid report, such as an oversized output, fails only its task. */
  async #isolateRejectedReport(batch: Report[], error: Refused): Promise<void> {
    if (batch.length > 1) {
      await this.#send(batch.slice(0, batch.length >> 1));
      return this.#send(batch.slice(batch.length >> 1));
    }
    const [{ attempt, status, resolve }] = batch;
    if (resolve) return resolve({ ok: false, code: error.code, detail: error.detail });
    const message = `the server rejected the report: ${error.detail}`;
    this.hooks.warn(`task ${attempt.task}: ${message}`);
    if (status === "success") this.reportOutcome(attempt, "fail", { retry: false, message });
  }

  async #postReports(body: string): Promise<string> {
    const timeoutMs = Math.max(this.leaseMs / 3, 5000);
    for (const leaseExpiry = performance.now() + this.leaseMs; ; await sleep(retryMs)) {
      try {
        return await this.transport.send({ method: "POST", path: "/v1/reports", body, repeatable: true, timeoutMs });
      } catch (error) {
        if (!isRetryable(error)) throw error;
        // Otherwise a workflow that awaits its report would keep the worker from stopping.
        if (this.hooks.isStopping() && performance.now() > leaseExpiry) this.#abandonAwaitedReports();
        if (performance.now() > this.#deadline) throw new Unreachable(`worker stopped with unsent reports: ${error.message}`);
      }
    }
  }
}
