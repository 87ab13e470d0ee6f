// Long-running tasks, active or finished.
import { list } from "../lib/api";
import { formatDuration, formatQuantity } from "../lib/format";
import { usePolling } from "../lib/polling";
import { useQuery } from "../lib/router";
import { final, isFinal, isWaiting, running, waiting } from "../lib/statuses";
import type { Task } from "../lib/types";
import { TaskActions, hasLog } from "../components/task-actions";
import { WaitSummary, getLastError } from "../components/task-state";
import { taskId } from "../components/task-table";
import { Card, Choice, Empty, Loaded, Page } from "../ui/layout";
import { Table, useDomainColumn } from "../ui/table";
import { TaskStatus, renderProgressBar, renderOrigin, taskHref, taskName } from "../ui/values";

/** The clock of a waiting task does not run, and that of an aborted one excludes the server's downtime. */
function formatElapsedTime(task: Task) {
  if (!task.started_at || isWaiting(task)) return null;
  if (task.status === "ABORTED" && task.transport_time_ms !== null) return formatDuration(task.transport_time_ms);
  return formatDuration(Math.max(0, (isFinal(task) ? Date.parse(task.updated_at) : Date.now()) - Date.parse(task.started_at)));
}

const renderName = (task: Task) => (
  <>
    <a class="row-link" href={taskHref(task.id)}>{taskName(task)}</a>
    <small><span class="mono">{task.id}</span><span class="optional"> · {task.kind}{task.items != null && ` · ${formatQuantity(task.items, "item")}`}</span></small>
  </>
);

function renderDetail(task: Task) {
  const error = getLastError(task);
  const origin = renderOrigin(task);
  return (
    <>
      {error ? <span title={error}>{error}</span> : !isWaiting(task) && renderProgressBar(task.progress)}
      <WaitSummary task={task} />
      {origin && <small>Started by {origin}</small>}
    </>
  );
}

const renderActions = (task: Task) => (
  <>
    <div class="button-line"><TaskActions task={task} small /></div>
    <div class="button-line">
      {hasLog(task) && <a class="button small" href={taskHref(task.id, "log")}>View log</a>}
      {!isFinal(task) && <a class="button small" href={taskHref(task.id, "process")}>View process</a>}
    </div>
  </>
);

export function LongRunningPage() {
  const { domain, cursor, show: requestedValue } = useQuery();
  const show = requestedValue === "finished" ? requestedValue : "active";
  const query = { long_running: true, status: (show === "active" ? [...waiting, ...running] : final).join(), domain, cursor };
  const live = usePolling(() => list<"tasks", Task>("tasks", query), query);
  const domainColumn = useDomainColumn();
  const empty = (
    <Empty title={`No ${show} long-running tasks`}>
      <p>A task is listed here if it is submitted as long-running, has many items, or runs for over a minute.</p>
    </Empty>
  );
  return (
    <Page title="Long-running tasks" actions={<Choice parameter="show" options={["active", "finished"]} selectedValue={show} look="segments" />}>
      <Card>
        <Loaded live={live}>
          {({ tasks, next }) => (
            <Table rows={tasks} next={next} id={taskId} empty={empty} columns={[
              { title: "Task", class: "name", cell: renderName },
              domainColumn,
              { title: "Status", cell: (task) => <TaskStatus task={task} /> },
              { title: "Detail", class: "wide extra", cell: renderDetail },
              { title: "Elapsed", class: "number extra", cell: formatElapsedTime },
              { title: "", class: "actions", cell: renderActions },
            ]} />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
