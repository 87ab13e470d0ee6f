import { formatCount } from "../lib/format";
import type { Named, Queue } from "../lib/types";
import { timeZones } from "../components/common-fields";
import { EditAndDelete, EntityBadge, EntityList, type Kind, SettingsError, EntityActionButton, useEntity } from "../components/entities";
import { NextRuns } from "../components/next-runs";
import { RecentTasks } from "../components/task-table";
import { Card, PropertyList, Loaded, Page } from "../ui/layout";
import { renderRelativeTime, renderTimestamp } from "../ui/values";

const kind: Kind<Queue> = {
  noun: "queue",
  requiredRole: "admin",
  purpose: "A queue gathers the deliveries of the partners that name it, and sends them at set times or on request.",
  fields: () => [
    { name: "cron", label: "Cron", placeholder: "0 2 * * *", hint: "Leave it empty to drain only on request.", half: true },
    { name: "zone", label: "Time zone", placeholder: "UTC", suggestions: timeZones, half: true, when: ({ cron }) => !!cron.trim() },
  ],
  preview: ({ cron, zone }) => cron.trim() && <NextRuns calendar={{ cron, zone: zone.trim() || "UTC" }} />,
};

const renderState = (queue: Queue) => <EntityBadge entity={queue} state={queue.draining ? "draining" : "idle"} />;
const renderTiming = ({ cron, zone }: Queue) => (cron ? <><span class="mono">{cron}</span> {zone}</> : "On request");
const renderDrainButton = (queue: Queue, small?: boolean) => <EntityActionButton kind={kind} of={queue} verb="drain" label="Drain now" done="Draining" small={small} />;

export const QueuesPage = () => (
  <EntityList kind={kind} actions={(queue) => renderDrainButton(queue, true)} columns={[
    { title: "State", cell: renderState },
    { title: "Drains", class: "wide extra muted", cell: renderTiming },
    { title: "Next", class: "extra", cell: (queue) => renderRelativeTime(queue.next_run) },
  ]} />
);

export const QueuePage = ({ domain, name }: Named) => (
  <Loaded live={useEntity(kind, { domain, name })}>
    {(queue) => (
      <Page title={name} above="queues" badge={renderState(queue)} actions={<>{renderDrainButton(queue)}<EditAndDelete kind={kind} of={queue} /></>}>
        <SettingsError entity={queue} />
        <Card title="Settings">
          <PropertyList of={{
            Drains: renderTiming(queue),
            "Next drain": renderTimestamp(queue.next_run),
            "Last drain": renderTimestamp(queue.last_run),
            "Last drain's result": !!queue.last_drain && `${formatCount(queue.last_drain.succeeded)} succeeded, ${formatCount(queue.last_drain.failed)} failed`,
            "Skipped partners": queue.last_drain?.skipped_partners || false,
          }} />
        </Card>
        <RecentTasks domain={domain} filter={{ queue: name }} />
      </Page>
    )}
  </Loaded>
);
