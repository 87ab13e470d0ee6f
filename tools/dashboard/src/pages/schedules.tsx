import { entityPath, send } from "../lib/api";
import { formatCount, formatDuration, formatExactDuration, formatFullTime, localizeTimes } from "../lib/format";
import { formatJson } from "../lib/json";
import { usePolling } from "../lib/polling";
import { buildEntityHref, useQuery } from "../lib/router";
import type { Named, Schedule } from "../lib/types";
import { EditAndDelete, EntityBadge, EntityList, type Kind, SettingsError, EntityActionButton, useEntity } from "../components/entities";
import { NextRuns } from "../components/next-runs";
import { buildScheduleBody, calendarLists, getScheduleFields, getScheduleFormValues, timingFields } from "../components/schedule-fields";
import { RecentTasks } from "../components/task-table";
import { type Entries, buildBody, getVisibleFields } from "../ui/fields";
import { Card, PropertyList, Loaded, Page } from "../ui/layout";
import { type Column, Table, getQualifiedName } from "../ui/table";
import { TextCard, renderRelativeTime, renderEntityLink, renderTimestamp, renderTaskLink } from "../ui/values";

function preview(entries: Entries) {
  try {
    const calendar = buildBody(getVisibleFields(timingFields, entries), entries);
    return (calendar.cron || calendar.minutes) && <NextRuns calendar={calendar} />;
  } catch (error) {
    return <p class="muted">{(error as Error).message}</p>;
  }
}

const kind: Kind<Schedule> = {
  noun: "schedule",
  requiredRole: "operator",
  purpose: "A schedule submits a task once, at an interval, or by a calendar.",
  fields: getScheduleFields,
  toForm: getScheduleFormValues,
  fromForm: buildScheduleBody,
  preview,
};

const lateActions = { run: "Runs once", skip: "Skips the run", suspend: "Is suspended" };
const targets = new Map([["$any", "Any one node"], ["$all", "Every node"]]);

const getDefinedLists = (schedule: Schedule) => calendarLists.filter((name) => schedule[name]);

function renderTiming(schedule: Schedule) {
  if (schedule.at) return `Once, ${formatFullTime(schedule.at)}`;
  if (schedule.interval_ms) return `Every ${formatExactDuration(schedule.interval_ms)}`;
  const lists = getDefinedLists(schedule).map((name) => `${name.replaceAll("_", " ")} ${schedule[name]}`).join("; ");
  return <><span class="mono">{schedule.cron ?? lists}</span> {schedule.zone}</>;
}

/** Returns the calendar that yields the runs of `schedule` from `next` onward. */
function getCalendar(schedule: Schedule, next: string) {
  const names = ["type", "at", "interval_ms", "cron", "zone", "end", ...calendarLists] as const;
  const given = names.flatMap((name) => (schedule[name] == null ? [] : [[name, schedule[name]]]));
  return { ...Object.fromEntries(given), ...(!schedule.at && { start: next }), after: new Date(Date.parse(next) - 1).toISOString() };
}

const actions = (schedule: Schedule, small?: boolean) => schedule.state !== "expired" && (
  <>
    <EntityActionButton kind={kind} of={schedule} small={small} verb="run" label="Run now" done="Started a run of" />
    {schedule.state === "suspended"
      ? <EntityActionButton kind={kind} of={schedule} small={small} verb="resume" done="Resumed" />
      : <EntityActionButton kind={kind} of={schedule} small={small} verb="suspend" done="Suspended" />}
  </>
);

const columns: Column<Schedule>[] = [
  { title: "State", cell: (schedule) => <EntityBadge entity={schedule} state={schedule.state} /> },
  { title: "Task", class: "name extra", cell: ({ task }) => task.service ?? `→ ${task.partner}` },
  { title: "When", class: "wide extra muted", cell: renderTiming },
  { title: "Next run", class: "extra", cell: (schedule) => renderRelativeTime(schedule.next_run) },
  { title: "Last run", class: "optional", cell: (schedule) => renderRelativeTime(schedule.last_run) },
];

export const SchedulesPage = () => (
  <EntityList kind={kind} filter={{ state: useQuery().state }} columns={columns} actions={(schedule) => actions(schedule, true)} />
);

function Skips({ of }: { of: Schedule }) {
  const live = usePolling(() => send<{ skips: { at: string; reason: string }[] }>("GET", `${entityPath("schedules", of, "skips")}&limit=10`), null);
  return (
    <Card title="Skipped runs" aside={<span class="muted">{formatCount(of.skipped)} in all</span>}>
      <Loaded live={live}>
        {({ skips }) => (
          <Table rows={skips} id={({ at }) => at} columns={[
            { title: "When", cell: ({ at }) => renderTimestamp(at) },
            { title: "Why", class: "wide", cell: ({ reason }) => localizeTimes(reason) },
          ]} />
        )}
      </Loaded>
    </Card>
  );
}

const Details = ({ schedule, schedule: { domain, name, next_run, children } }: { schedule: Schedule }) => (
  <>
    <div class="grid">
      <Card title="Settings">
        <PropertyList of={{
          When: renderTiming(schedule),
          Start: renderTimestamp(schedule.start) ?? false,
          End: renderTimestamp(schedule.end) ?? false,
          Parent: renderEntityLink("schedules", domain, schedule.parent) ?? false,
          Target: targets.get(schedule.target) ?? schedule.target,
          "Run as": schedule.run_as ?? false,
          "When late": `${lateActions[schedule.lateness_action]} if over ${formatDuration(schedule.lateness_ms)} late`,
          Overlap: schedule.overlap ? "Runs may overlap" : "Skips a run while the last is unfinished",
          "Last run": renderTimestamp(schedule.last_run),
          "Last task": renderTaskLink(schedule.last_task),
        }} />
      </Card>
      <Card title="Next runs">
        {next_run ? <NextRuns calendar={getCalendar(schedule, next_run)} /> : <p class="muted">None, as it is {schedule.state}.</p>}
      </Card>
    </div>
    {children.length > 0 && (
      <Card title="Children">
        <Table rows={children} id={getQualifiedName} columns={[
          { title: "Name", cell: (child) => <a class="row-link" href={buildEntityHref("schedules", child)}>{child.name}</a> },
          ...columns,
          { title: "", class: "actions", cell: (child) => actions(child, true) },
        ]} />
      </Card>
    )}
    <RecentTasks domain={domain} filter={{ schedule: name }} />
    {schedule.skipped > 0 && <Skips of={schedule} />}
    <TextCard title="Task" text={formatJson(schedule.task)} file={`${name}.json`} />
  </>
);

export const SchedulePage = ({ domain, name }: Named) => (
  <Loaded live={useEntity(kind, { domain, name })}>
    {(schedule) => (
      <Page
        title={name}
        above="schedules"
        badge={<EntityBadge entity={schedule} state={schedule.state} />}
        note={schedule.description}
        actions={<>{actions(schedule)}<EditAndDelete kind={kind} of={schedule} editable={!schedule.parent} /></>}
      >
        <SettingsError entity={schedule} />
        <Details schedule={schedule} />
      </Page>
    )}
  </Loaded>
);
