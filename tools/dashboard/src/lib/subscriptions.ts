// Subscriptions as text, one on each line: `order.*`, `order.* region=eu` or `order.* {"name":"A B"}`.
import type { Subscription } from "./types";

function parseAttributes(text: string): Record<string, string> {
  if (text.startsWith("{")) return JSON.parse(text);
  return Object.fromEntries(text.split(/\s+/).filter(Boolean).map((pair) => {
    if (!pair.includes("=")) throw new Error(`"${pair}" must be name=value; write one pattern on each line`);
    return pair.split(/=(.*)/, 2);
  }));
}

export const splitLines = (text: string) => text.split("\n").map((line) => line.trim()).filter(Boolean);

export const parseSubscriptions = (text: string): Subscription[] =>
  splitLines(text).map((line) => {
    const [type, conditions = ""] = line.split(/\s+(.*)/s);
    return { type, attributes: parseAttributes(conditions) };
  });

export function formatSubscription({ type, attributes = {} }: Subscription) {
  const pairs = Object.entries(attributes);
  const needsJson = pairs.some(([name, value]) => /[\s={]/.test(name) || /\s/.test(value));
  return [type, ...(needsJson ? [JSON.stringify(attributes)] : pairs.map((pair) => pair.join("=")))].join(" ");
}

export const formatSubscriptions = (subscriptions: Subscription[]) => subscriptions.map(formatSubscription).join("\n");
