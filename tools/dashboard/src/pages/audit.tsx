// The audit trail page.
import { get } from "../lib/api";
import { listDifferences } from "../lib/differences";
import { capitalize, formatCount, formatFullTime, localizeTimes } from "../lib/format";
import { formatJson } from "../lib/json";
import { usePolling } from "../lib/polling";
import { buildHref, buildUpdatedHref, navigateTo, useQuery } from "../lib/router";
import type { Change, Listing } from "../lib/types";
import type { Field } from "../ui/fields";
import { openForm } from "../ui/form";
import { Card, Choice, Empty, Loaded, Page } from "../ui/layout";
import { Button, Dialog, openDialog } from "../ui/overlays";
import { Table, useDomainColumn } from "../ui/table";
import { FilterChip, renderEntityLink } from "../ui/values";

const subjects = ["", "partner", "queue", "schedule", "service", "user", "domain", "operation"];
const verbs: Record<string, string> = { put: "Save", remove: "Delete", cleanup: "Clean up", reencrypt: "Re-encrypt" };
/** A row shows this many characters of a value. The details dialog shows all of it. */
const valueLengthMax = 120;

const filterFields: Field[] = [
  { name: "name", label: "Name", half: true },
  { name: "by", label: "Changed by", half: true },
  { name: "since", label: "Since", kind: "time", half: true },
  { name: "until", label: "Until", kind: "time", half: true },
];

const selectFilter = <Value,>(values: Record<string, Value>) => Object.fromEntries(filterFields.map(({ name }) => [name, values[name]]));

const editFilter = (values: object) =>
  openForm({ title: "Filter the audit trail", verb: "Apply", fields: filterFields, values, submit: (body) => navigateTo(buildUpdatedHref(selectFilter(body))) });

const getVerbLabel = ({ verb }: Change) => verbs[verb] ?? capitalize(verb);
const formatValue = (json: string) => localizeTimes(json.length > valueLengthMax ? `${json.slice(0, valueLengthMax)}…` : json);

/** A user and a domain have no page to link to. */
const renderTarget = ({ subject, domain, name }: Change) => name === null ? "tasks" : (
  <><span class="muted extra">{subject}</span> {domain ? renderEntityLink(`${subject}s`, domain, name) : name}</>
);

function renderDifferences({ before, after, filter, matched, changed, reason, replaced_credentials }: Change) {
  if (filter) return <><div>{formatCount(matched!)} matched, {formatCount(changed!)} changed</div><div class="muted">{formatValue(JSON.stringify(filter))}</div></>;
  const differences = before && after ? listDifferences(before, after).filter(({ path }) => path !== "updated_at") : [];
  return (
    <>
      {reason && <div>{reason}</div>}
      {!before && <div class="muted">Created</div>}
      {differences.map((difference) => (
        <div key={difference.path}>
          <span class="muted">{difference.path}</span> <del class="bad">{formatValue(difference.before)}</del> → <ins class="good">{formatValue(difference.after)}</ins>
        </div>
      ))}
      {replaced_credentials.map((name) => <div key={name}><span class="muted">{name}</span> replaced</div>)}
    </>
  );
}

const showDetails = (change: Change) => openDialog(
  <Dialog title={`${getVerbLabel(change)} ${change.name ?? "tasks"}`} domains={change.domain ? [change.domain] : []}>
    <p class="muted">By {change.by}, {formatFullTime(change.at)}</p>
    {Object.entries({ Filter: change.filter, Before: change.before, After: change.after }).map(([label, value]) => value && (
      <section key={label} aria-label={label}><h3>{label}</h3><pre tabIndex={0}>{localizeTimes(formatJson(value))}</pre></section>
    ))}
  </Dialog>,
);

export function AuditPage() {
  const { domain, cursor, subject = "", ...rest } = useQuery();
  const filter = selectFilter(rest);
  const query = { domain, cursor, subject, ...filter };
  const live = usePolling(async () => {
    const { changes, next } = await get<Listing<"changes", Change>>("audit", query);
    // An entry has no id. Counting repeats keeps each key unique, and stable when newer entries arrive.
    const keyCounts = new Map<string, number>();
    const rows = changes.map((change) => {
      const key = JSON.stringify([change.at, change.domain, change.subject, change.name, change.verb]);
      keyCounts.set(key, (keyCounts.get(key) ?? 0) + 1);
      return { ...change, key: `${key}${keyCounts.get(key)}` };
    });
    return { rows, next };
  }, query);
  const domainColumn = useDomainColumn();
  const activeFields = filterFields.filter(({ name }) => filter[name]);
  const empty = subject || activeFields.length > 0
    ? <Empty title="No change matches"><a href={buildHref("audit")}>Clear the filter</a></Empty>
    : <Empty title="No changes yet"><p>Each change to a partner, queue, schedule, service, user or domain is listed here, with cleanups, erasures and bulk actions.</p></Empty>;
  const choice = <Choice parameter="subject" options={subjects} selectedValue={subject} look="segments" label={(name) => (name ? `${capitalize(name)}s` : "All")} />;
  return (
    <Page title="Audit trail" actions={choice}>
      <div class="row">
        <Button run={() => editFilter(filter)}>Filter</Button>
        {activeFields.map((field) => <FilterChip key={field.name} field={field} value={filter[field.name]} />)}
      </div>
      <Card>
        <Loaded live={live}>
          {({ rows, next }) => (
            <Table rows={rows} next={next} id={({ key }) => key} empty={empty} columns={[
              { title: "When", class: "wraps muted", cell: ({ at }) => <time dateTime={at}>{formatFullTime(at)}</time> },
              { title: "Who", class: "name extra", cell: (change) => change.by },
              { title: "Change", cell: getVerbLabel },
              { title: "Of", class: "name", cell: renderTarget },
              domainColumn,
              { title: "What changed", class: "wide extra differences", cell: renderDifferences },
              { title: "", class: "actions", cell: (change) => <Button small run={() => showDetails(change)}>Details</Button> },
            ]} />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
