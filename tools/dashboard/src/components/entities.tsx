// Components shared by the pages of partners, queues, schedules and services.
import type { ComponentChildren as Children } from "preact";
import { entityPath, get, list, putNew, send, sendDelete } from "../lib/api";
import { capitalize } from "../lib/format";
import { usePolling } from "../lib/polling";
import { type Query, navigateTo, buildHref, buildEntityHref, useQuery } from "../lib/router";
import { type RequiredRole, useSession } from "../lib/session";
import { running, sumCounts, waiting } from "../lib/statuses";
import type { Counts, Named, Stats, Status, StoredEntity } from "../lib/types";
import type { ActionContext } from "../ui/actions";
import { openEditForm } from "../ui/edit-form";
import { type Body, type Entries, type Field, domainField } from "../ui/fields";
import { openForm } from "../ui/form";
import { Card, Empty, Loaded, Page } from "../ui/layout";
import { Button, openConfirmation, showToast } from "../ui/overlays";
import { type Column, Table, getQualifiedName, useDomainColumn } from "../ui/table";
import { Badge, TaskCount } from "../ui/values";

export interface Kind<Entity extends Named> {
  noun: "partner" | "queue" | "schedule" | "service";
  /** The role required to add, edit and delete. */
  requiredRole: RequiredRole;
  /** The description shown when the list is empty. */
  purpose: string;
  deleteConsequence?: string;
  fields: (existing?: Entity) => Field[];
  /** Conversions between the entity and the form values, if their shapes differ. */
  toForm?: (entity: Entity) => object;
  fromForm?: (body: Body, existing?: Entity) => object | Promise<object>;
  preview?: (entries: Entries) => Children;
}

const getCollectionName = ({ noun }: { noun: string }) => `${noun}s`;

function openAddDialog<Entity extends Named>(kind: Kind<Entity>, domains: string[]) {
  openForm({
    title: `Add a ${kind.noun}`,
    verb: "Add",
    fields: [{ name: "name", label: "Name", required: true, half: true }, domainField(domains), ...kind.fields()],
    preview: kind.preview,
    submit: async ({ name, domain, ...body }) => {
      await putNew(entityPath(getCollectionName(kind), { domain, name }), (await kind.fromForm?.(body)) ?? body);
      navigateTo(buildEntityHref(getCollectionName(kind), { domain, name }));
    },
  });
}

export function EditAndDelete<Entity extends Named>({ kind, of, editable = true, deletable = true }: { kind: Kind<Entity>; of: Entity; editable?: boolean; deletable?: boolean }) {
  if (!useSession().can(kind.requiredRole, of.domain)) return null;
  const path = entityPath(getCollectionName(kind), of);
  const { fields, toForm, fromForm, preview } = kind;
  const edit = () => openEditForm<Entity>({ title: `Edit ${of.name}`, path, domains: [of.domain], fields, toForm, fromForm, preview });
  const remove = () => openConfirmation("Delete", `${kind.noun} ${of.name}`, [of.domain], kind.deleteConsequence ?? "Its finished tasks are kept.", async () => {
    await sendDelete(path);
    navigateTo(buildHref(getCollectionName(kind)));
  });
  return <>{editable && <Button run={edit}>Edit</Button>}{deletable && <Button run={remove}>Delete</Button>}</>;
}

export const SettingsError = ({ entity }: { entity: StoredEntity }) =>
  !!entity.settings_error && <p class="notice bad" role="alert">This server cannot use the stored settings: {entity.settings_error}</p>;

/** The badge for `state`, followed by a second one if `entity` has a settings error. */
export const EntityBadge = ({ entity, state }: { entity: StoredEntity; state: string }) => (
  <><Badge state={state} /> {entity.settings_error && <span class="badge bad" title={entity.settings_error}>settings error</span>}</>
);

interface EntityActionProps {
  kind: { noun: string };
  of: Named;
  verb: string;
  label?: string;
  /** Such as "Released". */
  done: string;
  small?: boolean;
}

