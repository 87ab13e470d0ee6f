// Actions on a single task.
import { getRestartCondition, send } from "../lib/api";
import { capitalize } from "../lib/format";
import { buildPath } from "../lib/router";
import { type Session, useSession } from "../lib/session";
import { isFinal } from "../lib/statuses";
import type { Action, Task } from "../lib/types";
import { Button, openConfirmation, showToast } from "../ui/overlays";

/** Returns the actions permitted by the task's kind and state and the user's role. */
export const getAllowedActions = (task: Task, session: Session) => (session.can("operator", task.domain) ? task.actions : []);

/** Only a program or a worker writes a log. A delivery's worker is its node, unless it was claimed from a queue. */
export const hasLog = (task: Task) => !!task.started_at && !task.erased_at && (!!task.service || task.worker !== task.node);

export const sendTaskAction = (task: Task, action: Action, body?: object) =>
  send<Task>("POST", buildPath("tasks", task.id, action), action === "restart" ? { ...body, ...getRestartCondition(task) } : body);

export const consequences: Record<Action, string> = {
  retry: "The retry wait ends now. Holds and limits still apply.",
  interrupt: "A waiting task stops at once, and a running one is asked to stop. The same goes for its descendants.",
  resubmit: "The task is stopped, and a new one takes its place.",
  restart: "A restarted task runs again from the start, with a fresh set of retries.",
};

function describeConsequence(task: Task, action: Action) {
  if (!task.workflow || (action === "restart" && task.status === "DONE")) return consequences[action];
  return action === "restart"
    ? "The workflow continues from the step that failed or was interrupted. Finished steps keep their results."
    : "The workflow's children are interrupted. It runs its compensation, and then stops.";
}

export function TaskActions({ task, small }: { task: Task; small?: boolean }) {
  const allowed = getAllowedActions(task, useSession());
  const confirmAction = (action: Action, body?: object) =>
    openConfirmation(capitalize(action), `task ${task.id}`, [task.domain], describeConsequence(task, action), async () => {
      const changed = await sendTaskAction(task, action, body);
      showToast(`The task is ${changed.run_state === "INTERRUPTING" || (action === "interrupt" && !isFinal(changed)) ? "asked to stop" : changed.status}.`);
    });
  const retryNow = () => sendTaskAction(task, "retry").then(() => showToast("The retry wait has ended."));
  return (
    <>
      {allowed.includes("retry") && <Button small={small} run={retryNow}>Retry now</Button>}
      {allowed.filter((action) => action !== "retry").map((action) => (
        <Button key={action} small={small} run={() => confirmAction(action, task.status === "DONE" ? { force: true } : undefined)}>{capitalize(action)}</Button>
      ))}
    </>
  );
}
