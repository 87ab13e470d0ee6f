// JSON in which users' numbers keep every digit.

const json = JSON as typeof JSON & {
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): value is { rawJSON: string };
};

export const isRawJson = (value: unknown) => json.isRawJSON(value);

/** Wraps numbers that would not round-trip, so that `JSON.stringify` emits their source text. */
export function parseExactly(text: string): unknown {
  return JSON.parse(text, (_key, value, context?: { source: string }) =>
    typeof value === "number" && context && String(value) !== context.source ? json.rawJSON(context.source) : value,
  );
}

/** Preserves number text only within `input`, `output` and a checkpoint's `value`; other numbers are used in arithmetic. */
export function parseReply(text: string): unknown {
  const settle = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null) return value;
    if ("rawJSON" in value && json.isRawJSON(value)) return Number(value.rawJSON);
    const members = value as Record<string, unknown>;
    for (const key of Object.keys(members)) {
      if (!["input", "output", "value"].includes(key)) members[key] = settle(members[key]);
    }
    return value;
  };
  return settle(parseExactly(text));
}

export const formatJson = (value: unknown) => JSON.stringify(value, null, 2);

export const isMultilineText = (value: unknown): value is string => typeof value === "string" && value.includes("\n");

/** As `formatJson`, except that a string with line breaks keeps them: alone as plain text, or else between triple quotes. */
export function formatReadableValue(value: unknown, indent = ""): string {
  const innerIndent = `${indent}  `;
  if (isMultilineText(value)) return indent ? `"""\n${value.replace(/\r?\n$/, "").split(/\r?\n/).map((line) => innerIndent + line).join("\n")}\n${indent}"""` : value;
  if (typeof value !== "object" || value === null || json.isRawJSON(value) || Object.keys(value).length === 0) return JSON.stringify(value);
  const isArray = Array.isArray(value);
  const members = Object.entries(value).map(([key, member]) => `${innerIndent}${isArray ? "" : `${JSON.stringify(key)}: `}${formatReadableValue(member, innerIndent)}`);
  return `${isArray ? "[" : "{"}\n${members.join(",\n")}\n${indent}${isArray ? "]" : "}"}`;
}
