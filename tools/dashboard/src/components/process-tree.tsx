// The tree of parents and children that contains a task.
import { get } from "../lib/api";
import { formatCount } from "../lib/format";
import { usePolling } from "../lib/polling";
import { buildHref, buildPath } from "../lib/router";
import { useSession } from "../lib/session";
import { failed } from "../lib/statuses";
import type { Task } from "../lib/types";
import { Card, Loaded } from "../ui/layout";
import { Table } from "../ui/table";
import { taskHref, taskName } from "../ui/values";
import { taskColumns, taskId } from "./task-table";

interface Tree {
  tasks: Task[];
  omitted_children: Record<string, number>;
}

type TreeRow = Task & { depth: number };

/** More siblings than this are sorted, so that no failure is out of view. Fewer keep the order of their creation. */
const unsortedSiblingsMax = 20;
const indentDepthMax = 12;

function buildTreeRows(tasks: Task[], currentId: string) {
  // Each task follows its parent, so one reverse pass marks all ancestors.
  const prominentIds = new Set<string | null>([currentId]);
  for (const { id, parent, status } of tasks.toReversed()) {
    if (failed.includes(status) || prominentIds.has(id)) prominentIds.add(id).add(parent);
  }
  const childrenByParent = Map.groupBy(tasks.slice(1), ({ parent }) => parent);
  const buildRows = (task: Task, depth: number): TreeRow[] => {
    const children = childrenByParent.get(task.id) ?? [];
    if (children.length > unsortedSiblingsMax) children.sort((left, right) => Number(prominentIds.has(right.id)) - Number(prominentIds.has(left.id)));
    return [{ ...task, depth }, ...children.flatMap((child) => buildRows(child, depth + 1))];
  };
  return buildRows(tasks[0], 0);
}

export function ProcessTree({ task }: { task: Task }) {
  const session = useSession();
  const live = usePolling(() => get<Tree>(buildPath("tasks", task.id, "tree")), task.id);
  const renderTree = ({ tasks, omitted_children }: Tree) => {
    const renderName = (row: TreeRow) => (
      <div style={{ marginLeft: `${Math.min(row.depth, indentDepthMax)}rem` }}>
        <a class={row.depth ? "row-link branch" : "row-link"} href={taskHref(row.id)} aria-current={row.id === task.id}>{taskName(row)}</a>
        {row.id in omitted_children && (
          <small>{formatCount(omitted_children[row.id])} not shown · <a href={buildHref("tasks", session.within(row.domain, { parent: row.id }))}>List all children</a></small>
        )}
      </div>
    );
    const { status, detail, retries, took, created } = taskColumns;
    const isTruncated = Object.keys(omitted_children).length > 0;
    return (
      <Card title="Process tree" aside={isTruncated && <span class="muted">Only {formatCount(tasks.length)} tasks; failed and running ones have priority</span>}>
        <Table rows={buildTreeRows(tasks, task.id)} id={taskId} columns={[{ title: "Task", cell: renderName }, status, detail, retries, took, created]} />
      </Card>
    );
  };
  return <Loaded live={live}>{renderTree}</Loaded>;
}
