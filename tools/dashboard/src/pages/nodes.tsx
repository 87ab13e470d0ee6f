import { get, list } from "../lib/api";
import { formatCount } from "../lib/format";
import { usePolling } from "../lib/polling";
import { buildHref, useQuery } from "../lib/router";
import { useSession } from "../lib/session";
import { running } from "../lib/statuses";
import type { ClusterNode, SecretUsage, Service } from "../lib/types";
import { openForm } from "../ui/form";
import { Card, Loaded, Page } from "../ui/layout";
import { Button } from "../ui/overlays";
import { Table, getQualifiedName, useDomainColumn } from "../ui/table";

const shellWord = (word: string) => (/^[\w.,:/@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The tooltip has the whole list, which a narrow column truncates. */
const renderShards = (shards: number[]) => <span title={shards.join(", ")}>{shards.join(", ")}</span>;

/** A node joins by being started, so the form gives the command. */
const addNode = (clustered: boolean) => openForm({
  title: "Add a node",
  intro: clustered
    ? "Run this on the new machine, with the same WAYBILL_TOKEN and WAYBILL_SECRET as here. It then takes its share of the shards."
    : "This server keeps its journal in a file, so it runs alone. Move the journal to Kafka with waybill migrate, then run this on each machine, with the same WAYBILL_TOKEN and WAYBILL_SECRET.",
  fields: [
    { name: "node", label: "Name", half: true },
    { name: "advertise", label: "Address for other nodes", half: true },
    { name: "kafka", label: "Kafka brokers", half: true },
    { name: "topic-prefix", label: "Topic prefix", placeholder: "waybill", half: true },
  ],
  values: { node: "node-b", advertise: "http://node-b:7420", kafka: "broker:9092" },
  preview: (entries) => {
    const options = Object.entries(entries).filter(([, value]) => value.trim()).map(([name, value]) => `--${name} ${shellWord(value.trim())}`);
    return <pre>{["waybill serve --listen 0.0.0.0:7420", ...options].join(" \\\n  ")}</pre>;
  },
});

/** Shown only during a rotation of WAYBILL_SECRET. */
function SecretRotationCard() {
  const secrets = usePolling(() => get<{ secrets: SecretUsage[] }>("secrets"), null).data?.secrets ?? [];
  return secrets.length > 1 && (
    <Card title="Secret rotation">
      <Table rows={secrets} id={({ fingerprint }) => fingerprint} columns={[
        { title: "Secret", class: "name", cell: ({ role, fingerprint }) => <>{role}<small>{fingerprint}</small></> },
        { title: "Current on", class: "wide", cell: ({ nodes }) => nodes.join(", ") },
        { title: "Partners", class: "number", cell: ({ partners }) => formatCount(partners) },
        { title: "Needed", cell: ({ needed }) => (needed ? "yes" : "no") },
      ]} />
    </Card>
  );
}

/** Shown only if a service has several partitions. */
function PartitionedServicesCard() {
  const { domain } = useQuery();
  const domainColumn = useDomainColumn();
  const services = usePolling(() => list<"services", Service>("services", { domain, limit: 1000 }), domain).data?.services ?? [];
  const rows = services.filter(({ partitions }) => partitions > 1);
  return rows.length > 0 && (
    <Card title="Partitioned services">
      <Table rows={rows} id={getQualifiedName} columns={[
        { title: "Service", class: "name", cell: ({ name }) => name },
        domainColumn,
        { title: "Partitions", class: "number", cell: ({ partitions }) => formatCount(partitions) },
        { title: "Shards", class: "wide", cell: ({ shards }) => renderShards(shards) },
      ]} />
    </Card>
  );
}

export function NodesPage() {
  const { me } = useSession();
  const live = usePolling(() => get<{ nodes: ClusterNode[] }>("nodes"), null);
  const clustered = live.data?.nodes.some(({ journal }) => journal === "kafka") ?? false;
  return (
    <Page title="Nodes" actions={live.data && !me.read_only && <Button primary run={() => addNode(clustered)}>Add a node</Button>}>
      <Card>
        <Loaded live={live}>
          {({ nodes }) => (
            <Table rows={nodes} id={({ name }) => name} columns={[
              { title: "Name", class: "name", cell: ({ name, self }) => <><a class="row-link" href={buildHref("tasks", { node: name })}>{name}</a>{self && <small>serves this page</small>}</> },
              { title: "Address", class: "wide extra muted", cell: (node) => node.address },
              { title: "Journal", class: "extra", cell: (node) => node.journal },
              { title: "Owns shards", class: "name", cell: (node) => renderShards(node.shards) },
              clustered && { title: "Standby for", class: "name", cell: (node) => renderShards(node.standby_shards) },
              clustered && { title: "Catching up", class: "name extra", cell: (node) => renderShards(node.catching_up_shards) },
              { title: "Commits behind", class: "number extra", cell: ({ lag }) => lag !== null && formatCount(lag) },
              { title: "", class: "actions extra", cell: ({ name }) => <a class="button small" href={buildHref("tasks", { node: name, status: running.join() })}>Running tasks</a> },
            ]} />
          )}
        </Loaded>
      </Card>
      <PartitionedServicesCard />
      {me.administrator && <SecretRotationCard />}
    </Page>
  );
}
