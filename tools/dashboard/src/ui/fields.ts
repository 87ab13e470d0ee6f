// Conversion between form text and request bodies.
import { formatExactDuration, parseDuration } from "../lib/format";
import { parseExactly, formatJson } from "../lib/json";
import { formatSubscriptions, parseSubscriptions } from "../lib/subscriptions";

/** The input text by field name. */
export type Entries = Record<string, string>;

export interface Field {
  /** The path in the request body, such as `retry.limit`. A numeric last segment makes an item of a list. Empty fields are omitted. */
  name: string;
  /** The path in the server's errors, if it is not `name`. */
  path?: string;
  label: string;
  kind?: keyof typeof kinds;
  options?: string[];
  suggestions?: string[];
  /** A collection whose names in the form's domain are added to `options`, or else to `suggestions`. */
  reference?: "queues" | "partners";
  /** For the kind `checkboxes`, whose value is the list of the selected choices. */
  choices?: string[];
  required?: boolean | ((entries: Entries) => boolean);
  /** Shown, and sent, unless the form has another value. */
  defaultValue?: unknown;
  placeholder?: string;
  hint?: string;
  /** Uses half the form's width. */
  half?: boolean;
  /** The collapsible section that contains the field. */
  section?: string;
  when?: (entries: Entries) => boolean;
  /** Returns the other entries to set when text is inserted or a file is selected. */
  onInsert?: (text: string) => Entries;
}

/** An error that one field has caused. */
export class FieldError extends Error {
  constructor(
    readonly field: Field,
    message: string,
  ) {
    super(message);
  }
}

interface Kind {
  read?: (text: string) => unknown;
  show?: (value: never) => string;
}

function readNumber(text: string) {
  if (!text.trim() || !Number.isFinite(Number(text))) throw new Error(`"${text}" is not a number`);
  return Number(text);
}

function readPair(line: string) {
  const [name, value] = line.split(/=(.*)/);
  if (value === undefined) throw new Error("write name=value on each line");
  return [name.trim(), value.trim()];
}

const selectedFiles: File[] = [];
/** Returns the entry of a field of the kind `file`. */
export const addSelectedFile = (file: File) => String(selectedFiles.push(file));
export const getSelectedFile = (entry: string) => selectedFiles[Number(entry) - 1];

const showCheckbox = (on: boolean) => (on ? "on" : "");

const kinds = {
  text: {},
  password: {},
  lines: {},
  verbatim: {},
  pem: {},
  file: { read: getSelectedFile },
  flag: { read: () => true, show: showCheckbox },
  /** A flag that is sent as false while it is off. */
  boolean: { read: Boolean, show: showCheckbox },
  checkboxes: { read: (text) => text.split(",") },
  number: { read: readNumber },
  numbers: { read: (text) => text.split(/[\s,]+/).filter(Boolean).map(readNumber) },
  duration: { read: parseDuration, show: formatExactDuration },
  json: { read: parseExactly, show: formatJson },
  pairs: { read: (text) => Object.fromEntries(text.split("\n").filter((line) => line.trim()).map(readPair)) },
  subscriptions: { read: parseSubscriptions, show: formatSubscriptions },
  time: {
    read: (text) => new Date(text).toISOString(),
    show: (time: string) => new Date(time).toLocaleString("sv").replace(" ", "T"),
  },
} satisfies Record<string, Kind>;

const getFieldKind = (field: Field): Kind => kinds[field.kind ?? "text"];

/** A request body whose shape is defined by the fields. */
export type Body = Record<string, any>;

export function buildEntries(fields: Field[], values: object): Entries {
  const entry = (field: Field) => {
    const value = field.name.split(".").reduce((within: Body | undefined, key) => within?.[key], values) ?? field.defaultValue;
    const unset = value == null || (field.options && !field.reference && !field.options.includes(String(value)));
    return unset ? (field.options?.[0] ?? "") : (getFieldKind(field).show ?? String)(value as never);
  };
  return Object.fromEntries(fields.map((field) => [field.name, entry(field)]));
}

const getText = ({ kind, name }: Field, entries: Entries) => (kind === "password" || kind === "verbatim" ? entries[name] : entries[name].trim());

export const isRequired = ({ required = false }: Field, entries: Entries) => (typeof required === "function" ? required(entries) : required);

export function checkRequired(fields: Field[], entries: Entries) {
  const missing = fields.find((field) => isRequired(field, entries) && !getText(field, entries));
  if (missing) throw new FieldError(missing, `${missing.label} is required.`);
}

function setMember(parent: Body, [key, ...rest]: string[], value: unknown) {
  if (rest.length === 0) parent[key] = value;
  else if (/^\d+$/.test(rest[0])) (parent[key] ??= []).push(value);
  else setMember((parent[key] ??= {}), rest, value);
}

/** Throws a FieldError. */
export function buildBody(fields: Field[], entries: Entries): Body {
  const body: Body = {};
  for (const field of fields) {
    const text = getText(field, entries);
    if (!text && field.kind !== "boolean") continue;
    try {
      setMember(body, field.name.split("."), (getFieldKind(field).read ?? String)(text));
    } catch (error) {
      throw new FieldError(field, `${field.label}: ${(error as Error).message}`);
    }
  }
  return body;
}

export const getVisibleFields = (fields: Field[], entries: Entries) => fields.filter((field) => field.when?.(entries) ?? true);

export const inSection = (section: string, fields: Field[]) => fields.map((field) => ({ ...field, section }));

/** Present even for a single domain, so that a form always shows the domain that it acts on. */
export const domainField = (domains: string[]): Field => ({ name: "domain", label: "Domain", options: domains, half: true });
