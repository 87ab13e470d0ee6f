import type { ComponentChildren as Children } from "preact";
import { buildUpdatedHref, navigateTo, useQuery } from "../lib/router";
import { useSession } from "../lib/session";

export interface Column<Row> {
  title: Children;
  cell: (row: Row) => Children;
  /** CSS classes: `number`, `wide` (fills the width, truncated), `optional` and `extra` (hidden on medium and narrow screens, or only on narrow ones), `actions`. */
  class?: string;
}

interface TableProps<Row> {
  rows: Row[];
  columns: (Column<Row> | false)[];
  /** The row key, which preserves focus when other rows are added or removed. */
  id: (row: Row) => string;
  empty?: Children;
  /** The cursor of the next page, for a list that has pages. */
  next?: string | null;
}

/** A click on a row's plain part follows its `row-link`. */
function followRow(event: MouseEvent) {
  const target = event.target as Element;
  if (target.closest("a, button, label") || getSelection()?.toString()) return;
  const rowLink = target.closest("tr")?.querySelector<HTMLAnchorElement>("a.row-link");
  if (rowLink) navigateTo(rowLink.hash);
}

export function Table<Row>({ rows, columns, id, empty, next }: TableProps<Row>) {
  const { cursor } = useQuery();
  const shown = columns.filter((column) => column !== false);
  return (
    <>
      {rows.length === 0 ? empty : (
        <div class="table">
          <table>
            <thead>
              <tr>{shown.map((column) => <th class={column.class} scope="col">{column.title || <span class="visually-hidden">{column.class === "actions" ? "Actions" : "Notes"}</span>}</th>)}</tr>
            </thead>
            <tbody onClick={followRow}>
              {rows.map((row) => (
                <tr key={id(row)} tabIndex={-1}>{shown.map((column) => <td class={column.class}>{column.cell(row)}</td>)}</tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
      {next !== undefined && (cursor || next) && (
        <nav class="pager row" aria-label="Pages">
          {cursor && <a class="button small" href={buildUpdatedHref({})}>First page</a>}
          {next && <a class="button small" href={buildUpdatedHref({ cursor: next })}>Next page</a>}
        </nav>
      )}
    </>
  );
}

/** Shown only where rows can be of several domains. */
export function useDomainColumn(): Column<{ domain: string | null }> | false {
  const several = useSession().domains.length > 1;
  return !useQuery().domain && several && { title: "Domain", class: "extra muted", cell: (row) => row.domain };
}

export const getQualifiedName = (row: { domain: string; name: string }) => `${row.domain}/${row.name}`;
