// The fields of a partner's `as2`, `poll` and `acknowledgement`.
import type { Entries, Field } from "../ui/fields";

/** Shows `fields` only while `flag` is set. */
const withFlag = (flag: Field, fields: Field[]): Field[] =>
  [flag, ...fields.map((field) => ({ ...field, when: (entries: Entries) => !!entries[flag.name] && (field.when?.(entries) ?? true) }))];

const isSet = (name: string) => (entries: Entries) => !!entries[name];
const hasUrl = (entries: Entries) => !!entries.url.trim();
const isAsynchronous = (entries: Entries) => entries["as2.mdn"] === "async";
const enabled = { kind: "boolean", defaultValue: true, half: true } as const;

export const as2Fields = withFlag({ name: "uses_as2", path: "as2", label: "Exchange documents by AS2", kind: "flag" }, [
  { name: "as2.local_id", label: "Our AS2 id", required: true, half: true },
  { name: "as2.partner_id", label: "Partner's AS2 id", required: true, half: true },
  { name: "as2.certificate.0", label: "Our certificate", kind: "pem" },
  { name: "as2.key.0", label: "Our private key", kind: "pem", hint: "A stored key is not shown, and is kept." },
  { name: "as2.partner_certificate.0", label: "Partner's certificate", kind: "pem" },
  { name: "as2.sign", label: "Sign", ...enabled },
  { name: "as2.encrypt", label: "Encrypt", ...enabled },
  { name: "as2.digest", label: "Digest", options: ["sha256", "sha384", "sha512", "sha224", "sha1"], half: true },
  { name: "as2.cipher", label: "Cipher", options: ["aes256", "aes192", "aes128", "3des"], half: true },
  { name: "as2.compress", label: "Compress", kind: "boolean" },
  { name: "as2.mdn", label: "MDN", options: ["sync", "async", "none"] },
  { name: "as2.mdn_url", label: "MDN URL", hint: "This server's /as2, as the partner reaches it.", required: true, half: true, when: isAsynchronous },
  { name: "as2.mdn_timeout_ms", label: "MDN time limit", kind: "duration", placeholder: "1h", half: true, when: isAsynchronous },
  { name: "as2.signed_mdn", label: "Require a signed MDN", ...enabled, half: false, when: (entries) => entries["as2.mdn"] !== "none" },
  { name: "as2.require_signature", label: "Require signed inbound", ...enabled },
  { name: "as2.require_encryption", label: "Require encrypted inbound", ...enabled },
  { name: "as2.partner_certificate.1", label: "Partner's second certificate", kind: "pem", hint: "During a rollover, both are accepted." },
  { name: "as2.certificate.1", label: "Our second certificate", kind: "pem", hint: "During a rollover, both are accepted." },
  { name: "as2.key.1", label: "Our second private key", kind: "pem", hint: "The keys replace the stored ones, so enter the first key too.", when: isSet("as2.certificate.1") },
]);

export const pollFields = withFlag({ name: "polls", path: "poll", label: "Fetch files from the partner", kind: "flag" }, [
  { name: "poll.directory", label: "Directory", placeholder: "/outbox", hint: "On the partner's FTP or SFTP server.", required: true, when: hasUrl },
  { name: "poll.url", label: "Directory URL", placeholder: "sftp://example.com/outbox", required: true, when: (entries) => !hasUrl(entries) },
  { name: "poll.interval_ms", label: "Poll every", kind: "duration", placeholder: "1m", half: true },
  { name: "poll.pattern", label: "File pattern", placeholder: "*", half: true },
  { name: "poll.stable_ms", label: "Unchanged for", kind: "duration", placeholder: "10s", hint: "Before a file counts as complete.", half: true },
  { name: "poll.move_to", label: "Move to", hint: "If it is empty, a fetched file is deleted.", half: true },
  { name: "poll.rename", label: "Rename each file before fetching it", ...enabled, half: false, hint: "Otherwise, a file that the partner overwrites can be lost." },
]);

export const acknowledgementFields: Field[] = [
  { name: "acknowledgement.timeout_ms", label: "Expect an acknowledgement within", kind: "duration", hint: "For each X12 or EDIFACT document. Leave it empty to expect none." },
  ...withFlag({ name: "acknowledgement.generate", label: "Acknowledge inbound interchanges", kind: "flag" }, [
    { name: "acknowledgement.first_control_number", label: "First control number", kind: "number", half: true },
  ]),
];
