// The acknowledgements of X12 and EDIFACT documents.
import { get } from "../lib/api";
import { buildHref } from "../lib/router";
import { sumCounts } from "../lib/statuses";
import type { Acknowledgement, AcknowledgementStatus, AcknowledgementVerdict, Stats } from "../lib/types";
import { Badge, renderTaskLink, renderTimestamp } from "../ui/values";

const concerns: { noun: string; tone: string; note: string; statuses: AcknowledgementStatus[] }[] = [
  { noun: "rejected document", tone: "bad", note: "In whole or in part", statuses: ["REJECTED", "PARTIALLY_ACCEPTED"] },
  { noun: "overdue document", tone: "bad", note: "No acknowledgement in time", statuses: ["OVERDUE"] },
  { noun: "malformed document", tone: "warn", note: "From a partner", statuses: ["MALFORMED"] },
  { noun: "unmatched acknowledgement", tone: "warn", note: "No delivery has its control number", statuses: ["UNMATCHED"] },
];

/** Returns tiles for the overview. */
export async function loadAcknowledgementConcerns(domain?: string) {
  const { groups = [] } = await get<Stats>("stats", { domain, group_by: "acknowledgement", acknowledgement: concerns.flatMap(({ statuses }) => statuses).join() });
  return concerns.map(({ statuses, ...concern }) => ({
    ...concern,
    amount: groups.reduce((sum, { key, status }) => sum + (statuses.some((name) => name === key) ? sumCounts(status) : 0), 0),
    href: buildHref("tasks", { acknowledgement: statuses.join() }),
  }));
}

const formatEnvelope = (functionalId: string | null, controlNumber: string) =>
  functionalId ? `group ${functionalId} ${controlNumber}` : `interchange ${controlNumber}`;

/** AWAITING confirms only that the interchange has arrived. */
const renderVerdict = ({ type, status }: AcknowledgementVerdict) => <><strong>{type}</strong> <Badge state={status === "AWAITING" ? "received" : status} /></>;
const renderMessage = (message: string | null) => message && <p class="message mono">{message}</p>;

export const AcknowledgementDetails = ({ of: { status, due_at, error, envelopes = [], received = [], generated = [] } }: { of: Acknowledgement }) => (
  <>
    <div class="row">
      <strong>Acknowledgement</strong>
      <Badge state={status} />
      {(status === "AWAITING" || status === "OVERDUE") && due_at && <span>due {renderTimestamp(due_at)}</span>}
    </div>
    {renderMessage(error ?? null)}
    {envelopes.map((envelope) => (
      <>
        <p>Sent {formatEnvelope(envelope.functional_id, envelope.control_number)}{envelope.responses.length === 0 && <span class="muted">: no response yet</span>}</p>
        {envelope.responses.map((response) => (
          <>
            <p>{renderVerdict(response)} in {renderTaskLink(response.task)} at {renderTimestamp(response.at)}</p>
            {renderMessage(response.message)}
          </>
        ))}
      </>
    ))}
    {received.map((verdict) => (
      <>
        <p>{renderVerdict(verdict)} for {formatEnvelope(verdict.functional_id, verdict.control_number)}: {verdict.task ? <>delivery {renderTaskLink(verdict.task)}</> : "no delivery matches"}</p>
        {renderMessage(verdict.message)}
      </>
    ))}
    {generated.map((task) => <p key={task}>Answered by {renderTaskLink(task)}</p>)}
  </>
);
