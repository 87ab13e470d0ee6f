// A task's attempts to scale. Each expands to what it sent and received.
import { useState } from "preact/hooks";
import { download } from "../lib/download";
import { formatClockTime, formatDuration } from "../lib/format";
import { formatReadableValue } from "../lib/json";
import { getTone } from "../lib/statuses";
import { removeControlCodes } from "../lib/terminal";
import type { AttemptRecord } from "../lib/types";
import { useLatestItems } from "../ui/latest-items";
import { PropertyList } from "../ui/layout";
import { Button } from "../ui/overlays";
import { renderTimestamp } from "../ui/values";

const outputLengthMax = 20_000;
const outcomeStatuses: Record<string, Parameters<typeof getTone>[0]> = { Succeeded: "DONE", Delegated: "DONE", Failed: "FAILED", Aborted: "ABORTED", Returned: "PENDING", Suspended: "PENDING" };

const getStartTime = (attempt: AttemptRecord) => Date.parse(attempt.started_at);
const getEndTime = (attempt: AttemptRecord) => (attempt.ended_at ? Date.parse(attempt.ended_at) : Math.max(Date.now(), getStartTime(attempt)));
const getAttemptTone = ({ outcome }: AttemptRecord) => (outcome ? getTone(outcomeStatuses[outcome] ?? "STOPPED") : "busy");

const renderText = (text: string) => <span class="message">{removeControlCodes(text)}</span>;
const renderHeaders = (headers?: Record<string, string> | null) =>
  !!headers && renderText(Object.entries(headers).map(([name, value]) => `${name}: ${value}`).join("\n"));

function renderOutput(output: unknown) {
  const text = formatReadableValue(output);
  return renderText(text.length > outputLengthMax ? `${text.slice(0, outputLengthMax)}…` : text);
}

/** The partner's AS2 receipt, as it was on the wire. */
export const MdnEvidence = ({ attempt: { mdn, mdn_base64, number } }: { attempt: AttemptRecord }) => !!mdn && (
  <details>
    <summary>MDN</summary>
    <pre tabIndex={0}>{mdn}</pre>
    <Button small run={() => download(`attempt-${number}.mdn`, [mdn_base64 ? Uint8Array.from(atob(mdn_base64), (byte) => byte.charCodeAt(0)) : mdn])}>Download the MDN</Button>
  </details>
);

function describeOutput({ mdn, output }: AttemptRecord) {
  if (!mdn || !output) return { Output: output !== null && renderOutput(output) };
  const { message_id, disposition, mic, signed, text } = output as Record<string, string | boolean | null>;
  return { "Message id": message_id, Disposition: disposition, MIC: mic, "Signed MDN": signed ? "yes" : "no", "MDN text": !!text && renderText(String(text)) };
}

const Evidence = ({ attempt }: { attempt: AttemptRecord }) => (
  <div>
    <PropertyList of={{
      Started: renderTimestamp(attempt.started_at),
      Ended: renderTimestamp(attempt.ended_at),
      Worker: attempt.worker,
      URL: attempt.url ?? false,
      "Status code": attempt.status_code ?? false,
      Message: !!attempt.message && renderText(attempt.message),
      ...describeOutput(attempt),
    }} />
    <div class="headers">
      <PropertyList of={{ "Request headers": renderHeaders(attempt.request_headers), "Response headers": renderHeaders(attempt.response_headers) }} />
    </div>
    <MdnEvidence attempt={attempt} />
  </div>
);

export function Attempts({ attempts, createdAt }: { attempts: AttemptRecord[]; createdAt: string }) {
  const { shownItems, showEarlierButton } = useLatestItems(attempts, "attempts");
  // Until the user chooses, the latest attempt is expanded. 0 is none.
  const [chosenNumber, setChosenNumber] = useState<number>();
  if (attempts.length === 0) return <p class="muted">It has not been attempted yet.</p>;

  const expandedNumber = chosenNumber ?? attempts.length;
  const createdTime = Date.parse(createdAt);
  const formatPercentage = (ms: number) => `${(100 * ms) / (getEndTime(attempts.at(-1)!) - createdTime || 1)}%`;
  return (
    <ol class="attempts">
      {showEarlierButton && <li><div>{showEarlierButton}</div></li>}
      {shownItems.map((attempt) => {
        // An attempt that a crash aborted ends when the server restarts, and downtime is not run time.
        const durationMs = attempt.outcome === "Aborted" ? attempt.transport_time_ms! : getEndTime(attempt) - getStartTime(attempt);
        const isExpanded = attempt.number === expandedNumber;
        return (
          <li key={attempt.number}>
            <button type="button" class="small" aria-expanded={isExpanded} onClick={() => setChosenNumber(isExpanded ? 0 : attempt.number)}>{`Attempt ${attempt.number}`}</button>
            <time class="muted" dateTime={attempt.started_at}>{formatClockTime(attempt.started_at)}</time>
            <span class="track">
              <i class={getAttemptTone(attempt)} style={{ left: formatPercentage(getStartTime(attempt) - createdTime), width: formatPercentage(durationMs) }} />
            </span>
            <span class="muted">{attempt.outcome ?? "Running"} · {formatDuration(durationMs)}</span>
            {isExpanded && <Evidence attempt={attempt} />}
          </li>
        );
      })}
    </ol>
  );
}
