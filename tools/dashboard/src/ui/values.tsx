// Components that render single values.
import { formatBytes, formatCount, formatFullTime, formatRelativeTime } from "../lib/format";
import { download } from "../lib/download";
import { formatJson, formatReadableValue, isMultilineText } from "../lib/json";
import { type Query, buildHref, buildEntityHref, buildPath, buildUpdatedHref } from "../lib/router";
import { useSession } from "../lib/session";
import { getTone } from "../lib/statuses";
import { formatSubscription } from "../lib/subscriptions";
import { removeControlCodes } from "../lib/terminal";
import type { Origin, Progress, RunState, Subscription, Task } from "../lib/types";
import type { Field } from "./fields";
import { Card } from "./layout";
import { Button, showToast } from "./overlays";

export const Badge = ({ state }: { state: string }) => <span class={`badge ${getTone(state)}`}>{state}</span>;

/** The other run states repeat the status in different words, as in FAILED and COMPLETED. */
const runStateLabels: Partial<Record<RunState, string>> = { NOT_STARTED: "not started", INTERRUPTING: "interrupting", INTERRUPTED: "interrupted", RESUBMITTED: "resubmitted" };

export const TaskStatus = ({ task: { status, run_state } }: { task: Task }) => (
  <span class="task-status" title={`Run state: ${run_state}`}><Badge state={status} />{run_state in runStateLabels && <> <small>{runStateLabels[run_state]}</small></>}</span>
);

/** An active condition of a filter. Following the link removes it. */
export const FilterChip = ({ field: { name, label, kind }, value }: { field: Field; value: string }) => (
  <a class="chip" href={buildUpdatedHref({ [name]: null })} title="Remove this filter">
    <span class="muted">{label}</span> {kind === "time" ? formatFullTime(value) : value} ×
  </a>
);

export const renderRelativeTime = (time: string | null) =>
  time && <time dateTime={time} title={formatFullTime(time)}>{formatRelativeTime(time)}</time>;

export const renderTimestamp = (time: string | null) =>
  time && <>{formatFullTime(time)} <span class="muted">· {renderRelativeTime(time)}</span></>;

export const taskHref = (id: string, tab?: string) => buildHref(buildPath("tasks", id), { tab });
export const renderTaskLink = (id?: string | null) => (id ? <a class="mono" href={taskHref(id)}>{id}</a> : null);

export const renderEntityLink = (page: string, domain: string, name: string | null) =>
  name && <a href={buildEntityHref(page, { domain, name })}>{name}</a>;

export const taskName = (task: Pick<Task, "service" | "partner"> & { inbound?: boolean }) => task.service ?? `${task.inbound ? "←" : "→"} ${task.partner}`;

/** A task count, linked to the filtered task list. */
export function TaskCount({ amount, domain, filter }: { amount: number; domain: string; filter: Query }) {
  const href = buildHref("tasks", useSession().within(domain, filter));
  return amount ? <a href={href}>{formatCount(amount)}</a> : <span class="muted">0</span>;
}

/** Links only http and https URLs: other schemes could execute user-supplied text. */
function renderOriginLink({ name, link: address }: Origin) {
  if (!address || !/^https?:\/\//i.test(address)) return [name, address].filter(Boolean).join(" · ");
  return <a href={address} target="_blank" rel="noopener noreferrer">{name || address} ↗</a>;
}

export const renderOrigin = (task: Task) =>
  task.origin && !task.erased_at ? renderOriginLink(task.origin) : (renderEntityLink("schedules", task.domain, task.schedule) ?? renderTaskLink(task.parent));

export const renderProgressBar = (progress?: Progress | null) =>
  progress && (
    <span class="progress">
      {!!progress.total && <progress aria-label="Progress" value={progress.done} max={progress.total} />}
      {formatCount(progress.done)}{!!progress.total && ` / ${formatCount(progress.total)}`}
    </span>
  );

/** With `isErased`, an empty value is shown as erased. */
export function Attributes({ of, domain, isErased }: { of: Record<string, string>; domain: string; isErased: boolean }) {
  const session = useSession();
  return (
    <span class="row">
      {Object.entries(of).map(([name, value]) => isErased && !value ? (
        <span key={name} class="chip muted">{name} (erased)</span>
      ) : (
        <a key={name} class="chip" href={buildHref("tasks", session.within(domain, { [`attribute.${name}`]: value }))}>
          <span class="muted">{name}</span> {value}
        </a>
      ))}
      {Object.keys(of).length === 0 && <span class="muted">—</span>}
    </span>
  );
}

/** False for an empty list, so that a PropertyList omits the row. */
export const renderChips = (texts: string[]) =>
  texts.length > 0 && <span class="row">{texts.map((text) => <span class="chip">{text}</span>)}</span>;

export const renderSubscriptions = (subscriptions: Subscription[]) => renderChips(subscriptions.map(formatSubscription));

const shownLengthMax = 100_000;

/** A browser offers its clipboard only over HTTPS or on localhost. */
export const CopyButton = ({ text }: { text: string }) =>
  isSecureContext && <Button small run={() => navigator.clipboard.writeText(text).then(() => showToast("Copied."))}>Copy</Button>;

export const TextActions = ({ text, file, fileText = text }: { text: string; file: string; fileText?: string }) => (
  <span class="row"><CopyButton text={text} /><Button small run={() => download(file, [fileText])}>Download</Button></span>
);

/** Copies and downloads `text`, and shows `shownText`. */
export const TextCard = ({ title, text, file, shownText = text }: { title: string; text: string; file: string; shownText?: string }) => (
  <Card title={title} aside={<TextActions text={text} file={file} />}>
    <pre tabIndex={0}>{shownText.slice(0, shownLengthMax)}</pre>
    {shownText.length > shownLengthMax && <p class="muted">This is the start of about {formatBytes(text.length)}. Download it for the rest.</p>}
  </Card>
);

/** A JSON value. `name` is that of the downloaded file, without its extension. */
export const ValueCard = ({ title, value, name }: { title: string; value: unknown; name: string }) => isMultilineText(value)
  ? <TextCard title={title} text={value} file={`${name}.txt`} shownText={removeControlCodes(value)} />
  : <TextCard title={title} text={formatJson(value)} file={`${name}.json`} shownText={formatReadableValue(value)} />;
