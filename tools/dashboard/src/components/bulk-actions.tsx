// Bulk task actions, with a confirmation that shows the task count.
import { list, longTimeoutMs, nullIfAbsent, request, send } from "../lib/api";
import { capitalize, formatCount, formatQuantity } from "../lib/format";
import { withQuery } from "../lib/router";
import { useSession } from "../lib/session";
import type { Task } from "../lib/types";
import { Button, openConfirmation, showToast } from "../ui/overlays";
import { sendTaskAction, getAllowedActions, consequences } from "./task-actions";

const participles = { retry: "retried", interrupt: "interrupted", restart: "restarted" };
type BulkAction = keyof typeof participles;
const bulkActions = Object.keys(participles) as BulkAction[];
export type Filter = Record<string, string>;

export const hasConditions = (filter: Filter) => Object.keys(filter).some((name) => name !== "domain");

const report = (action: BulkAction, changed: number) => showToast(`${capitalize(participles[action])} ${formatQuantity(changed, "task")}.`);

/** Converts the URL's string filter to the types of a request body. */
export function typedFilter(filter: Filter) {
  const parseFilterValue = (name: string, value: string) => {
    if (["status", "run_state", "acknowledgement"].includes(name)) return value.split(",");
    return ["long_running", "was_aborted", "inbound"].includes(name) ? value === "true" : value;
  };
  return Object.fromEntries(Object.entries(filter).map(([name, value]) => [name, parseFilterValue(name, value)]));
}

/** Returns the dry run's result in each domain that has a matching task. */
export async function countByDomain<Result extends { matched: number }>(domains: string[], sendDryRun: (domain: string) => Promise<Result>) {
  const counts = [];
  for (const domain of domains) {
    // The server rejects a partner, queue or parent that belongs to another domain.
    const result = await sendDryRun(domain).catch((error) => (domains.length > 1 ? nullIfAbsent(error) : Promise.reject(error)));
    if (result?.matched) counts.push({ ...result, domain });
  }
  return counts;
}

/** The `Date` header has whole seconds, so this rounds up. */
const fetchServerTimeBound = async () => Date.parse((await request("me")).headers.get("Date")!) + 1000;

export async function confirmMatchingAction(action: BulkAction, filter: Filter, domains: string[]) {
  const [newest] = (await list<"tasks", Task>("tasks", { ...filter, limit: 1 })).tasks;
  if (!newest) throw new Error("No task matches.");
  // Excludes tasks submitted after the dry run.
  const counted: Record<string, unknown> = { ...typedFilter(filter), created_before: new Date(Date.parse(newest.created_at) + 1).toISOString() };
  const sendAction = (domain: string, dry_run: boolean) =>
    send<{ matched: number; changed: number }>("POST", withQuery(`tasks/${action}`, { domain }), { filter: { ...counted, domain }, dry_run }, { timeoutMs: longTimeoutMs });
  const counts = await countByDomain(domains, (domain) => sendAction(domain, true));
  const [matched, changed] = (["matched", "changed"] as const).map((field) => counts.reduce((sum, count) => sum + count[field], 0));
  if (!changed) throw new Error(`None of the matching tasks can be ${participles[action]}.`);
  // If the request is repeated after a lost response, tasks that have failed again must not restart twice.
  if (action === "restart") counted.ended_before = new Date(Math.min(await fetchServerTimeBound(), Date.parse(filter.ended_before) || Infinity)).toISOString();
  const changedDomains = counts.filter((count) => count.changed > 0).map(({ domain }) => domain);
  const rest = matched > changed ? ` The other ${formatCount(matched - changed)} cannot be ${participles[action]}.` : "";
  openConfirmation(capitalize(action), formatQuantity(changed, "task"), changedDomains, consequences[action] + rest, async () => {
    let changedCount = 0;
    for (const domain of changedDomains) changedCount += (await sendAction(domain, false)).changed;
    report(action, changedCount);
  });
}

/** Actions on all matching tasks, including those on other pages. */
export function MatchingActions({ filter, hasPendingTasks }: { filter: Filter; hasPendingTasks: boolean }) {
  const domains = useSession().getDomainsWithRole("operator", filter.domain);
  if (domains.length === 0 || !hasConditions(filter)) return null;
  return (
    <>
      {bulkActions.filter((action) => action !== "retry" || hasPendingTasks).map((action) => (
        <Button key={action} small run={() => confirmMatchingAction(action, filter, domains)}>{capitalize(action)} all matching</Button>
      ))}
    </>
  );
}

export function SelectedActions({ tasks, done }: { tasks: Task[]; done: () => void }) {
  const session = useSession();
  const button = (action: BulkAction) => {
    const eligibleTasks = tasks.filter((task) => task.status !== "DONE" && getAllowedActions(task, session).includes(action));
    const apply = async () => {
      const outcomes = await Promise.allSettled(eligibleTasks.map((task) => sendTaskAction(task, action)));
      const rejections = outcomes.filter((outcome) => outcome.status === "rejected");
      done();
      if (rejections.length === 0) return report(action, eligibleTasks.length);
      showToast(`${formatCount(rejections.length)} of ${formatQuantity(eligibleTasks.length, "task")} could not be ${participles[action]}: ${rejections[0].reason.message}`, "bad");
    };
    const confirmAction = () => openConfirmation(capitalize(action), formatQuantity(eligibleTasks.length, "task"), eligibleTasks.map(({ domain }) => domain), consequences[action], apply);
    return eligibleTasks.length > 0 && <Button key={action} small run={confirmAction}>{capitalize(action)} {formatCount(eligibleTasks.length)}</Button>;
  };
  return <>{bulkActions.map(button)}</>;
}
