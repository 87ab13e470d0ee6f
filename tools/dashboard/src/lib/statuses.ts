// Status groups and their colours.
import type { Counts, Status, Task } from "./types";

export const waiting: Status[] = ["NEW", "QUEUED", "PENDING", "HELD", "RATE-REGULATED"];
export const running: Status[] = ["RUNNING", "DELIVERING"];
export const final: Status[] = ["DONE", "FAILED", "STOPPED", "ABORTED"];
export const failed: Status[] = ["FAILED", "ABORTED"];
export const statuses = [...waiting, ...running, ...final];

export const sumCounts = (counts: Counts | undefined, of = statuses) =>
  of.reduce((sum, status) => sum + (counts?.[status] ?? 0), 0);

export const isFinal = (task: Task) => final.includes(task.status);
export const isWaiting = (task: Task) => waiting.includes(task.status);

const tones = {
  good: ["DONE", "COMPLETED", "success", "active", "live", "ACCEPTED", "MATCHED", "ANSWERED"],
  bad: ["FAILED", "NOT_STARTED", "fail", "revoked", "token expired", "error", "offset lost", "REJECTED", "PARTIALLY_ACCEPTED", "OVERDUE"],
  busy: ["RUNNING", "DELIVERING", "running", "draining", "AWAITING", "READING"],
  warn: ["PENDING", "HELD", "RATE-REGULATED", "INTERRUPTING", "held", "paused", "suspended", "no worker", "ACCEPTED_WITH_ERRORS", "UNMATCHED", "MALFORMED"],
  lost: ["ABORTED"],
};

/** The class that colours a status, a run state or an entity's state. */
export const getTone = (state: string) =>
  Object.entries(tones).find(([, states]) => states.includes(state))?.[0] ?? "plain";
