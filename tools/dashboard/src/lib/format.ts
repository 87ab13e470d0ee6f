// Formatting and parsing of numbers, times and durations.
import type { ErasureState, Retry } from "./types";

const units = [["d", 86_400_000], ["h", 3_600_000], ["m", 60_000], ["s", 1000], ["ms", 1]] as const;

/** Formats `ms` without rounding, in the syntax of `parseDuration`: 1h 30m 5s. */
export function formatExactDuration(ms: number) {
  const parts = [];
  for (const [unit, size] of units) {
    if (ms >= size) parts.push(`${Math.floor(ms / size)}${unit}`);
    ms %= size;
  }
  return parts.join(" ") || "0s";
}

export function formatDuration(ms: number) {
  if (ms < 999.5) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))}ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))}s`;
  return formatExactDuration(Math.round(ms / 1000) * 1000).split(" ").slice(0, 2).join(" ");
}

export function parseDuration(text: string) {
  let total = 0;
  const rest = text.replace(/(\d+(?:\.\d+)?)\s*(ms|[smhd])\s*/g, (_, amount, unit) => {
    total += amount * units.find(([name]) => name === unit)![1];
    return "";
  });
  if (rest) throw new Error("give a duration such as 500ms, 30s, 5m or 1h 30m");
  return Math.round(total);
}

export function formatRelativeTime(time: string) {
  const ms = Date.now() - Date.parse(time);
  if (Math.abs(ms) < 1000) return "now";
  const span = formatExactDuration(Math.abs(ms)).split(" ")[0];
  return ms > 0 ? `${span} ago` : `in ${span}`;
}

/** Every time on a page is in the browser's zone. */
export const formatFullTime = (time: string) =>
  Number.isNaN(Date.parse(time)) ? time : new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

/** Omits the date if it is that of `reference`, which is today by default. */
export function formatClockTime(time: string, reference: string | number = Date.now()) {
  const isSameDay = new Date(time).toDateString() === new Date(reference).toDateString();
  return new Date(time).toLocaleString(undefined, { dateStyle: isSameDay ? undefined : "medium", timeStyle: "medium", hourCycle: "h23" });
}

/** Converts the UTC times in a text that the server wrote. */
export const localizeTimes = (text: string) =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:.]{8,12}Z/g, formatFullTime);

export const formatCount = (amount: number) => amount.toLocaleString();
export const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 }).format;
export const formatQuantity = (amount: number, noun: string) => `${formatCount(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const capitalize = (text: string) => text[0].toUpperCase() + text.slice(1).replaceAll("_", " ");

export function formatBytes(size: number) {
  const power = Math.min(3, Math.floor(Math.log2(size || 1) / 10));
  return power ? `${(size / 1024 ** power).toFixed(1)} ${"KMG"[power - 1]}iB` : formatQuantity(size, "byte");
}

export const formatRetry = ({ limit, wait_ms, factor }: Retry) =>
  limit ? `Up to ${limit}, after ${formatDuration(wait_ms)}${factor === 1 ? "" : `, factor ${factor}`}` : "None";

/** Describes what remains to do after erasures or cleanups. Empty if none is pending. */
export function formatErasureState(results: ErasureState[]) {
  const dueTimes = results.filter(({ state }) => state === "pending").map(({ due_by }) => due_by);
  if (dueTimes.length === 0) return "";
  const latestDueTime = dueTimes.every(Boolean) && dueTimes.toSorted().at(-1);
  return `Deletion from storage is pending. The server completes it by ${latestDueTime ? formatFullTime(latestDueTime) : "itself"}.`;
}
