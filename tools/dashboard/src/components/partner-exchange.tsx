// A partner's AS2 identity, certificates and polled directory.
import { formatDuration, formatRelativeTime } from "../lib/format";
import { buildHref, withQuery } from "../lib/router";
import { useSession } from "../lib/session";
import type { CertificateDetails, Partner } from "../lib/types";
import { Card, PropertyList } from "../ui/layout";
import { Table } from "../ui/table";
import { Badge, renderTimestamp } from "../ui/values";

const expiryWarningMs = 30 * 86_400_000;
const certificateTones = { valid: "good", "not valid yet": "plain", "expires soon": "warn", expired: "bad" };
const mdnModes = { sync: "Synchronous", async: "Asynchronous", none: "None" };

function getCertificateState({ valid_from, expires_at }: CertificateDetails) {
  const remainingMs = Date.parse(expires_at) - Date.now();
  if (remainingMs <= 0) return "expired";
  if (Date.parse(valid_from) > Date.now()) return "not valid yet";
  return remainingMs < expiryWarningMs ? "expires soon" : "valid";
}

/** Omits a certificate whose successor is stored, as during a rollover. */
export function listExpiringCertificates({ as2 }: Partner) {
  const latestCertificates = Map.groupBy(as2?.certificate_details ?? [], ({ owner }) => owner).values();
  return [...latestCertificates]
    .map((certificates) => certificates.reduce((latest, other) => (other.expires_at > latest.expires_at ? other : latest)))
    .filter(({ expires_at }) => Date.parse(expires_at) - Date.now() < expiryWarningMs);
}

/** For a row of the partner list. */
export const ExchangeBadges = ({ partner }: { partner: Partner }) => (
  <>
    {partner.poll_error && <span class="badge bad" title={partner.poll_error.message}>poll failing</span>}
    {listExpiringCertificates(partner).length > 0 && <> <span class="badge warn" title="A certificate expires within 30 days, or has expired">certificate</span></>}
  </>
);

export const ExchangeNotices = ({ partner, partner: { poll_error } }: { partner: Partner }) => (
  <>
    {poll_error && <p class="notice bad" role="note"><strong>Polling fails:</strong> {poll_error.message}, since {renderTimestamp(poll_error.since)}</p>}
    {listExpiringCertificates(partner).map((certificate) => (
      <p key={certificate.owner} class={`notice ${getCertificateState(certificate) === "expired" ? "bad" : "warn"}`} role="note">
        {certificate.owner === "local" ? "Our" : "The partner's"} certificate {certificate.subject}
        {getCertificateState(certificate) === "expired" ? " expired " : " expires "}{formatRelativeTime(certificate.expires_at)}.
      </p>
    ))}
  </>
);

const listEnabled = (flags: Record<string, boolean>) => Object.keys(flags).filter((name) => flags[name]).join(", ");

export const As2Card = ({ partner: { as2, domain } }: { partner: Partner }) => as2 && (
  <Card title="AS2">
    <PropertyList of={{
      "Our id": as2.local_id,
      "Partner's id": as2.partner_id,
      "Our URL": <span class="mono">{new URL(withQuery("as2", { domain }), location.href).href}</span>,
      "Sent messages": listEnabled({ [`signed (${as2.digest})`]: as2.sign, [`encrypted (${as2.cipher})`]: as2.encrypt, compressed: as2.compress }) || "plain",
      "Required inbound": listEnabled({ signature: as2.require_signature, encryption: as2.require_encryption }) || "nothing",
      MDN: as2.mdn === "none" ? mdnModes.none : `${mdnModes[as2.mdn]}, ${as2.signed_mdn ? "signed" : "unsigned"}${as2.mdn === "async" ? `, within ${formatDuration(as2.mdn_timeout_ms)}` : ""}`,
    }} />
    <Table rows={as2.certificate_details} id={({ owner, sha256 }) => owner + sha256} columns={[
      { title: "Certificate", cell: ({ owner }) => (owner === "local" ? "Ours" : "Partner's") },
      { title: "Subject", class: "wide", cell: ({ subject, sha256 }) => <>{subject}<small class="mono" title={sha256}>SHA-256 {sha256}</small></> },
      { title: "State", cell: (certificate) => <span class={`badge ${certificateTones[getCertificateState(certificate)]}`}>{getCertificateState(certificate)}</span> },
      { title: "Expires", class: "extra", cell: ({ expires_at }) => renderTimestamp(expires_at) },
    ]} />
  </Card>
);

export function InboundCard({ partner: { domain, name, url, as2, poll, poll_error } }: { partner: Partner }) {
  const href = buildHref("tasks", useSession().within(domain, { partner: name, inbound: true }));
  return (!!poll || !!as2 || !url) && (
    <Card title="Inbound" aside={<a href={href}>Received documents</a>}>
      {poll ? (
        <PropertyList of={{
          Polling: <Badge state={poll_error ? "error" : "active"} />,
          Directory: <span class="mono">{poll.url ?? poll.directory}</span>,
          Every: formatDuration(poll.interval_ms),
          Files: `${poll.pattern ?? "*"}, unchanged for ${formatDuration(poll.stable_ms)}`,
          "Renamed first": poll.rename ? "Yes" : "No, so an overwritten file can be lost",
          "Once stored": poll.move_to ? `Moved to ${poll.move_to}` : "Deleted",
        }} />
      ) : <p class="muted">The partner sends its documents by {as2 ? "AS2 or " : ""}HTTP. No directory is polled.</p>}
    </Card>
  );
}
