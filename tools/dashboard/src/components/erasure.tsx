// Erases the data of tasks, after a confirmation that shows the counts of a dry run.
import { longTimeoutMs, send } from "../lib/api";
import { formatErasureState, formatQuantity } from "../lib/format";
import { withQuery } from "../lib/router";
import { useSession } from "../lib/session";
import { isFinal } from "../lib/statuses";
import type { ErasureResult, Task } from "../lib/types";
import { Button, openConfirmation, showToast } from "../ui/overlays";
import { type Filter, countByDomain, hasConditions, typedFilter } from "./bulk-actions";

const consequence = "Inputs, outputs, documents, logs, messages and attribute values are deleted. Each task's status and events stay. This cannot be undone.";

const sendErasure = (filter: Filter, domain: string, dry_run: boolean) =>
  send<ErasureResult>("POST", withQuery("tasks/erase", { domain }), { filter: { ...typedFilter(filter), domain }, dry_run }, { timeoutMs: longTimeoutMs });

const sumField = (results: ErasureResult[], field: "erased" | "unfinished") => results.reduce((sum, result) => sum + result[field], 0);

function formatUnfinished(results: ErasureResult[]) {
  const count = sumField(results, "unfinished");
  return count ? `${formatQuantity(count, "unfinished task")} cannot be erased. Wait for ${count === 1 ? "it" : "them"} to end, and erase again.` : "";
}

async function eraseAndNotify(filter: Filter, domains: string[]) {
  const results = [];
  for (const domain of domains) results.push(await sendErasure(filter, domain, false));
  const warnings = [formatUnfinished(results), formatErasureState(results)].filter(Boolean);
  showToast([`Erased ${formatQuantity(sumField(results, "erased"), "task")}.`, ...warnings].join(" "), warnings.length ? "warn" : "good");
}

/** Counts only by dry run and adds no condition to `filter`, because the task list omits archived tasks. */
async function confirmMatchingErasure(filter: Filter, domains: string[]) {
  const counts = await countByDomain(domains, (domain) => sendErasure(filter, domain, true));
  if (counts.length === 0) throw new Error("No task matches.");
  const erasableCount = sumField(counts, "erased");
  if (!erasableCount) throw new Error(formatUnfinished(counts) || "Every matching task is already erased.");
  const matchedDomains = counts.map(({ domain }) => domain);
  openConfirmation("Erase", formatQuantity(erasableCount, "task"), matchedDomains, `${consequence} ${formatUnfinished(counts)}`, () => eraseAndNotify(filter, matchedDomains));
}

export function EraseMatchingButton({ filter }: { filter: Filter }) {
  const domains = useSession().getDomainsWithRole("admin", filter.domain);
  return domains.length > 0 && hasConditions(filter) && <Button run={() => confirmMatchingErasure(filter, domains)}>Erase all matching</Button>;
}

export function EraseTaskButton({ task }: { task: Task }) {
  const { id, domain } = task;
  const confirmErasure = () =>
    openConfirmation("Erase", `task ${id}${task.kind === "agent" ? " and its steps" : ""}`, [domain], consequence, () => eraseAndNotify({ id }, [domain]));
  return useSession().can("admin", domain) && isFinal(task) && !task.erased_at && <Button run={confirmErasure}>Erase</Button>;
}
