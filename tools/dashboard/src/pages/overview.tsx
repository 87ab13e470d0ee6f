// The overview page: items that need attention, then task statistics.
import { get, list } from "../lib/api";
import { formatCount } from "../lib/format";
import { usePolling } from "../lib/polling";
import { buildEntityHref, buildHref, useQuery } from "../lib/router";
import { running, sumCounts, waiting } from "../lib/statuses";
import type { Counts, Named, Partner, ServiceState, Stats, Status } from "../lib/types";
import { loadAcknowledgementConcerns } from "../components/acknowledgements";
import { Charts } from "../components/charts";
import { countColumns } from "../components/entities";
import { NoTasksYet } from "../components/no-tasks-yet";
import { listExpiringCertificates } from "../components/partner-exchange";
import { SourcesCard, isFailing, useSources } from "../components/sources";
import { Icon } from "../ui/icon";
import { Card, Loaded, Page } from "../ui/layout";
import { Table, getQualifiedName, useDomainColumn } from "../ui/table";
import { renderSubscriptions } from "../ui/values";

const servicesShownMax = 20;
const namesShownMax = 3;

async function loadOverview(domain?: string) {
  const [stats, held, suspended, documentConcerns] = await Promise.all([
    get<Stats>("stats", { domain, group_by: "service" }),
    list<"partners", Named>("partners", { domain, held: true, limit: 1000 }),
    list<"schedules", Named>("schedules", { domain, state: "suspended", limit: 1000 }),
    loadAcknowledgementConcerns(domain),
  ]);
  return { stats, held: held.partners, suspended: suspended.schedules, documentConcerns };
}

/** These lists can be long, so they are polled apart from the counts. */
async function loadEntities(domain?: string) {
  const [{ partners }, { services }] = await Promise.all([
    list<"partners", Partner>("partners", { domain, limit: 1000 }),
    list<"services", ServiceState>("services", { domain, limit: 1000 }),
  ]);
  return { partners, services };
}

type AttentionProps = Awaited<ReturnType<typeof loadOverview>> & Partial<Awaited<ReturnType<typeof loadEntities>>> & { failingSources: Named[] };

function Attention({ stats, held, suspended, documentConcerns, failingSources, partners = [], services = [] }: AttentionProps) {
  const tasks = (status: Status) => ({ amount: stats.status[status] ?? 0, href: buildHref("tasks", { status }) });
  const named = (all: Named[]) => ({
    amount: all.length,
    note: all.slice(0, namesShownMax).map(({ name }) => name).join(", ") + (all.length > namesShownMax ? ", …" : ""),
  });
  const linkPartners = (all: Named[]) => ({ href: all.length === 1 ? buildEntityHref("partners", all[0]) : buildHref("partners"), ...named(all) });
  const concerns = [
    ...documentConcerns.filter(({ tone }) => tone === "bad"),
    { noun: "aborted task", tone: "lost", note: "May be half done", ...tasks("ABORTED") },
    { noun: "failed task", tone: "bad", note: "No retries left", ...tasks("FAILED"), href: buildHref("failures", { status: "FAILED" }) },
    { noun: "held service", tone: "warn", href: buildHref("services", { held: true }), ...named(services.filter((service) => service.held)) },
    { noun: "held partner", tone: "warn", href: buildHref("partners", { held: true }), ...named(held) },
    { noun: "suspended schedule", tone: "warn", href: buildHref("schedules", { state: "suspended" }), ...named(suspended) },
    { noun: "failing source", tone: "bad", href: buildHref(""), ...named(failingSources) },
    { noun: "failing poll", tone: "bad", ...linkPartners(partners.filter((partner) => partner.poll_error)) },
    { noun: "expiring certificate", tone: "warn", ...linkPartners(partners.flatMap((partner) => listExpiringCertificates(partner).map(() => partner))) },
    ...documentConcerns.filter(({ tone }) => tone !== "bad"),
  ].filter(({ amount }) => amount > 0);
  return (
    <section class="tiles" aria-label="Needs attention">
      {concerns.length === 0 && <p class="tile calm good"><Icon name="check" />Nothing needs attention.</p>}
      {concerns.map(({ noun, tone, note, amount, href }) => (
        <a key={noun} class={`tile ${tone}`} href={href}>
          <span><b>{formatCount(amount)}</b> {noun}{amount > 1 && "s"}</span>
          <small>{note}</small>
        </a>
      ))}
    </section>
  );
}

function Totals({ counts }: { counts: Counts }) {
  const part = (label: string, statuses: Status[]) => (
    <a href={buildHref("tasks", { status: statuses.join() })}><b>{formatCount(sumCounts(counts, statuses))}</b> {label}</a>
  );
  return <span class="totals">{part("waiting", waiting)}{part("running", running)}{part("done", ["DONE"])}</span>;
}

function Services({ groups = [], stored }: Stats & { stored: ServiceState[] }) {
  const subscribers = new Map(stored.filter(({ subscriptions }) => subscriptions.length > 0).map((service) => [getQualifiedName(service), service]));
  const counted = groups.map((group) => ({ ...group, name: group.key }));
  const countedNames = new Set(counted.map(getQualifiedName));
  // A subscriber is listed before it has a task.
  const services = [...counted, ...[...subscribers].flatMap(([name, service]) => (countedNames.has(name) ? [] : [{ ...service, status: {} }]))];
  const rows = services.slice(0, servicesShownMax);
  const domainColumn = useDomainColumn();
  return rows.length > 0 && (
    <Card title="Services" aside={services.length > rows.length && <span class="muted">The {rows.length} with the most tasks</span>}>
      <Table rows={rows} id={getQualifiedName} columns={[
        { title: "Name", class: "wide", cell: (row) => <a class="row-link" href={buildEntityHref("services", row)}>{row.name}</a> },
        domainColumn,
        subscribers.size > 0 && { title: "Subscriptions", class: "extra", cell: (row) => renderSubscriptions(subscribers.get(getQualifiedName(row))?.subscriptions ?? []) },
        ...countColumns<(typeof rows)[number]>("service", (row) => row.status),
      ]} />
    </Card>
  );
}

export function OverviewPage() {
  const { domain } = useQuery();
  const live = usePolling(() => loadOverview(domain), domain);
  const entities = usePolling(() => loadEntities(domain), domain).data;
  const sources = useSources(domain);
  return (
    <Page title="Overview" actions={live.data && <Totals counts={live.data.stats.status} />}>
      <Loaded live={live}>
        {(overview) => (
          <>
            <Attention {...overview} {...entities} failingSources={sources.data?.sources.filter(isFailing) ?? []} />
            <SourcesCard live={sources} />
            {sumCounts(overview.stats.status) > 0 ? <Charts filter={{ domain }} /> : <Card><NoTasksYet /></Card>}
            <Services {...overview.stats} stored={entities?.services ?? []} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
