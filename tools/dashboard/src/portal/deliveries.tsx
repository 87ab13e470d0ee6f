// A partner's deliveries, and one delivery with its attempts and its document.
import { useRef } from "preact/hooks";
import { get, getRestartCondition, hasStatus, request, send } from "../lib/api";
import { download } from "../lib/download";
import { formatBytes, formatDuration } from "../lib/format";
import { formatJson } from "../lib/json";
import { usePolling } from "../lib/polling";
import { buildHref, buildPath, useQuery } from "../lib/router";
import { useSession } from "../lib/session";
import { running, waiting } from "../lib/statuses";
import type { Listing, Status } from "../lib/types";
import { Card, Choice, Empty, Loaded, Page, PropertyList } from "../ui/layout";
import { Button, showToast } from "../ui/overlays";
import { Table } from "../ui/table";
import { Badge, TextCard, renderRelativeTime, renderTimestamp } from "../ui/values";
import type { Delivery, DeliveryAttempt } from "./types";

const pageSize = 20;
const previewBytesMax = 1 << 20;
const statusFilters = new Map<string, Status[]>([["all", []], ["pending", [...waiting, ...running]], ["failed", ["FAILED", "ABORTED"]], ["done", ["DONE"]]]);

const buildDeliveryPath = (id: string, ...rest: string[]) => buildPath("portal", "deliveries", id, ...rest);
const loadContent = async (id: string) => (await request(buildDeliveryPath(id, "content"))).arrayBuffer();

function ResendButton({ delivery, delivery: { id, can_resend }, small }: { delivery: Delivery; small?: boolean }) {
  // After a lost response, the condition stays that of the first request, although `delivery` is reloaded.
  const condition = useRef<object | null>(null);
  const resend = async () => {
    condition.current ??= getRestartCondition(delivery);
    const isQueued = await send("POST", buildDeliveryPath(id, "resend"), condition.current).then(
      () => true,
      (error) => (hasStatus(error, 412) ? false : Promise.reject(error)),
    );
    condition.current = null;
    showToast(isQueued ? `Queued ${id} again.` : `${id} has already been queued again.`);
  };
  return !useSession().me.read_only && can_resend && <Button small={small} run={resend}>Resend</Button>;
}

export function DeliveriesCard() {
  const { show = "all", cursor } = useQuery();
  const query = { status: statusFilters.get(show)?.join(), cursor, limit: pageSize };
  const live = usePolling(() => get<Listing<"deliveries", Delivery>>("portal/deliveries", query), query);
  return (
    <Card>
      <div class="row"><Choice parameter="show" options={[...statusFilters.keys()]} selectedValue={show} look="segments" /></div>
      <Loaded live={live}>
        {({ deliveries, next }) => (
          <Table rows={deliveries} next={next} id={({ id }) => id} empty={<Empty title="No deliveries" />} columns={[
            { title: "Id", cell: ({ id, message_type, created_at }) => <>
              <a class="row-link mono" href={buildHref(buildPath("deliveries", id))}>{id}</a>
              <div class="narrow-only muted">{message_type} {renderRelativeTime(created_at)}</div>
            </> },
            { title: "Status", cell: ({ status }) => <Badge state={status} /> },
            { title: "Type", class: "wide extra", cell: (delivery) => delivery.message_type ?? <span class="muted">{delivery.content_type}</span> },
            { title: "Created", class: "number extra muted", cell: (delivery) => renderRelativeTime(delivery.created_at) },
            { title: "", class: "actions", cell: (delivery) => <ResendButton delivery={delivery} small /> },
          ]} />
        )}
      </Loaded>
    </Card>
  );
}

function describeOutcome({ outcome, status_code }: DeliveryAttempt) {
  if (outcome === "Failed" && status_code === null) return "Failed, with no response";
  return [outcome ?? "In progress", status_code].filter(Boolean).join(" · ");
}

const AttemptCard = ({ attempt, attempt: { started_at, ended_at, output } }: { attempt: DeliveryAttempt }) => (
  <Card title={`Attempt ${attempt.number}`} aside={<span class="muted">{describeOutcome(attempt)}</span>}>
    <PropertyList of={{
      Started: renderTimestamp(started_at),
      Duration: !!ended_at && formatDuration(Date.parse(ended_at) - Date.parse(started_at)),
      Response: output !== null && <span class="message">{typeof output === "string" ? output : formatJson(output)}</span>,
    }} />
  </Card>
);

function DocumentCard({ id, size }: Delivery) {
  const loadText = async () => {
    const bytes = size > previewBytesMax ? null : await loadContent(id);
    try {
      return bytes && new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    } catch {
      return null;
    }
  };
  const downloadButton = <Button small run={async () => download(id, [await loadContent(id)])}>Download</Button>;
  return (
    <Loaded live={usePolling(loadText, id, true)}>
      {(text) => text === null
        ? <Card title="Document" aside={downloadButton}><p class="muted">It is too large to show, or is not UTF-8 text.</p></Card>
        : <TextCard title="Document" text={text} file={id} />}
    </Loaded>
  );
}

export const DeliveryPage = ({ id }: { id: string }) => (
  <Loaded live={usePolling(() => get<Delivery & { attempts: DeliveryAttempt[] }>(buildDeliveryPath(id)), id)}>
    {(delivery) => (
      <Page title={id} above="deliveries" badge={<Badge state={delivery.status} />} actions={<ResendButton delivery={delivery} />}>
        <Card>
          <PropertyList of={{
            "Message type": delivery.message_type ?? false,
            Created: renderTimestamp(delivery.created_at),
            "Next attempt": renderTimestamp(delivery.next_attempt_at) ?? false,
            Content: [delivery.content_type, formatBytes(delivery.size)].filter(Boolean).join(", "),
          }} />
        </Card>
        {delivery.can_read && <DocumentCard {...delivery} />}
        {delivery.attempts.map((attempt) => <AttemptCard key={attempt.number} attempt={attempt} />).reverse()}
      </Page>
    )}
  </Loaded>
);
