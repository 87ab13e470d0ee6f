// Loads a workflow's checkpoints and signals, and groups them into the rows of its timeline.
import { get } from "./api";
import { buildPath } from "./router";
import { isFinal } from "./statuses";
import type { Checkpoint, CheckpointEntry, SignalEntry, Task } from "./types";

export interface WorkflowHistory {
  checkpoints: CheckpointEntry[];
  signals: SignalEntry[];
}

export interface StepRow {
  /** The `seq` of its first entry. */
  seq: number;
  name: string;
  kind: Checkpoint["kind"];
  /** `unconsumed` is a signal that no wait has taken. `unfinished` has no result, and is no longer awaited. */
  state: Checkpoint["status"] | "unconsumed" | "unfinished";
  startTime: number;
  /** Absent while the step has no result. */
  endTime?: number;
  until?: number;
  retryCount: number;
  child?: string;
  /** The result, or the latest failure. */
  value?: unknown;
}

export async function loadWorkflowHistory(id: string) {
  const history: WorkflowHistory = { checkpoints: [], signals: [] };
  for (let after: number | null = 0; after !== null; ) {
    const page: WorkflowHistory & { next: number | null } = await get(buildPath("tasks", id, "checkpoints"), { after });
    history.checkpoints.push(...page.checkpoints);
    history.signals.push(...page.signals);
    after = page.next;
  }
  return history;
}

/** A wait that lost a race keeps its `waiting` checkpoint. */
function isAwaited({ kind, name, until }: CheckpointEntry, task: Task) {
  if (!task.waiting_for) return !isFinal(task);
  if (kind === "signal") return task.waiting_for.signals.some((signal) => signal === name || signal === name.replace(/#\d+$/, ""));
  // The workflow resumes at its earliest timer.
  return until === undefined || (!!task.waiting_for.until && Date.parse(task.waiting_for.until) <= until);
}

export function buildStepRows({ checkpoints, signals }: WorkflowHistory, task: Task): StepRow[] {
  const steps = Array.from(Map.groupBy(checkpoints, ({ name }) => name), ([name, entries]): StepRow => {
    const [first, last] = [entries[0], entries.at(-1)!];
    const isWaiting = last.status === "waiting";
    return {
      seq: first.seq,
      name,
      kind: last.kind,
      state: isWaiting && !isAwaited(last, task) ? "unfinished" : last.status,
      startTime: Math.min(first.started_at ?? first.at, first.at),
      endTime: isWaiting ? undefined : last.at,
      until: last.until,
      retryCount: last.kind === "step" ? entries.length - 1 : 0,
      child: last.task ?? first.task,
      value: last.value,
    };
  });
  const consumedSignals = new Set(checkpoints.map(({ signal }) => signal));
  const unconsumedSignals = signals.filter(({ seq }) => !consumedSignals.has(seq)).map(({ seq, name, at, value }): StepRow =>
    ({ seq, name, kind: "signal", state: "unconsumed", startTime: at, endTime: at, retryCount: 0, value }));
  return [...steps, ...unconsumedSignals].sort((left, right) => left.startTime - right.startTime || left.seq - right.seq);
}
