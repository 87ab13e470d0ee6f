// Every task, with the filter kept in the URL.
import { useRef, useState } from "preact/hooks";
import { get, list } from "../lib/api";
import { isServerResponsive } from "../lib/connection";
import { exportMatchingTasks, exportTasks } from "../lib/csv";
import { formatCount, formatQuantity } from "../lib/format";
import { usePolling } from "../lib/polling";
import { buildUpdatedHref, buildHref, useQuery } from "../lib/router";
import { useSession } from "../lib/session";
import { failed, statuses, getTone, sumCounts } from "../lib/statuses";
import { useStore } from "../lib/store";
import type { Counts, Stats, Status, Task } from "../lib/types";
import { type Filter, MatchingActions, SelectedActions, hasConditions } from "../components/bulk-actions";
import { EraseMatchingButton } from "../components/erasure";
import { NoTasksYet } from "../components/no-tasks-yet";
import { TaskFilterBar, useTaskFilter } from "../components/task-filter";
import { openCleanupDialog, openSubmitDialog } from "../components/task-forms";
import { taskColumns, taskId } from "../components/task-table";
import { Card, Empty, Loaded, Page } from "../ui/layout";
import { Button, showToast } from "../ui/overlays";
import { type Column, Table, useDomainColumn } from "../ui/table";

const pageSize = 50;

function StatusChoice({ counts, selectedValue }: { counts: Counts; selectedValue: Status[] }) {
  const toggled = (status: Status) => statuses.filter((other) => selectedValue.includes(other) !== (other === status)).join();
  return (
    <nav class="row statuses" aria-label="Status">
      <a href={buildUpdatedHref({ status: null })} aria-current={selectedValue.length === 0}>All <b>{formatCount(sumCounts(counts))}</b></a>
      {statuses.filter((status) => counts[status] || selectedValue.includes(status)).map((status) => (
        <a key={status} class={getTone(status)} href={buildUpdatedHref({ status: toggled(status) })} aria-current={selectedValue.includes(status)}>
          {status} <b>{formatCount(counts[status] ?? 0)}</b>
        </a>
      ))}
    </nav>
  );
}

function selectionColumn(tasks: Task[], selected: string[], select: (ids: string[]) => void): Column<Task> {
  const box = (label: string, ids: string[]) => {
    const checked = ids.every((id) => selected.includes(id));
    const others = selected.filter((id) => !ids.includes(id));
    return <label><input type="checkbox" aria-label={label} checked={checked} onChange={() => select(checked ? others : [...others, ...ids])} /></label>;
  };
  return { title: box("Select this page", tasks.map(taskId)), class: "select", cell: ({ id }) => box(`Select ${id}`, [id]) };
}

async function exportAndNotify(filter: Filter) {
  const { rowCount, isComplete } = await exportMatchingTasks(filter, (done) => showToast(`Exporting: ${formatQuantity(done, "task")} so far…`));
  showToast(isComplete ? `Exported ${formatQuantity(rowCount, "task")}.` : `Exported only the newest ${formatCount(rowCount)}. Narrow the filter for the rest.`, isComplete ? "good" : "warn");
}

function Results({ filter, cursor }: { filter: Filter; cursor?: string }) {
  const domainColumn = useDomainColumn();
  const [selected, select] = useState<string[]>([]);
  const [paused, setPaused] = useState(false);
  const selectedValue = (filter.status?.toUpperCase().split(",") ?? []) as Status[];
  const live = usePolling(() => Promise.all([
    list<"tasks", Task>("tasks", { ...filter, cursor, limit: pageSize }),
    get<Stats>("stats", { ...filter, status: null }),
  ]), null, paused || selected.length > 0);
  const isCurrent = useStore(isServerResponsive) && !live.error;
  // Even a dry run reloads paused data, and selected rows must not move.
  const shownData = useRef(live.data);
  if (selected.length === 0) shownData.current = live.data;
  const selectedTasks = shownData.current?.[0].tasks.filter(({ id }) => selected.includes(id)) ?? [];
  const getListedStatuses = (candidates: Status[]) => candidates.filter((status) => selectedValue.length === 0 || selectedValue.includes(status));
  const countListedTasks = (counts: Counts, candidates = statuses) => sumCounts(counts, getListedStatuses(candidates));

  const empty = !hasConditions(filter) ? <NoTasksYet /> : (
    <Empty title="No task matches"><a href={buildHref("tasks")}>Clear the filter</a></Empty>
  );
  return (
    <Loaded live={{ ...live, data: shownData.current }}>
      {([{ tasks, next }, { status: counts }]) => (
        <>
          <StatusChoice counts={counts} selectedValue={selectedValue} />
          <Card>
            {tasks.length > 0 && (
              <header>
                <span class="muted">
                  {selected.length ? `${formatCount(selected.length)} selected; updates are paused` : formatQuantity(countListedTasks(counts), "task")}
                  {selected.length === 0 && countListedTasks(counts, failed) > 0 && <> · <a href={buildHref("failures", { ...filter, status: getListedStatuses(failed).join() })}>Group failures by message</a></>}
                </span>
                <span class="row">
                  {selected.length
                    ? <SelectedActions tasks={selectedTasks} done={() => select([])} />
                    : <MatchingActions filter={filter} hasPendingTasks={countListedTasks(counts, ["PENDING"]) > 0} />}
                  {selected.length === 0 && (
                    <button type="button" class={`small updates ${paused ? "plain" : isCurrent ? "good" : "warn"}`} title="Pauses or resumes updates" onClick={() => setPaused(!paused)}>
                      {paused ? "Paused" : isCurrent ? "Live" : "Stale"}
                    </button>
                  )}
                  {selected.length
                    ? <Button small run={() => exportTasks(selectedTasks)}>{`Export ${formatCount(selected.length)} as CSV`}</Button>
                    : <Button small run={() => exportAndNotify(filter)}>Export CSV</Button>}
                </span>
              </header>
            )}
            <Table rows={tasks} next={next} id={taskId} empty={empty} columns={[
              selectionColumn(tasks, selected, select),
              ...Object.values(taskColumns),
              domainColumn,
            ]} />
          </Card>
        </>
      )}
    </Loaded>
  );
}

export function TasksPage() {
  const session = useSession();
  const query = useQuery();
  const { domain } = query;
  const filter = useTaskFilter();
  const adminDomains = session.getDomainsWithRole("admin", domain);
  const submitterDomains = session.getDomainsWithRole("submitter", domain);
  const actions = (
    <>
      <EraseMatchingButton filter={filter} />
      {adminDomains.length > 0 && <Button run={() => openCleanupDialog(adminDomains)}>Clean up</Button>}
      {submitterDomains.length > 0 && <Button primary run={() => openSubmitDialog(submitterDomains)}>Submit a task</Button>}
    </>
  );
  return (
    <Page title="Tasks" actions={actions}>
      <TaskFilterBar filter={filter} hiddenNames={["status"]} />
      <Results key={JSON.stringify(query)} filter={filter} cursor={query.cursor} />
    </Page>
  );
}
