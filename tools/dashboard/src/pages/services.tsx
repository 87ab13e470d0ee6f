// The services, with their holds, limits and task defaults.
import type { ComponentChildren as Children } from "preact";
import { formatCount, formatDuration, formatQuantity, formatRetry } from "../lib/format";
import { useQuery } from "../lib/router";
import { useSession } from "../lib/session";
import { running, sumCounts, waiting } from "../lib/statuses";
import type { EffectiveSetting, Named, Retry, ServiceState } from "../lib/types";
import { Charts } from "../components/charts";
import { rateFields, retryFields } from "../components/common-fields";
import { EditAndDelete, EntityActionButton, EntityList, type Kind, openHoldDialog, useEntity } from "../components/entities";
import { openSubmitDialog } from "../components/task-forms";
import { RecentTasks } from "../components/task-table";
import { type Field, buildEntries, inSection } from "../ui/fields";
import { Card, Loaded, Page, PropertyList } from "../ui/layout";
import { Button } from "../ui/overlays";
import { Badge, renderChips, renderSubscriptions, renderTimestamp } from "../ui/values";

const sourceLabels = { api: "", file: "configuration file", default: "default" };
const formatRate = ({ limit, per_ms }: { limit: number; per_ms: number }) => `${formatCount(limit)} per ${formatDuration(per_ms)}`;

const serviceFields: Field[] = [
  { name: "concurrency", label: "Concurrency", kind: "number", half: true },
  { name: "concurrency_per_key", label: "Concurrency per key", kind: "number", hint: "For each fairness key.", half: true },
  ...rateFields,
  ...retryFields,
  ...inSection("Task defaults", [
    { name: "timeout_ms", label: "Time limit", kind: "duration", half: true },
    { name: "on_abort", label: "On abort", options: ["", "stay", "retry"], half: true },
    { name: "kind", label: "Kind", options: ["", "process", "action", "agent", "agent_action", "transmission"], half: true },
    { name: "interruption", label: "Interruption", options: ["", "none", "interruptible", "resubmittable"], half: true },
    { name: "threshold", label: "Long-running threshold", kind: "number", hint: "A number of items.", half: true },
  ]),
  ...inSection("Messages and shards", [
    { name: "subscriptions", label: "Subscriptions", kind: "subscriptions", placeholder: "order.* region=eu" },
    { name: "partitions", label: "Partitions", kind: "number", placeholder: "1", half: true },
  ]),
];

/** An empty field shows the configuration file's value, which then applies. */
function getServiceFields(service?: ServiceState) {
  const fileValues = Object.entries(service?.effective ?? {}).flatMap(([name, { value, source }]) => (source === "file" ? [[name, value]] : []));
  const placeholders = buildEntries(serviceFields, Object.fromEntries(fileValues));
  return serviceFields.map((field) => ({ ...field, placeholder: placeholders[field.name] || field.placeholder }));
}

const kind: Kind<ServiceState> = {
  noun: "service",
  requiredRole: "admin",
  purpose: "A service is listed once it has a task, a worker or settings.",
  deleteConsequence: "Its stored limits, defaults and subscriptions are removed. Its tasks and the configuration file's settings are kept.",
  fields: getServiceFields,
};

function renderState({ held, has_command, workers, counts }: ServiceState) {
  const isServed = has_command || workers.length > 0 || sumCounts(counts, running) > 0;
  return <Badge state={held ? "held" : isServed ? "active" : sumCounts(counts, waiting) > 0 ? "no worker" : "idle"} />;
}

function formatLimits({ effective: { concurrency, concurrency_per_key, rate } }: ServiceState) {
  return [
    concurrency.value && `${formatCount(concurrency.value)} at once`,
    concurrency_per_key.value && `${formatCount(concurrency_per_key.value)} per key`,
    rate.value && formatRate(rate.value),
  ].filter(Boolean).join(" · ");
}

function HoldOrRelease({ service, small }: { service: ServiceState; small?: boolean }) {
  const mayOperate = useSession().can("operator", service.domain);
  if (service.held) return <EntityActionButton kind={kind} of={service} verb="release" done="Released" small={small} />;
  const intro = "No job starts until the hold ends. Running jobs continue, and waiting uses no retry.";
  return mayOperate && <Button small={small} run={() => openHoldDialog(kind, service, intro)}>Hold</Button>;
}

export const ServicesPage = () => (
  <EntityList
    kind={kind}
    filter={{ held: useQuery().held }}
    columns={[
      { title: "State", cell: renderState },
      { title: "Limits", class: "wide extra muted", cell: formatLimits },
      { title: "Run by", class: "optional muted", cell: ({ has_command, workers }) => (has_command ? "command" : workers.length > 0 && formatQuantity(workers.length, "worker")) },
    ]}
    actions={(service) => <HoldOrRelease service={service} small />}
  />
);

function renderSetting<Value>({ value, source }: EffectiveSetting<Value>, format: (value: Value) => Children = String, absent = "None") {
  return value === null ? <span class="muted">{absent}</span> : <>{format(value)}{sourceLabels[source] && <span class="muted"> · {sourceLabels[source]}</span>}</>;
}

const Settings = ({ service, service: { effective } }: { service: ServiceState }) => (
  <div class="grid">
    <Card title="Limits">
      <PropertyList of={{
        Concurrency: renderSetting(effective.concurrency, formatCount, "Unlimited"),
        "Per fairness key": renderSetting(effective.concurrency_per_key, formatCount, "Unlimited"),
        "Rate limit": renderSetting(effective.rate, formatRate, "Unlimited"),
        Command: service.has_command && "The server runs it",
        Workers: renderChips(service.workers) || (!service.has_command && <span class="muted">None in the last minute</span>),
        Partitions: service.partitions > 1 && formatCount(service.partitions),
        Subscriptions: renderSubscriptions(service.subscriptions),
      }} />
    </Card>
    <Card title="Task defaults">
      <PropertyList of={{
        Retries: renderSetting<Retry>(effective.retry, formatRetry, "The default"),
        "Time limit": renderSetting(effective.timeout_ms, formatDuration),
        "On abort": renderSetting(effective.on_abort, String, "The default"),
        Kind: renderSetting(effective.kind, String, "The default"),
        Interruption: renderSetting(effective.interruption, String, "The default"),
        "Long-running from": renderSetting(effective.threshold, (count) => formatQuantity(count, "item"), "The default"),
      }} />
    </Card>
  </div>
);

export function ServicePage({ domain, name }: Named) {
  const canSubmit = useSession().can("submitter", domain);
  const renderActions = (service: ServiceState) => (
    <>
      {canSubmit && <Button run={() => openSubmitDialog([domain], { service: name })}>Submit a job</Button>}
      <HoldOrRelease service={service} />
      <EditAndDelete kind={kind} of={service} deletable={service.stored} />
    </>
  );
  return (
    <Loaded live={useEntity(kind, { domain, name })}>
      {(service) => (
        <Page title={name} above="services" badge={renderState(service)} actions={renderActions(service)}>
          {service.held && (
            <p class="notice warn" role="note">
              <strong>Held:</strong> {service.hold_reason ?? "no reason was given"}{service.hold_until && <>, until {renderTimestamp(service.hold_until)}</>}
            </p>
          )}
          <Settings service={service} />
          <RecentTasks domain={domain} filter={{ service: name }} />
          <Charts filter={{ domain, service: name }} />
        </Page>
      )}
    </Loaded>
  );
}
