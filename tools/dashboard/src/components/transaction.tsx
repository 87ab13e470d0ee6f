// A document: its exchanges with partners, history, attributes, tasks and content.
import { get, request } from "../lib/api";
import { download } from "../lib/download";
import { formatBytes } from "../lib/format";
import { usePolling } from "../lib/polling";
import { buildPath, withQuery } from "../lib/router";
import type { DocumentRecord } from "../lib/types";
import { Card, Empty, PropertyList, Loaded } from "../ui/layout";
import { Button } from "../ui/overlays";
import { Table } from "../ui/table";
import { Attributes, Badge, TextCard } from "../ui/values";
import { DocumentExchange } from "./document-exchange";
import { taskColumns, taskId } from "./task-table";
import { Events } from "./timeline";

const shownBytesMax = 1 << 20;
/** Each exchange is polled separately. */
const shownExchangesMax = 5;

/** Returns null for invalid UTF-8. Preserves a byte-order mark, so that a download has the same bytes. */
function asText(content: ArrayBuffer) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(content);
  } catch {
    return null;
  }
}

function Content({ of: { id, domain, size } }: { of: DocumentRecord }) {
  const fetchContent = () => request(withQuery(buildPath("documents", id, "content"), { domain }));
  const live = usePolling(async () => (size > shownBytesMax ? null : asText(await (await fetchContent()).arrayBuffer())), id, true);
  const save = async () => download(id, [await (await fetchContent()).blob()]);
  return (
    <Loaded live={live}>
      {(text) => text !== null ? <TextCard title="Content" text={text} file={id} /> : (
        <Card title="Content">
          <Empty title={size > shownBytesMax ? "Too large to show here" : "It is not UTF-8 text"}><Button run={save}>Download</Button></Empty>
        </Card>
      )}
    </Loaded>
  );
}

/** The page's own task comes first. */
const selectExchanges = ({ tasks }: DocumentRecord, firstId: string) =>
  tasks.filter((task) => task.partner && !task.erased_at).sort((left, right) => Number(right.id === firstId) - Number(left.id === firstId)).slice(0, shownExchangesMax);

export function Transaction({ id, domain, pageTaskId }: { id: string; domain: string; pageTaskId: string }) {
  const live = usePolling(() => get<DocumentRecord>(buildPath("documents", id), { domain }), [id, domain]);
  return (
    <Loaded live={live}>
      {(record) => (
        <>
          <Card title="Document">
            <PropertyList of={{
              Id: record.id,
              Status: <Badge state={record.status} />,
              Acknowledgement: !!record.acknowledgement && <Badge state={record.acknowledgement.status} />,
              "Content type": record.content_type,
              Size: formatBytes(record.size),
              "SHA-256": record.sha256 && <span class="mono">{record.sha256}</span>,
              Attributes: <Attributes of={record.attributes} domain={domain} isErased={record.tasks.some((task) => task.erased_at)} />,
            }} />
          </Card>
          {selectExchanges(record, pageTaskId).map((task) => <DocumentExchange key={task.id} of={task} />)}
          <Card title="Tasks"><Table rows={record.tasks} id={taskId} columns={Object.values(taskColumns)} /></Card>
          <Card title="Course"><Events events={record.course} ofMany={record.tasks.length > 1} /></Card>
          <Content of={record} />
        </>
      )}
    </Loaded>
  );
}
