// The form for a partner.
import type { Partner } from "../lib/types";
import { type Body, type Entries, type Field, inSection } from "../ui/fields";
import { acknowledgementFields, as2Fields, pollFields } from "./b2b-fields";
import { rateFields, retryFields, timeZones } from "./common-fields";

const isFile = ({ url }: Entries) => /^\s*s?ftp/i.test(url);
const isHttp = (entries: Entries) => !isFile(entries);
const isSftp = (entries: Entries) => /^\s*sftp/i.test(entries.url.trim() || (entries.polls && entries["poll.url"]));
const hasAuthType = (...types: string[]) => (entries: Entries) => types.includes(entries["auth.type"]);

const pacing: Field[] = [
  ...rateFields,
  { name: "concurrency", label: "At once", kind: "number", half: true },
  { name: "timeout_ms", label: "Time limit", kind: "duration", placeholder: "30s", half: true },
  { name: "queue", label: "Queue", options: [""], reference: "queues", hint: "Deliveries wait there until it is drained." },
  { name: "ordered", label: "One at a time, in order", kind: "flag" },
  { name: "window.cron", label: "Window opens", placeholder: "0 8 * * MON-FRI", half: true },
  { name: "window.duration_ms", label: "Window lasts", kind: "duration", placeholder: "10h", half: true },
  { name: "window.zone", label: "Window's time zone", placeholder: "UTC", suggestions: timeZones },
  { name: "breaker.failures", label: "Hold after outages in a row", kind: "number", half: true },
  { name: "breaker.probe_ms", label: "Then try every", kind: "duration", placeholder: "30s", half: true },
];

const messages: Field[] = [
  { name: "subscriptions", label: "Subscriptions", kind: "subscriptions", placeholder: "order.* region=eu", hint: "One pattern on each line, with the attributes that a message must have." },
  { name: "allowed_types", label: "Allowed types", kind: "subscriptions", placeholder: "order.* customer=acme", hint: "What the partner may subscribe to in its portal. It cannot drop the attributes." },
];

const signingSecrets: Field[] = [
  { name: "secret.0", label: "Signing secret", kind: "password", placeholder: "whsec_…", half: true, required: (entries) => !!entries["secret.1"], when: isHttp },
  { name: "secret.1", label: "Second signing secret", kind: "password", hint: "To sign with both during a rotation.", half: true, when: isHttp },
];

function getHeaderFields(storedNames: string[]): Field[] {
  const hint = storedNames.length ? "They are added to the stored headers, or replace one of the same name." : undefined;
  const headers: Field = { name: "headers", label: "Headers", kind: "pairs", placeholder: "name=value", hint, when: isHttp };
  return storedNames.length ? [headers, { name: "removed_headers", label: "Remove stored headers", kind: "checkboxes", choices: storedNames }] : [headers];
}

const getAuthTypeField = (isStored?: boolean): Field =>
  ({ name: "auth.type", label: "Sign in with", options: ["", "basic", "oauth2", "ssh_key"], hint: isStored ? "A choice replaces the whole stored sign-in." : undefined });

const auth: Field[] = [
  { name: "auth.username", label: "User name", half: true, when: hasAuthType("basic", "ssh_key") },
  { name: "auth.password", label: "Password", kind: "password", half: true, when: hasAuthType("basic", "ssh_key") },
  { name: "auth.token_url", label: "Token URL", half: true, when: hasAuthType("oauth2") },
  { name: "auth.scope", label: "Scope", half: true, when: hasAuthType("oauth2") },
  { name: "auth.client_id", label: "Client id", half: true, when: hasAuthType("oauth2") },
  { name: "auth.client_secret", label: "Client secret", kind: "password", half: true, when: hasAuthType("oauth2") },
  { name: "auth.client_authentication", label: "Client authentication", options: ["", "basic", "body"], hint: "How the client secret is sent. The default is basic.", when: hasAuthType("oauth2") },
  { name: "auth.parameters", label: "Token parameters", kind: "pairs", placeholder: "audience=https://api.example.com", when: hasAuthType("oauth2") },
  { name: "auth.passphrase", label: "Passphrase", kind: "password", half: true, when: hasAuthType("ssh_key") },
  { name: "auth.private_key", label: "Private key", kind: "pem", when: hasAuthType("ssh_key") },
];

const tls: Field[] = [
  { name: "tls.ca", label: "Certificate authority", kind: "pem" },
  { name: "tls.certificate", label: "Client certificate", kind: "pem" },
  { name: "tls.key", label: "Client key", kind: "pem" },
];

const getRemovalFields = ({ credentials }: Partner): Field[] => {
  // The AS2 key is removed with the AS2 settings.
  const stored = credentials.filter((name) => name !== "as2");
  return stored.length ? [{ name: "remove", label: "Remove a stored credential", options: ["", ...stored], hint: "The others are kept unless you give new ones." }] : [];
};

export const partnerFields = (existing?: Partner): Field[] => [
  { name: "url", label: "URL", placeholder: "https://edi.example.com/in", hint: "http, https, ftp, ftps or sftp. Leave it empty for a partner that only sends to you." },
  { name: "host_key", label: "Host key", kind: "lines", hint: "As ssh-keyscan prints it.", when: isSftp },
  { name: "file_name", label: "File name", when: isFile },
  { name: "upload", label: "Upload", options: ["", "rename", "direct"], hint: "rename, the default, uploads under a temporary name; direct under the final name.", when: isFile },
  ...inSection("Messages", messages),
  ...inSection("Credentials", [
    ...signingSecrets,
    ...getHeaderFields(existing?.header_names ?? []),
    getAuthTypeField(existing?.credentials.includes("auth")),
    ...auth,
    ...(existing ? getRemovalFields(existing) : []),
  ]),
  ...inSection("TLS", tls),
  ...inSection("AS2", as2Fields),
  ...inSection("Polling", pollFields),
  ...inSection("Acknowledgements", acknowledgementFields),
  ...inSection("Pacing", pacing),
  ...retryFields,
];

export const getPartnerFormValues = (partner: Body) => ({ ...partner, uses_as2: !!partner.as2, polls: !!partner.poll });

export function buildPartnerBody({ remove, removed_headers = [], uses_as2: _usesAs2, polls: _polls, ...body }: Body, existing?: Partner) {
  // A PATCH keeps the members of `headers` and `tls` that it does not name.
  const removeMembers = (name: string, members: string[]) => {
    const replacedMembers = Object.keys(body[name] ?? {}).map((member) => member.toLowerCase());
    for (const member of members.filter((each) => !replacedMembers.includes(each.toLowerCase()))) (body[name] ??= {})[member] = null;
  };
  removeMembers("headers", remove === "headers" ? existing!.header_names : removed_headers);
  if (remove === "tls" && body.tls) removeMembers("tls", ["ca", "certificate", "key"]);
  return { ...(remove && { [remove]: null }), ...body };
}
