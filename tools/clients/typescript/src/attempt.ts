// The handler's view of one attempt of a task.
import { inspect } from "node:util";

import type { HistoryEntry, Progress } from "./types.js";

/** When the unreported log is truncated, this many characters are retained at each end. */
const logEndCharacters = 64 * 1024;
const messageCharactersMax = 4096;

/** Ends the task as FAILED, regardless of remaining retries. */
export class PermanentFailure extends Error {
  override name = "PermanentFailure";
}

export interface Attempt {
  readonly task: string;
  readonly service: string;
  /** Undefined unless a message made the task. */
  readonly message_type?: string;
  /** The attempt number, starting at 1. */
  readonly number: number;
  readonly attributes: Readonly<Record<string, string>>;
  /** The task's W3C trace context. */
  readonly traceparent?: string;
  readonly tracestate?: string;
  /** Aborted after an interrupt request, a lost lease or an expired `timeout_ms`. */
  readonly signal: AbortSignal;
  /** Non-blocking. The latest `done` and `total` are sent with the next report. */
  progress(done: number, total?: number): void;
  /** Appends `line` to the task's log. Non-blocking. */
  log(line: string): void;
}

export interface ClaimedAttempt {
  task: string;
  token: string;
  service: string;
  message_type?: string;
  attempt: number;
  input?: unknown;
  attributes?: Record<string, string>;
  traceparent?: string;
  tracestate?: string;
  /** `entries` are those with `after` < `seq` <= `cursor`. */
  workflow?: { run: number; generation: number; now: number; after: number; cursor: number; entries: HistoryEntry[] };
}

/** The status and the other fields of a report. */
export type Outcome = [status: "progress" | "suspend" | "success" | "fail" | "interrupted" | "return", fields: object];

/** Replaces lone surrogates, which slicing a string can produce. */
function sanitizeText(text: string): string {
  return Buffer.from(text).toString();
}

export function truncateMessage(message: string): string {
  return sanitizeText(message.slice(0, messageCharactersMax));
}

/** Returns the fields of the `fail` report for `error`. */
export function describeFailure(error: unknown): { message: string; retry: boolean } {
  return { message: truncateMessage(error instanceof Error ? String(error) : inspect(error)), retry: !(error instanceof PermanentFailure) };
}

let lastSerial = 0;

export class LeasedAttempt implements Attempt {
  /** Unique in this process. */
  readonly serial = ++lastSerial;
  readonly task: string;
  readonly service: string;
  readonly message_type?: string;
  readonly number: number;
  readonly input: unknown;
  readonly attributes: Record<string, string>;
  readonly traceparent?: string;
  readonly tracestate?: string;
  readonly workflow: ClaimedAttempt["workflow"];
  interrupted = false;
  /** The JSON that every report begins with. */
  readonly #reportPrefix: string;
  #controller?: AbortController;
  #progress?: Progress;
  #log = "";

  /** `claimTime` is the `performance.now()` at which the claim's response arrived. */
  constructor(claimed: ClaimedAttempt, readonly claimTime = performance.now()) {
    this.message_type = claimed.message_type;
    // A slice is a flat string, and a concatenation would be traversed again for each report.
    this.#reportPrefix = JSON.stringify({ task: claimed.task, token: claimed.token, status: "" }).slice(0, -2);
    ({ task: this.task, service: this.service, attempt: this.number, input: this.input, workflow: this.workflow } = claimed);
    ({ attributes: this.attributes = {}, traceparent: this.traceparent, tracestate: this.tracestate } = claimed);
  }

  /** Created lazily, because an AbortController costs more than a short task. */
  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  readonly progress = (done: number, total?: number): void => {
    if (![done, total ?? 0].every((count) => count >= 0 && count <= Number.MAX_SAFE_INTEGER)) {
      throw new RangeError(`progress must be between 0 and Number.MAX_SAFE_INTEGER: done=${done}, total=${total}`);
    }
    this.#progress = { done: Math.floor(done), total: total && Math.floor(total) };
  };

  readonly log = (line: string): void => {
    this.#log += `${line}\n`;
    if (this.#log.length <= 4 * logEndCharacters) return;
    this.#log = `${this.#log.slice(0, logEndCharacters)}\n[log truncated]\n${this.#log.slice(-logEndCharacters)}`;
  };

  interrupt(): void {
    this.interrupted = true;
    (this.#controller ??= new AbortController()).abort();
  }

  /** Returns the JSON of a report, which takes the unreported progress and log. Each of `members` begins with a comma. */
  encodeReport(status: Outcome[0], members = ""): string {
    if (this.#progress) members += `,"progress":${JSON.stringify(this.#progress)}`;
    if (this.#log) members += `,"log":${JSON.stringify(sanitizeText(this.#log))}`;
    this.#progress = undefined;
    this.#log = "";
    return `${this.#reportPrefix}${status}"${members}}`;
  }
}
