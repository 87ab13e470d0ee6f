// Actions that only a workflow has.
import { send } from "../lib/api";
import { buildPath } from "../lib/router";
import { useSession } from "../lib/session";
import { isFinal } from "../lib/statuses";
import type { Task } from "../lib/types";
import { openForm } from "../ui/form";
import { Button, openConfirmation, showToast } from "../ui/overlays";
import { sendTaskAction } from "./task-actions";

function openSignalDialog(task: Task) {
  openForm({
    title: "Send a signal",
    verb: "Send",
    domains: [task.domain],
    fields: [
      { name: "name", label: "Name", required: true },
      { name: "payload", label: "Payload", kind: "json", placeholder: '{"by": "ann"}', hint: "Any JSON value." },
    ],
    values: { name: task.waiting_for?.signals[0] },
    submit: async (body, { idempotencyKey }) => {
      await send("POST", buildPath("tasks", task.id, "signals"), { ...body, idempotency_key: idempotencyKey });
      showToast(`Sent the signal ${body.name}.`);
    },
  });
}

export const SendSignalButton = ({ task }: { task: Task }) =>
  useSession().can("submitter", task.domain) && !!task.workflow && !isFinal(task) && <Button primary run={() => openSignalDialog(task)}>Send a signal</Button>;

export function RestartFromStepButton({ task, step }: { task: Task; step: string }) {
  const consequence = "The results of this step and of all later ones are discarded, and those steps run again.";
  const confirmRestart = () =>
    openConfirmation("Restart", `task ${task.id} from step ${step}`, [task.domain], consequence, () =>
      sendTaskAction(task, "restart", { from_step: step, force: task.status === "DONE" }));
  // A DONE task does not list `restart`, which needs `force`.
  return useSession().can("operator", task.domain) && (task.actions.includes("restart") || task.status === "DONE") && <Button small run={confirmRestart}>Restart from this step</Button>;
}
