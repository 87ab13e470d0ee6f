// One task, in tabs.
import { useMemo } from "preact/hooks";
import { createListLoader, get, list, nullIfAbsent } from "../lib/api";
import { formatCount, formatDuration } from "../lib/format";
import { usePolling } from "../lib/polling";
import { buildPath, useQuery } from "../lib/router";
import { isFinal, isWaiting } from "../lib/statuses";
import { removeControlCodes } from "../lib/terminal";
import type { AttemptRecord, Task, TaskEvent } from "../lib/types";
import { TaskActions, hasLog } from "../components/task-actions";
import { ProcessTree } from "../components/process-tree";
import { TaskLog } from "../components/task-log";
import { TaskNotices } from "../components/task-state";
import { EraseTaskButton } from "../components/erasure";
import { Attempts } from "../components/attempts";
import { Events } from "../components/timeline";
import { Transaction } from "../components/transaction";
import { SendSignalButton } from "../components/workflow-actions";
import { WorkflowTimeline } from "../components/workflow-timeline";
import { Card, Choice, Empty, PropertyList, Loaded, Page } from "../ui/layout";
import { Attributes, Badge, TaskStatus, ValueCard, renderEntityLink, renderTimestamp, renderProgressBar, renderOrigin, renderTaskLink, taskName } from "../ui/values";

const hideIfNull = <Value,>(value: Value) => value ?? false;

const ErasureNotice = ({ task: { erased_at } }: { task: Task }) =>
  !!erased_at && <p class="notice plain" role="note">This task's data was erased on {renderTimestamp(erased_at)}</p>;

const Summary = ({ task }: { task: Task }) => (
  <>
    <div class="grid">
      <Card title="Attempts">
        <PropertyList of={{
          Status: <TaskStatus task={task} />,
          "Blocked by": task.blocked_by.length > 0 && <span class="row">{task.blocked_by.map(renderTaskLink)}</span>,
          Progress: !isWaiting(task) && hideIfNull(renderProgressBar(task.progress)),
          Retries: formatCount(task.retries),
          "Retry limit": formatCount(task.retry.limit),
          Factor: task.retry.factor,
          "Time to wait": formatDuration(task.retry.wait_ms),
          "Next attempt": !task.waiting_for && hideIfNull(renderTimestamp(task.next_attempt_at)),
          "Transport status": task.transport_status && <Badge state={task.transport_status} />,
          "Transport message": task.transport_message && <span class="message">{removeControlCodes(task.transport_message)}</span>,
          "Transport time": task.transport_time_ms === null ? null : formatDuration(task.transport_time_ms),
          Node: task.node,
          Worker: task.worker !== task.node && hideIfNull(task.worker),
          "Process id": hideIfNull(task.process_id),
        }} />
      </Card>
      <Card title="About">
        <PropertyList of={{
          Service: hideIfNull(renderEntityLink("services", task.domain, task.service)),
          [task.inbound ? "Received from" : "Partner"]: hideIfNull(renderEntityLink("partners", task.domain, task.partner)),
          Queue: hideIfNull(renderEntityLink("queues", task.domain, task.queue)),
          "Message type": hideIfNull(task.message_type),
          Domain: task.domain,
          Kind: `${task.kind}${task.long_running ? ", long-running" : ""}`,
          Items: task.items != null && formatCount(task.items),
          "Started by": !!((task.origin && !task.erased_at) || task.schedule) && renderOrigin(task),
          Parent: hideIfNull(renderTaskLink(task.parent)),
          After: task.after.length > 0 && <span class="row">{task.after.map(renderTaskLink)}</span>,
          "Resubmitted as": hideIfNull(renderTaskLink(task.resubmitted_as)),
          "Resubmitted from": hideIfNull(renderTaskLink(task.resubmitted_from)),
          Priority: task.priority || false,
          "Time limit": !!task.timeout_ms && formatDuration(task.timeout_ms),
          "Idempotency key": hideIfNull(task.idempotency_key),
          "Mediation key": hideIfNull(task.mediation_key),
          "Fairness key": hideIfNull(task.fairness_key),
          "Trace id": !!task.traceparent && <span class="mono">{task.traceparent.split("-")[1]}</span>,
          Attributes: <Attributes of={task.attributes} domain={task.domain} isErased={!!task.erased_at} />,
          Created: renderTimestamp(task.created_at),
          [task.retries ? "Last started" : "Started"]: renderTimestamp(task.started_at),
          [isFinal(task) ? "Ended" : "Updated"]: renderTimestamp(task.updated_at),
        }} />
      </Card>
    </div>
    <div class="grid">
      {task.input_size > 0 && <ValueCard title="Input" value={task.input} name={`${task.id}-input`} />}
      {task.output_size > 0 && <ValueCard title="Output" value={task.output} name={`${task.id}-output`} />}
    </div>
  </>
);

function Timeline({ task }: { task: Task }) {
  // An erasure changes earlier pages.
  const version = [task.id, task.erased_at];
  const load = useMemo(() => {
    const loadEvents = createListLoader<"events", TaskEvent>(buildPath("tasks", task.id, "events"), "events");
    const loadAttempts = createListLoader<"attempts", AttemptRecord>(buildPath("tasks", task.id, "attempts"), "attempts");
    return () => Promise.all([loadEvents(), loadAttempts()]);
  }, version);
  const live = usePolling(load, version);
  return (
    <Loaded live={live}>
      {([events, attempts]) => <><Card title="Attempts"><Attempts attempts={attempts} createdAt={task.created_at} /></Card><Card title="Events"><Events events={events} /></Card></>}
    </Loaded>
  );
}

export function TaskPage({ id }: { id: string }) {
  const { tab: requestedValue } = useQuery();
  const live = usePolling(async () => {
    const task = await get<Task>(buildPath("tasks", id)).catch(nullIfAbsent);
    // After an error the page would keep showing the data of a removed task.
    if (!task) return null;
    const hasChildren = async () => (await list<"tasks", Task>("tasks", { parent: id, limit: 1 })).tasks.length > 0;
    return { task, inProcess: task.long_running || !!task.parent || (await hasChildren()) };
  }, id);

  const page = ({ task, inProcess }: NonNullable<typeof live.data>) => {
    const tabs = new Map([
      ["workflow", task.workflow && <WorkflowTimeline task={task} />],
      ["summary", <Summary task={task} />],
      ["transaction", task.document && !task.erased_at && <Transaction id={task.document.id} domain={task.domain} pageTaskId={task.id} />],
      ["timeline", <Timeline task={task} />],
      ["log", hasLog(task) && <TaskLog task={task} />],
      ["process", inProcess && <ProcessTree task={task} />],
    ]);
    const tab = tabs.get(requestedValue) ? requestedValue : task.workflow ? "workflow" : "summary";
    return (
      <Page title={taskName(task)} above="tasks" badge={<TaskStatus task={task} />} note={<span class="mono">{task.id}</span>} actions={<><SendSignalButton task={task} /><TaskActions task={task} /><EraseTaskButton task={task} /></>}>
        <ErasureNotice task={task} />
        <TaskNotices task={task} />
        <Choice parameter="tab" options={[...tabs.keys()].filter((name) => tabs.get(name))} selectedValue={tab} look="tabs" />
        {tabs.get(tab)}
      </Page>
    );
  };
  const notFound = <Card><Empty title="There is no such task"><p>The id is wrong, or a cleanup removed the task.</p></Empty></Card>;
  return <Loaded live={live}>{(data) => (data ? page(data) : notFound)}</Loaded>;
}
