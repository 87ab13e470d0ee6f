// Says why a task waits, or why it failed.
import { localizeTimes } from "../lib/format";
import { failed, getTone, isWaiting } from "../lib/statuses";
import { removeControlCodes } from "../lib/terminal";
import type { Task } from "../lib/types";
import { renderRelativeTime, renderTimestamp } from "../ui/values";
import { SuspensionNotice } from "./workflow-timeline";

const errorLengthMax = 300;
/** These waits are the normal course of a task, and need no operator. */
const routineWaitTypes = ["backlog", "children", "dependencies", "mediation_key", "not_before", "order"];

/** The first line of the error of a task that has failed, or that waits after a failed attempt. */
export const getLastError = (task: Task) =>
  (failed.includes(task.status) || isWaiting(task)) && task.transport_status === "fail" && !task.waiting_for && task.transport_message
    ? removeControlCodes(task.transport_message.split("\n")[0]).slice(0, errorLengthMax)
    : "";

/** Only an AS2 delivery is suspended. */
const getWaitMessage = (task: Task) => (task.partner && task.waiting_for ? "awaiting the partner's MDN" : localizeTimes(task.wait_reason!.message));

/** For a row of a table. */
export const WaitSummary = ({ task }: { task: Task }) => task.wait_reason && (
  <small class="wait" title={getWaitMessage(task)}>
    {task.wait_reason.until && <>wait ends {renderRelativeTime(task.wait_reason.until)}: </>}{getWaitMessage(task)}
  </small>
);

function WaitNotice({ task }: { task: Task }) {
  if (task.workflow && task.waiting_for && task.wait_reason?.type !== "hold") return <SuspensionNotice task={task} />;
  return task.wait_reason && (
    <p class={`notice ${routineWaitTypes.includes(task.wait_reason.type) ? "plain" : "warn"}`} role="note">
      <strong>Waiting:</strong> {getWaitMessage(task)}{task.wait_reason.until && <>. The wait ends on {renderTimestamp(task.wait_reason.until)}</>}
    </p>
  );
}

export function TaskNotices({ task }: { task: Task }) {
  const error = getLastError(task);
  return (
    <>
      {error && (isWaiting(task) ? <p class="notice bad"><strong>Last error:</strong> {error}</p> : <p class={`notice ${getTone(task.status)}`}>{error}</p>)}
      <WaitNotice task={task} />
    </>
  );
}
