// The stages of a document's exchange with one partner: its transfer, the MDN and the acknowledgement.
import { createListLoader, get } from "../lib/api";
import { usePolling } from "../lib/polling";
import { buildPath } from "../lib/router";
import { getTone } from "../lib/statuses";
import type { AttemptRecord, Task } from "../lib/types";
import { Card, Loaded } from "../ui/layout";
import { Badge, renderEntityLink, renderTaskLink, renderTimestamp } from "../ui/values";
import { AcknowledgementDetails } from "./acknowledgements";
import { MdnEvidence } from "./attempts";

/** The task in a document's record omits a long list of envelopes, so it is loaded again. */
async function loadExchange(id: string) {
  const loadAttempts = createListLoader<"attempts", AttemptRecord>(buildPath("tasks", id, "attempts"), "attempts");
  const [task, attempts] = await Promise.all([get<Task>(buildPath("tasks", id)), loadAttempts()]);
  return { task, attempt: attempts.at(-1) };
}

function MdnStage({ task, attempt }: { task: Task; attempt?: AttemptRecord }) {
  if (task.waiting_for) {
    return <li class="warn"><div class="row"><strong>MDN</strong><Badge state="AWAITING" /><span>due {renderTimestamp(task.waiting_for.until)}</span></div></li>;
  }
  if (!attempt?.mdn) return null;
  const { disposition, signed } = (attempt.output ?? {}) as { disposition?: string; signed?: boolean };
  return (
    <li class={attempt.outcome === "Succeeded" ? "good" : "bad"}>
      <div class="row"><strong>MDN</strong><span>{disposition}</span><span class="muted">{signed ? "signed" : "not signed"}</span></div>
      <MdnEvidence attempt={attempt} />
    </li>
  );
}

export function DocumentExchange({ of: { id, partner, inbound, updated_at, acknowledgement } }: { of: Task }) {
  // A later event changes one of these. An acknowledgement of one more envelope may not, so that is polled.
  const live = usePolling(() => loadExchange(id), [id, updated_at], !acknowledgement);
  return (
    <Card title={`${inbound ? "From" : "To"} ${partner}`}>
      <Loaded live={live}>
        {({ task, attempt }) => (
          <ol class="timeline">
            <li class={getTone(task.status)}>
              <div class="row">
                <strong>{inbound ? "Receipt" : "Delivery"}</strong>
                <Badge state={task.status} />
                {renderTaskLink(id)}
                {renderEntityLink("partners", task.domain, partner)}
                <span>{renderTimestamp(task.updated_at)}</span>
              </div>
              {task.transport_status === "fail" && <p class="message">{task.transport_message}</p>}
            </li>
            <MdnStage task={task} attempt={attempt} />
            {task.acknowledgement && <li class={getTone(task.acknowledgement.status)}><AcknowledgementDetails of={task.acknowledgement} /></li>}
          </ol>
        )}
      </Loaded>
    </Card>
  );
}
