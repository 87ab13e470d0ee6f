// What a run needs from the server during one attempt.
import type { LeasedAttempt, Outcome } from "../attempt.js";
import type { ReportResult } from "../reporter.js";
import type { Submission } from "../types.js";

export interface Session {
  isStopping(): boolean;
  /** `text` is the report's JSON. Resolves once the report is durable or rejected. */
  sendReport(attempt: LeasedAttempt, status: Outcome[0], text: string): Promise<ReportResult>;
  /** Stores all of `tasks` or none, and returns their ids. */
  submitTasks(tasks: Submission[]): Promise<string[]>;
  warn(message: string): void;
}
