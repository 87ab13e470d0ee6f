import { send } from "../lib/api";
import { usePolling } from "../lib/polling";
import type { Body } from "../ui/fields";
import { renderTimestamp } from "../ui/values";

/** The next times that a calendar gives. */
export function NextRuns({ calendar }: { calendar: Body }) {
  const { data, error } = usePolling(() => send<{ next: string[] }>("POST", "schedules/preview", calendar), calendar);
  if (error) return <p class="muted">{error}</p>;
  if (data?.next.length === 0) return <p class="muted">There is no later run.</p>;
  return <ol class="runs" aria-label="Next runs">{data?.next.map((time) => <li key={time}>{renderTimestamp(time)}</li>)}</ol>;
}