/** A button for an operator action that needs no confirmation. */
export function EntityActionButton({ kind, of, verb, label = capitalize(verb), done, small }: EntityActionProps) {
  const run = async ({ idempotencyKey }: ActionContext) => {
    // The other verbs set a state, so a repeat changes nothing.
    const body = verb === "run" || verb === "drain" ? { idempotency_key: idempotencyKey } : undefined;
    await send("POST", entityPath(getCollectionName(kind), of, verb), body);
    showToast(`${done} ${of.name}.`);
  };
  return useSession().can("operator", of.domain) && <Button small={small} run={run}>{label}</Button>;
}

export const openHoldDialog = (kind: { noun: string }, entity: Named, intro: string) => openForm({
  title: `Hold ${entity.name}`,
  verb: "Hold",
  domains: [entity.domain],
  intro,
  fields: [{ name: "reason", label: "Reason" }, { name: "until", label: "Until", kind: "time", hint: "Leave it empty to hold until you release it." }],
  submit: (body) => send("POST", entityPath(getCollectionName(kind), entity, "hold"), body),
});

/** Columns of task counts, linked to the filtered task list. */
export function countColumns<Row extends Named>(filter: string, countsOf: (row: Row) => Counts | undefined): Column<Row>[] {
  const column = (title: string, statuses: Status[], look = "extra"): Column<Row> => ({
    title,
    class: `number count ${look}`,
    cell: (row) => (
      <TaskCount amount={sumCounts(countsOf(row), statuses)} domain={row.domain} filter={{ [filter]: row.name, status: statuses.join() }} />
    ),
  });
  return [column("Waiting", waiting, ""), column("Running", running), column("Done", ["DONE"], "optional"), column("Failed", ["FAILED", "ABORTED"], "extra failures")];
}

interface ListProps<Entity extends Named> {
  kind: Kind<Entity>;
  columns: Column<Entity>[];
  actions: (entity: Entity) => Children;
  filter?: Query;
}

export function EntityList<Entity extends Named>({ kind, columns, actions, filter = {} }: ListProps<Entity>) {
  const { domain, cursor } = useQuery();
  const key = getCollectionName(kind);
  const counted = kind.noun !== "schedule";
  const live = usePolling(async () => {
    const [page, stats] = await Promise.all([
      list<string, Entity>(key, { ...filter, domain, cursor }),
      counted ? get<Stats>("stats", { domain, group_by: kind.noun }) : undefined,
    ]);
    return { page, counts: new Map(stats?.groups?.map((group) => [getQualifiedName({ ...group, name: group.key }), group.status])) };
  }, [domain, cursor, filter]);

  const domains = useSession().getDomainsWithRole(kind.requiredRole, domain);
  const domainColumn = useDomainColumn();
  const filtered = Object.values(filter).some(Boolean);
  const addButton = domains.length > 0 && <Button primary run={() => openAddDialog(kind, domains)}>Add a {kind.noun}</Button>;
  return (
    <Page title={capitalize(key)} actions={addButton} note={filtered && <>Only some are shown. <a href={buildHref(key)}>Show all</a></>}>
      <Card>
        <Loaded live={live}>
          {({ page, counts }) => (
            <Table
              rows={page[key]}
              next={page.next}
              id={getQualifiedName}
              empty={filtered ? <Empty title={`No such ${key}`} /> : <Empty title={`No ${key} yet`}><p>{kind.purpose}</p>{addButton}</Empty>}
              columns={[
                { title: "Name", class: "name", cell: (row) => <a class="row-link" href={buildEntityHref(key, row)}>{row.name}</a> },
                domainColumn,
                ...columns,
                ...(counted ? countColumns<Entity>(kind.noun, (row) => counts.get(getQualifiedName(row))) : []),
                { title: "", class: "actions", cell: actions },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

export const useEntity = <Entity extends Named>(kind: Kind<Entity>, named: Named) =>
  usePolling(() => get<Entity>(entityPath(getCollectionName(kind), named)), named);
