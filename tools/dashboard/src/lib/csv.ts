// CSV export of tasks.
import { list } from "./api";
import { download } from "./download";
import type { Query } from "./router";
import type { Task } from "./types";

const exportRowsMax = 100_000;

const columns = [
  "id", "domain", "status", "run_state", "service", "partner", "queue", "schedule", "document", "retries",
  "transport_status", "transport_message", "transport_time_ms", "node", "worker", "attributes",
  "created_at", "started_at", "updated_at", "erased_at",
] as const;

/** Matches text that a spreadsheet would parse as a formula, number, date or boolean, or that looks escaped. */
const needsEscaping = /^[\t\r\n']|^\s*[=+\-@＝＋－＠]|^(?=.*\d)\P{L}+(e[+-]?\d+)?$|^(true|false)$/iu;

function cell(value: unknown) {
  if (value == null || typeof value === "number") return String(value ?? "");
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const guard = needsEscaping.test(text) ? "'" : "";
  return `"${guard}${text.replaceAll('"', '""')}"`;
}

const formatRow = (task: Task) => `${columns.map((name) => cell(name === "document" ? task.document?.id : task[name])).join(",")}\r\n`;
const downloadRows = (rows: string[]) => download("tasks.csv", [`\uFEFF${columns.join(",")}\r\n`, ...rows]);

export const exportTasks = (tasks: Task[]) => downloadRows(tasks.map(formatRow));

export async function exportMatchingTasks(filter: Query, reportProgress: (rowCount: number) => void) {
  const rows: string[] = [];
  let cursor: string | null = null;
  do {
    const page: { tasks: Task[]; next: string | null } = await list("tasks", { ...filter, limit: 1000, cursor });
    rows.push(...page.tasks.map(formatRow));
    reportProgress(rows.length);
    cursor = page.next;
  } while (cursor && rows.length < exportRowsMax);
  downloadRows(rows);
  return { rowCount: rows.length, isComplete: !cursor };
}
