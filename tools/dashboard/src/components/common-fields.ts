// Fields that several forms have.
import { type Body, type Entries, type Field, getSelectedFile, inSection } from "../ui/fields";

export const timeZones = Intl.supportedValuesOf("timeZone");

export const retryFields = inSection("Retries", [
  { name: "retry.limit", label: "Retry limit", kind: "number", placeholder: "5", half: true },
  { name: "retry.wait_ms", label: "Time to wait", kind: "duration", placeholder: "300ms", half: true },
  { name: "retry.factor", label: "Factor", kind: "number", placeholder: "1", half: true },
  { name: "retry.max_wait_ms", label: "Longest wait", kind: "duration", half: true },
  { name: "retry.jitter", label: "Jitter", kind: "number", placeholder: "0 to 1", half: true },
]);

export const rateFields: Field[] = [
  { name: "rate.limit", label: "Rate limit", kind: "number", placeholder: "10", half: true },
  { name: "rate.per_ms", label: "Rate period", kind: "duration", placeholder: "1s", half: true },
];

/** The service and input of a job, or the partner and document of a delivery, as the field `typeName` selects. */
export function getWorkFields(prefix: string, typeName: string, hasBinaryContent = false): Field[] {
  const isJob = (entries: Entries) => entries[typeName] === "job";
  const isDelivery = (entries: Entries) => !isJob(entries);
  const hasText = (entries: Entries) => isDelivery(entries) && !entries.file;
  const contentType = `${prefix}document.content_type`;
  return [
    { name: `${prefix}service`, label: "Service", required: true, when: isJob },
    { name: `${prefix}input`, label: "Input", kind: "json", placeholder: '{"month": "2027-01"}', hint: "Any JSON value.", when: isJob },
    { name: `${prefix}partner`, label: "Partner", required: true, reference: "partners", when: isDelivery },
    { name: `${prefix}document.id`, label: "Document id", half: true, when: isDelivery },
    { name: contentType, label: "Content type", defaultValue: "application/json", half: true, when: isDelivery },
    {
      name: `${prefix}document.content`, label: "Content", kind: "verbatim", when: hasText,
      // An id alone refers to a known document.
      required: (entries) => !hasBinaryContent && !entries[`${prefix}document.id`].trim(),
      hint: hasBinaryContent ? "The stored content is not text. It is kept unless you give new content or a file." : undefined,
      // A text area turns each CRLF into LF.
      onInsert: (text): Entries => (text.includes("\r\n") ? { line_endings: "CRLF" } : {}),
    },
    { name: "line_endings", label: "Line endings", options: ["LF", "CRLF"], half: true, when: hasText },
    {
      name: "file", label: "File", kind: "file", hint: "Instead of the content. It is sent byte for byte.", half: true, when: isDelivery,
      onInsert: (entry) => ({ [contentType]: getSelectedFile(entry).type || "application/octet-stream" }),
    },
  ];
}

export const applyLineEndings = (document: Body = {}, lineEndings?: string): Body =>
  ({ ...document, content: document.content?.replace(/\r?\n/g, lineEndings === "CRLF" ? "\r\n" : "\n") });
