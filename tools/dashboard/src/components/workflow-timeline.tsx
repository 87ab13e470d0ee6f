// A workflow's steps, waits and children to scale. Each expands to its whole result.
import { useRef, useState } from "preact/hooks";
import { formatDuration, formatQuantity } from "../lib/format";
import { formatReadableValue } from "../lib/json";
import { usePolling } from "../lib/polling";
import { isFinal } from "../lib/statuses";
import type { Task } from "../lib/types";
import { type StepRow, type WorkflowHistory, buildStepRows, loadWorkflowHistory } from "../lib/workflow";
import { useLatestItems } from "../ui/latest-items";
import { Card, Empty, Loaded, PropertyList } from "../ui/layout";
import { renderRelativeTime, renderTaskLink, renderTimestamp } from "../ui/values";
import { RestartFromStepButton } from "./workflow-actions";

const previewLengthMax = 200;
const stateTones: Record<StepRow["state"], string> = { done: "good", failed: "bad", waiting: "warn", interrupted: "plain", unfinished: "plain", unconsumed: "busy" };

const toIsoTime = (time: number) => new Date(time).toISOString();

function formatValue({ state, value }: StepRow) {
  if (value === undefined) return "";
  const { type, message } = Object(value);
  const isFailure = state !== "done" && state !== "unconsumed" && typeof message === "string";
  return (isFailure ? `${type}: ${message}` : JSON.stringify(value)).slice(0, previewLengthMax);
}

function StepItem({ row, task, startTime, endTime }: { row: StepRow; task: Task; startTime: number; endTime: number }) {
  const [isExpanded, setExpanded] = useState(false);
  const { name, kind, state, until, retryCount, value } = row;
  const durationMs = (row.endTime ?? (state === "waiting" ? endTime : row.startTime)) - row.startTime;
  const formatPercentage = (ms: number) => `${(100 * ms) / (endTime - startTime || 1)}%`;
  return (
    <li class={stateTones[state]}>
      <button type="button" class="step-name" aria-expanded={isExpanded} title={name} onClick={() => setExpanded(!isExpanded)}>{name}</button>
      <span class="step-state"><span class="badge">{state}</span> <span class="muted">{kind}</span></span>
      <span class="track"><i style={{ left: formatPercentage(row.startTime - startTime), width: formatPercentage(durationMs) }} /></span>
      <span class="muted number">{state !== "unconsumed" && state !== "unfinished" && formatDuration(durationMs)}</span>
      <p class="step-result">
        {renderTaskLink(row.child)}
        {retryCount > 0 && <span class="muted">{formatQuantity(retryCount + 1, "attempt")}</span>}
        {state === "waiting" && until !== undefined && <span class="muted">{kind === "step" ? "next attempt" : "ends"} {renderRelativeTime(toIsoTime(until))}</span>}
        {value !== undefined && !isExpanded && <span class="mono">{formatValue(row)}</span>}
      </p>
      {isExpanded && (
        <div class="step-details">
          <PropertyList of={{
            Name: <span class="message">{name}</span>,
            Started: renderTimestamp(toIsoTime(row.startTime)),
            Ended: row.endTime !== undefined && renderTimestamp(toIsoTime(row.endTime)),
            Until: until !== undefined && renderTimestamp(toIsoTime(until)),
          }} />
          {value !== undefined && <pre tabIndex={0}>{formatReadableValue(value)}</pre>}
          {state !== "unconsumed" && <RestartFromStepButton task={task} step={name} />}
        </div>
      )}
    </li>
  );
}

function StepList({ history, task }: { history: WorkflowHistory; task: Task }) {
  const rows = buildStepRows(history, task);
  const { shownItems, showEarlierButton } = useLatestItems(rows, "steps");
  if (rows.length === 0) return <Empty title={task.erased_at ? "The steps were erased" : "No step has a checkpoint yet"} />;
  const endTime = rows.reduce((latest, row) => Math.max(latest, row.endTime ?? row.startTime), isFinal(task) ? 0 : Date.now());
  return (
    <>
      {showEarlierButton && <div>{showEarlierButton}</div>}
      <ol class="steps">{shownItems.map((row) => <StepItem key={row.seq} row={row} task={task} startTime={shownItems[0].startTime} endTime={endTime} />)}</ol>
    </>
  );
}

export function WorkflowTimeline({ task }: { task: Task }) {
  const latestTask = useRef(task);
  latestTask.current = task;
  const cache = useRef<{ version: string; history: WorkflowHistory }>(undefined);
  // A restart discards checkpoints, so each change reloads all of them. An idle workflow needs no request.
  const live = usePolling(async () => {
    const version = JSON.stringify(latestTask.current);
    if (cache.current?.version !== version || latestTask.current.status === "RUNNING") cache.current = { version, history: await loadWorkflowHistory(task.id) };
    return cache.current.history;
  }, [task.id, task.erased_at]);
  return <Card title="Steps"><Loaded live={live}>{(history) => <StepList history={history} task={task} />}</Loaded></Card>;
}

/** Says what resumes a suspended workflow. */
export function SuspensionNotice({ task: { waiting_for, blocked_by } }: { task: Task }) {
  if (!waiting_for) return null;
  const conditions = [
    ...waiting_for.signals.map((name) => <>the signal <strong>{name}</strong></>),
    blocked_by.length > 0 && (blocked_by.length === 1 ? <>the child {renderTaskLink(blocked_by[0])}</> : `one of ${formatQuantity(blocked_by.length, "child task")}`),
    waiting_for.until && <>its timer, which ends on {renderTimestamp(waiting_for.until)}</>,
  ].filter(Boolean);
  return <p class="notice warn" role="note">Waiting for {conditions.flatMap((condition, index) => [index > 0 && " or ", condition])}</p>;
}
