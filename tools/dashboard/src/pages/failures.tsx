// Failed and aborted tasks, grouped by their message.
import { get } from "../lib/api";
import { capitalize, formatCount, formatQuantity } from "../lib/format";
import { usePolling } from "../lib/polling";
import { buildHref } from "../lib/router";
import { useSession } from "../lib/session";
import { removeControlCodes } from "../lib/terminal";
import type { Counts } from "../lib/types";
import { type Filter, confirmMatchingAction, hasConditions } from "../components/bulk-actions";
import { TaskFilterBar, useTaskFilter } from "../components/task-filter";
import { Card, Empty, Loaded, Page } from "../ui/layout";
import { Button } from "../ui/overlays";
import { Table, useDomainColumn } from "../ui/table";
import { renderRelativeTime, taskHref, taskName } from "../ui/values";

interface FailureGroup {
  id: string;
  domain: string;
  /** The message, with # in place of each id and number. */
  pattern: string;
  count: number;
  status: Counts;
  last_updated_at: string;
  example: { id: string; service: string | null; partner: string | null; message: string | null };
}

const renderExample = ({ example, pattern }: FailureGroup) => (
  <small>
    Latest: <a href={taskHref(example.id)}>{taskName(example)}</a>
    {example.message && example.message !== pattern && ` · ${removeControlCodes(example.message)}`}
  </small>
);

const listGroupActions = ({ status }: FailureGroup) => [
  ...(status.FAILED || status.ABORTED || status.STOPPED ? ["restart" as const] : []),
  ...(status.PENDING || status.HELD ? ["retry" as const] : []),
];

export function FailuresPage() {
  const session = useSession();
  const domainColumn = useDomainColumn();
  const filter = useTaskFilter();
  const live = usePolling(() => get<{ groups: FailureGroup[]; total: number; truncated: boolean }>("failures", filter), filter);
  const getGroupFilter = ({ id }: FailureGroup): Filter => ({ status: "FAILED,ABORTED", ...filter, failure_group: id });
  const renderMessage = (group: FailureGroup) => (
    <>
      <a class="row-link" href={buildHref("tasks", session.within(group.domain, getGroupFilter(group)))}>{removeControlCodes(group.pattern) || "No message"}</a>
      {renderExample(group)}
    </>
  );
  const renderActions = (group: FailureGroup) => session.can("operator", group.domain) && listGroupActions(group).map((action) => (
    <Button key={action} small run={() => confirmMatchingAction(action, { ...getGroupFilter(group), domain: group.domain }, [group.domain])}>{capitalize(action)} all</Button>
  ));
  const empty = hasConditions(filter)
    ? <Empty title="No failure matches"><a href={buildHref("failures")}>Clear the filter</a></Empty>
    : <Empty title="No failures"><p>Failed and aborted tasks are grouped here by their message.</p></Empty>;
  return (
    <Page title="Failures">
      <TaskFilterBar filter={filter} />
      <Card>
        <Loaded live={live}>
          {({ groups, total, truncated }) => (
            <>
              {groups.length > 0 && (
                <header>
                  <span class="muted">{formatQuantity(total, "task")}{truncated ? `; these are the ${groups.length} largest groups` : ` in ${formatQuantity(groups.length, "group")}`}</span>
                </header>
              )}
              <Table rows={groups} id={({ domain, id }) => `${domain}/${id}`} empty={empty} columns={[
                { title: "Tasks", class: "number", cell: ({ count, status }) => <><strong>{formatCount(count)}</strong>{!!status.ABORTED && <small>{formatCount(status.ABORTED)} aborted</small>}</> },
                { title: "Message", class: "wide wrapped", cell: renderMessage },
                domainColumn,
                { title: "Last failed", class: "number count muted extra", cell: (group) => renderRelativeTime(group.last_updated_at) },
                { title: "", class: "actions", cell: renderActions },
              ]} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
