// The dialogs that submit and clean up tasks.
import { entityPath, longTimeoutMs, request, send } from "../lib/api";
import { formatErasureState, formatQuantity } from "../lib/format";
import { navigateTo, withQuery } from "../lib/router";
import type { ErasureState, Task } from "../lib/types";
import { type Body, type Entries, type Field, domainField, inSection } from "../ui/fields";
import { openForm } from "../ui/form";
import { openConfirmation, showToast } from "../ui/overlays";
import { taskHref } from "../ui/values";
import { applyLineEndings, getWorkFields, retryFields } from "./common-fields";

const isJob = (entries: Entries) => entries.type === "job";

const taskFields: Field[] = [
  { name: "type", label: "Type", options: ["job", "delivery"], half: true },
  ...getWorkFields("", "type"),
  ...retryFields,
  ...inSection("More", [
    { name: "delay_ms", label: "Delay", kind: "duration", half: true },
    { name: "timeout_ms", label: "Time limit", kind: "duration", half: true },
    { name: "priority", label: "Priority", kind: "number", half: true },
    { name: "mediation_key", label: "Mediation key", half: true },
    { name: "fairness_key", label: "Fairness key", hint: "The keys of one service and priority take turns.", when: isJob },
    { name: "attributes", label: "Attributes", kind: "pairs", placeholder: "name=value" },
    { name: "headers", label: "Headers", kind: "pairs", placeholder: "name=value", hint: "They are not shown again.", when: (entries) => !isJob(entries) },
    { name: "long_running", label: "Long-running", kind: "flag" },
  ]),
];

/** A header's value cannot have other characters. */
const formatAsciiJson = (value: unknown) =>
  JSON.stringify(value).replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Streams `file` unchanged as the document of a delivery. */
async function uploadDocument(domain: string, file: File, { partner, document = {}, headers, idempotency_key, ...task }: Body): Promise<Task> {
  const path = entityPath("partners", { domain, name: partner }, "documents");
  const query = withQuery("", { id: document.id, idempotency_key, task: JSON.stringify(task) }).slice(1);
  const contentType = document.content_type ?? "application/octet-stream";
  if (/[^ -~]/.test(contentType)) throw new Error('document.content_type must be a media type such as "text/csv"');
  const response = await request(`${path}&${query}`, {
    method: "POST",
    body: file,
    headers: { "Content-Type": contentType, ...(headers && { "Waybill-Headers": formatAsciiJson(headers) }) },
    timeoutMs: longTimeoutMs,
  });
  return response.json();
}

function submitTask({ type: _type, domain, file, line_endings, ...task }: Body) {
  if (file) return uploadDocument(domain, file, task);
  if (task.partner) task.document = applyLineEndings(task.document, line_endings);
  return send<Task>("POST", withQuery("tasks", { domain }), task);
}

export const openSubmitDialog = (domains: string[], values?: object) =>
  openForm({
    title: "Submit a task",
    verb: "Submit",
    fields: [domainField(domains), ...taskFields],
    values,
    submit: async (body, { idempotencyKey }) => navigateTo(taskHref((await submitTask({ ...body, idempotency_key: idempotencyKey })).id)),
  });

export const openCleanupDialog = (domains: string[]) =>
  openForm({
    title: "Clean up",
    verb: "Count",
    intro: "Removes finished tasks that nothing depends on. You are told how many first.",
    fields: [domainField(domains), { name: "older_than_ms", label: "Older than", kind: "duration", placeholder: "30d", required: true, half: true }],
    submit: async ({ domain, older_than_ms }) => {
      const startTime = performance.now();
      // Adds the time since the dry run, so that only tasks counted by it are removed.
      const remove = (dry_run: boolean) => send<ErasureState & { changed: number }>("POST", withQuery("cleanup", { domain }), {
        older_than_ms: older_than_ms + Math.round(performance.now() - startTime),
        dry_run,
      }, { timeoutMs: longTimeoutMs });
      const { changed } = await remove(true);
      if (!changed) throw new Error("No task that old can be removed.");
      openConfirmation("Remove", formatQuantity(changed, "task"), [domain], "They leave every list and count. This cannot be undone.", async () => {
        const result = await remove(false);
        const warning = formatErasureState([result]);
        showToast(`Removed ${formatQuantity(result.changed, "task")}. ${warning}`.trim(), warning ? "warn" : "good");
      });
    },
  });
