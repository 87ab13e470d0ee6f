// The Kafka sources, with their state and lag.
import { entityPath, list, send } from "../lib/api";
import { formatCount } from "../lib/format";
import { usePolling } from "../lib/polling";
import { buildHref } from "../lib/router";
import { useSession } from "../lib/session";
import type { Source } from "../lib/types";
import { Card, Loaded } from "../ui/layout";
import { Button, Dialog, openConfirmation, openDialog, showToast } from "../ui/overlays";
import { Table, getQualifiedName, useDomainColumn } from "../ui/table";
import { Badge, renderEntityLink } from "../ui/values";

export const useSources = (domain?: string) => usePolling(() => list<"sources", Source>("sources", { domain }), domain);

/** A source that is stopped without an error belongs to a read-only server, or to one that is shutting down. */
export const isFailing = ({ state, last_error }: Source) => !!last_error && ["error", "offset_lost", "stopped"].includes(state);

const renderCount = (count: number | null) => count !== null && formatCount(count);

const showPartitions = ({ name, partitions }: Source) => openDialog(
  <Dialog title={`Partitions of ${name}`}>
    <Table rows={partitions} id={({ partition }) => String(partition)} columns={[
      { title: "Partition", cell: ({ partition, lost }) => <>{partition} {lost && <Badge state="offset lost" />}</> },
      { title: "Next offset", class: "number", cell: ({ offset }) => formatCount(offset) },
      { title: "First offset", class: "number", cell: (partition) => renderCount(partition.start_offset) },
      { title: "Lag", class: "number", cell: ({ lag }) => renderCount(lag) },
    ]} />
  </Dialog>,
);

const confirmSkip = (source: Source) => openConfirmation(
  "Skip", `the lost offsets of ${source.name}`, [source.domain],
  "Each affected partition continues at its first offset. Records that the topic has deleted never become tasks.",
  () => send("POST", entityPath("sources", source, "skip")).then(() => showToast(`Resumed ${source.name}.`)),
);

/** Shown only if there is a source. */
export function SourcesCard({ live }: { live: ReturnType<typeof useSources> }) {
  const session = useSession();
  const domainColumn = useDomainColumn();
  const renderTarget = ({ domain, service, partner, message_type }: Source) => service
    ? <a href={buildHref("tasks", session.within(domain, { service }))}>{service}</a>
    : (renderEntityLink("partners", domain, partner) ?? message_type);
  const failing = live.data?.sources.filter(isFailing) ?? [];
  return !!live.data?.sources.length && (
    <Card title="Sources">
      <Loaded live={live}>
        {({ sources }) => (
          <Table rows={sources} id={getQualifiedName} columns={[
            { title: "Name", class: "name", cell: ({ name, topic }) => <>{name}<small>{topic}</small></> },
            domainColumn,
            { title: "Target", class: "name extra", cell: renderTarget },
            { title: "State", cell: ({ state }) => <Badge state={state.replace("_", " ")} /> },
            { title: "", class: "wide extra muted", cell: (source) => source.pause_reason },
            { title: "Lag", class: "number", cell: ({ lag }) => renderCount(lag) },
            { title: "", class: "actions", cell: (source) => (
              <>
                {source.state === "offset_lost" && session.can("operator", source.domain) && <Button small run={() => confirmSkip(source)}>Skip</Button>}
                {source.partitions.length > 0 && <Button small run={() => showPartitions(source)}>Partitions</Button>}
              </>
            ) },
          ]} />
        )}
      </Loaded>
      {failing.map((source) => <p key={getQualifiedName(source)} class="notice bad" role="note">{source.name}: {source.last_error}</p>)}
    </Card>
  );
}
