import { entityPath, longTimeoutMs, send } from "../lib/api";
import { formatCount, formatDuration, formatRetry, localizeTimes } from "../lib/format";
import { useQuery } from "../lib/router";
import { useSession } from "../lib/session";
import type { Named, Partner } from "../lib/types";
import { Charts } from "../components/charts";
import { EditAndDelete, EntityBadge, EntityList, type Kind, SettingsError, EntityActionButton, openHoldDialog, useEntity } from "../components/entities";
import { As2Card, ExchangeBadges, ExchangeNotices, InboundCard } from "../components/partner-exchange";
import { buildPartnerBody, getPartnerFormValues, partnerFields } from "../components/partner-fields";
import { openSubmitDialog } from "../components/task-forms";
import { RecentTasks } from "../components/task-table";
import { Card, PropertyList, Loaded, Page } from "../ui/layout";
import { Button, showToast } from "../ui/overlays";
import { renderEntityLink, renderSubscriptions, renderTimestamp } from "../ui/values";

const kind: Kind<Partner> = {
  noun: "partner",
  requiredRole: "admin",
  purpose: "A partner is an HTTP, FTP or SFTP address that documents are delivered to, with retries.",
  fields: partnerFields,
  toForm: getPartnerFormValues,
  fromForm: buildPartnerBody,
};

const renderState = (partner: Partner) => <EntityBadge entity={partner} state={partner.held ? "held" : partner.paused_until ? "paused" : "active"} />;
const formatUrl = ({ url }: Partner) => url ?? "Inbound only";

function HoldOrRelease({ partner, small }: { partner: Partner; small?: boolean }) {
  const mayOperate = useSession().can("operator", partner.domain);
  if (partner.held) return <EntityActionButton kind={kind} of={partner} verb="release" done="Released" small={small} />;
  const hold = () => openHoldDialog(kind, partner, "No delivery starts until the hold ends. Waiting uses up no retries.");
  return mayOperate && <Button small={small} run={hold}>Hold</Button>;
}

async function testConnection(partner: Partner) {
  const { ok, message, time_ms } = await send<{ ok: boolean; message: string; time_ms: number }>("POST", entityPath("partners", partner, "test"), {}, { timeoutMs: longTimeoutMs });
  showToast(`${ok ? "Connected" : "The test failed"} after ${formatDuration(time_ms)}: ${message}`, ok ? "good" : "bad");
}

export const PartnersPage = () => (
  <EntityList
    kind={kind}
    filter={{ held: useQuery().held }}
    columns={[
      { title: "State", class: "wraps", cell: (partner) => <>{renderState(partner)}<ExchangeBadges partner={partner} /></> },
      { title: "URL", class: "wide extra muted", cell: formatUrl },
    ]}
    actions={(partner) => <HoldOrRelease partner={partner} small />}
  />
);

const Settings = ({ partner, partner: { rate, window, breaker } }: { partner: Partner }) => (
  <Card title="Settings">
    <PropertyList of={{
      "Held because": partner.held && localizeTimes(partner.hold_reason ?? "No reason was given"),
      "Held until": renderTimestamp(partner.hold_until) ?? false,
      "Paused until": renderTimestamp(partner.paused_until) ?? false,
      Subscriptions: renderSubscriptions(partner.subscriptions),
      "Allowed types": renderSubscriptions(partner.allowed_types),
      Credentials: partner.credentials.join(", ") || null,
      Headers: partner.header_names.join(", ") || false,
      "Rate limit": rate && `${formatCount(rate.limit)} per ${formatDuration(rate.per_ms)}`,
      "At once": partner.ordered ? "One, in order" : formatCount(partner.concurrency),
      "Time limit": formatDuration(partner.timeout_ms),
      Retries: partner.retry ? formatRetry(partner.retry) : "The default",
      Queue: renderEntityLink("queues", partner.domain, partner.queue) ?? false,
      Window: !!window && `${formatDuration(window.duration_ms)} from ${window.cron} (${window.zone})`,
      Breaker: !!breaker && `Holds after ${breaker.failures} outages, then tries every ${formatDuration(breaker.probe_ms)}`,
      "File name": partner.file_name ?? false,
      Upload: partner.upload ?? false,
    }} />
  </Card>
);

export function PartnerPage({ domain, name }: Named) {
  const session = useSession();
  const actions = (partner: Partner) => (
    <>
      {session.can("submitter", domain) && partner.url && <Button run={() => openSubmitDialog([domain], { type: "delivery", partner: name })}>Send a document</Button>}
      {session.can("operator", domain) && (partner.url || partner.poll) && <Button run={() => testConnection(partner)}>Test</Button>}
      <HoldOrRelease partner={partner} />
      <EditAndDelete kind={kind} of={partner} />
    </>
  );
  return (
    <Loaded live={useEntity(kind, { domain, name })}>
      {(partner) => (
        <Page title={name} above="partners" badge={renderState(partner)} note={formatUrl(partner)} actions={actions(partner)}>
          <SettingsError entity={partner} />
          <ExchangeNotices partner={partner} />
          <Settings partner={partner} />
          <As2Card partner={partner} />
          <InboundCard partner={partner} />
          <RecentTasks domain={domain} filter={{ partner: name }} />
          <Charts filter={{ domain, partner: name }} />
        </Page>
      )}
    </Loaded>
  );
}
