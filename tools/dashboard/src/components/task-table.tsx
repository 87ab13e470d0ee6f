// Task tables.
import { list } from "../lib/api";
import { formatBytes, formatDuration } from "../lib/format";
import { usePolling } from "../lib/polling";
import { type Query, buildHref } from "../lib/router";
import { useSession } from "../lib/session";
import { running } from "../lib/statuses";
import type { Task } from "../lib/types";
import { Card, Empty, Loaded } from "../ui/layout";
import { type Column, Table } from "../ui/table";
import { Badge, TaskStatus, renderRelativeTime, renderProgressBar, taskHref, taskName } from "../ui/values";
import { WaitSummary, getLastError } from "./task-state";

function describeTask(task: Task) {
  if (task.erased_at) return "(erased)";
  if (running.includes(task.status) && task.progress) return renderProgressBar(task.progress);
  const error = getLastError(task);
  if (error) return <span title={error}>{error}</span>;
  if (task.inbound) return `Received by ${task.attributes.transport}: ${task.attributes.file_name ?? formatBytes(task.document!.size)}`;
  if (task.document) return task.document.id === task.id ? formatBytes(task.document.size) : task.document.id;
  const attributes = Object.entries(task.attributes).map((pair) => pair.join("="));
  return attributes.join(" · ") || (task.input !== null && <span class="mono">{JSON.stringify(task.input)}</span>);
}

export const taskColumns = {
  id: { title: "Task", cell: (task) => <a class="row-link mono" href={taskHref(task.id)}>{task.id}</a> },
  status: { title: "Status", class: "status", cell: (task) => <TaskStatus task={task} /> },
  name: { title: "Service or partner", class: "name", cell: taskName },
  detail: { title: "Detail", class: "wide extra muted", cell: (task) => <>{task.acknowledgement && <><Badge state={task.acknowledgement.status} /> </>}{describeTask(task)}<WaitSummary task={task} /></> },
  retries: { title: "Retries", class: "number optional", cell: (task) => task.retries || <span class="muted">0</span> },
  took: { title: "Took", class: "number count optional", cell: (task) => task.transport_time_ms !== null && formatDuration(task.transport_time_ms) },
  created: { title: "Created", class: "number count muted extra", cell: (task) => renderRelativeTime(task.created_at) },
} satisfies Record<string, Column<Task>>;

export const taskId = (task: Task) => task.id;

/** The newest tasks of a partner, a queue or a schedule. */
export function RecentTasks({ domain, filter }: { domain: string; filter: Query }) {
  const live = usePolling(() => list<"tasks", Task>("tasks", { ...filter, domain, limit: 10 }), [domain, filter]);
  return (
    <Card title="Recent tasks" aside={<a href={buildHref("tasks", useSession().within(domain, filter))}>See all</a>}>
      <Loaded live={live}>
        {({ tasks }) => <Table rows={tasks} id={taskId} columns={Object.values(taskColumns)} empty={<Empty title="No tasks yet" />} />}
      </Loaded>
    </Card>
  );
}
