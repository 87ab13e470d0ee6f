// The form for a schedule.
import { capitalize } from "../lib/format";
import type { CalendarList, Schedule } from "../lib/types";
import { type Body, type Entries, type Field, inSection } from "../ui/fields";
import { applyLineEndings, getWorkFields, timeZones } from "./common-fields";

export const calendarLists: CalendarList[] = ["minutes", "hours", "days_of_month", "months", "days_of_week"];

const isType = (expected: string) => ({ type }: Entries) => type === expected;
const localTime = { kind: "time", half: true, hint: "In this browser's time zone." } as const;

/** The fields that say when it runs. */
export const timingFields: Field[] = [
  { name: "type", label: "Type", options: ["repeat", "complex", "once"], half: true },
  { name: "interval_ms", label: "Every", kind: "duration", placeholder: "15m", required: true, half: true, when: isType("repeat") },
  { name: "at", label: "At", ...localTime, required: true, when: isType("once") },
  { name: "zone", label: "Time zone", placeholder: "UTC", suggestions: timeZones, half: true, when: isType("complex") },
  { name: "cron", label: "Cron", placeholder: "30 2 * * MON-FRI", hint: "Or leave it empty, and give lists below.", when: isType("complex") },
  ...inSection("Lists", calendarLists.map((name) => ({
    name,
    label: capitalize(name),
    kind: "numbers",
    half: true,
    placeholder: name === "days_of_week" ? "1 is Sunday" : undefined,
    when: (entries) => entries.type === "complex" && !entries.cron.trim(),
  }))),
  ...inSection("Start, end and lateness", [{ name: "start", label: "Start", ...localTime }, { name: "end", label: "End", ...localTime }]),
];

const getBinaryContent = (schedule?: Schedule): string | undefined => (schedule?.task as Body | undefined)?.document?.content_base64;

export const getScheduleFields = (existing?: Schedule): Field[] => [
  { name: "task_type", label: "Task", options: ["job", "delivery"] },
  ...getWorkFields("task.", "task_type", !!getBinaryContent(existing)),
  ...timingFields,
  ...inSection("Start, end and lateness", [
    { name: "lateness_ms", label: "Late after", kind: "duration", placeholder: "1m", half: true },
    { name: "lateness_action", label: "When late", options: ["run", "skip", "suspend"], half: true },
  ]),
  ...inSection("More", [
    { name: "description", label: "Description" },
    { name: "target", label: "Target", placeholder: "$any", hint: "$any, $all or a node's name.", half: true },
    { name: "run_as", label: "Run as", half: true },
    { name: "overlap", label: "Start a run while the last is unfinished", kind: "flag" },
    { name: "rest", path: "task", label: "Other fields of the task", kind: "json", placeholder: '{"retry": "fa"}' },
  ]),
];

export function getScheduleFormValues(schedule: Schedule) {
  const { service: _service, input: _input, partner, document, ...rest }: Body = schedule.task;
  return {
    ...schedule,
    // An empty content type is shown as such, and not as the default.
    task: { ...schedule.task, document: document && { content_type: "", ...document } },
    task_type: partner ? "delivery" : "job",
    line_endings: document?.content?.includes("\r\n") ? "CRLF" : "LF",
    rest: Object.keys(rest).length ? rest : null,
  };
}

/** The server's limit for all of a schedule's settings. */
const scheduleBytesMax = 192 * 1024;

export async function buildScheduleBody({ task_type: _type, line_endings, file, rest, task = {}, ...body }: Body, existing?: Schedule) {
  if (rest !== undefined && (typeof rest !== "object" || Array.isArray(rest))) throw new Error("rest must be a JSON object");
  if (file?.size > scheduleBytesMax) throw new Error(`file must be smaller than ${scheduleBytesMax / 1024} KiB, because the schedule stores it`);
  if (task.partner) {
    const document = (task.document = applyLineEndings(task.document, line_endings));
    // Stored content that is not text has no field, and stays until other content replaces it.
    if (!document.content) document.content_base64 = getBinaryContent(existing);
    if (file) document.content_base64 = btoa(Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""));
  }
  return { ...body, task: { ...rest, ...task } };
}
