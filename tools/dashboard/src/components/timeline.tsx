// A task's events in order.
import { formatClockTime, formatDuration, formatFullTime } from "../lib/format";
import { getTone } from "../lib/statuses";
import { removeControlCodes } from "../lib/terminal";
import type { EventType, TaskEvent } from "../lib/types";
import { useLatestItems } from "../ui/latest-items";
import { Badge, renderProgressBar, renderTaskLink } from "../ui/values";

const getEventTime = (event: TaskEvent) => Date.parse(event.at);
/** Other events have the tone of their status. */
const eventTones: Partial<Record<EventType, string>> = { Failed: "bad", Aborted: "lost", Erased: "plain", Removed: "plain" };
const getEventTone = ({ type, status, acknowledgement }: TaskEvent) =>
  eventTones[type] ?? getTone(acknowledgement && type !== "Succeeded" ? acknowledgement : status);

function formatEventDetails(event: TaskEvent) {
  const executor = event.type === "Attempted" && (event.worker ?? event.node);
  return [
    executor ? `on ${executor}` : `by ${event.by}`,
    event.transport_time_ms !== undefined && `took ${formatDuration(event.transport_time_ms)}`,
    // A drain ignores the retry wait.
    event.wait_ms !== undefined && (event.queue ? `next attempt when ${event.queue} is drained` : `next attempt after ${formatDuration(event.wait_ms)}`),
    event.cause && `cause: ${event.cause}`,
    event.final && "not tried again",
  ].filter(Boolean).join(" · ");
}

/** With `ofMany`, each event names its task. */
export function Events({ events, ofMany }: { events: TaskEvent[]; ofMany?: boolean }) {
  // Shows only the last of consecutive Progressed events.
  const visibleEvents = events.filter((event, index) => event.type !== "Progressed" || events[index + 1]?.type !== "Progressed");
  const { shownItems, showEarlierButton } = useLatestItems(visibleEvents, "events");
  return (
    <ol class="timeline">
      {showEarlierButton && <li class="plain">{showEarlierButton}</li>}
      {shownItems.map((event) => (
        <li key={`${event.task}/${event.seq}`} class={getEventTone(event)}>
          <div class="row">
            <strong>{event.type}</strong>
            <span><span class="muted" title="The status after this event">→</span> <Badge state={event.status} /></span>
            {event.acknowledgement && <Badge state={event.acknowledgement} />}
            {ofMany && <span>{renderTaskLink(event.task)} → {event.partner}</span>}
            {renderProgressBar(event.progress)}
            {renderTaskLink(event.resubmitted_as ?? event.child)}
            {event.failed_by && <span>caused by {renderTaskLink(event.failed_by)}</span>}
            <span class="muted remarks">{formatEventDetails(event)}</span>
            <time class="muted" dateTime={event.at} title={formatFullTime(event.at)}>
              {event === events[0] ? formatFullTime(event.at) : `+${formatDuration(getEventTime(event) - getEventTime(events[0]))} · ${formatClockTime(event.at, events[0].at)}`}
            </time>
          </div>
          {event.message && <p class="message">{removeControlCodes(event.message)}</p>}
        </li>
      ))}
    </ol>
  );
}
