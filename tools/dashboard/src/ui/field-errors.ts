// Finds the field that an error is about, and replaces the API's names in its message with labels.
import { ApiError } from "../lib/api";
import { type Field, FieldError } from "./fields";

const normalizePath = (path: string) => path.replace(/\[(\d+)\]/g, ".$1");
const getPath = (field: Field) => field.path ?? field.name;

/** The field that has `path`, or else the first one inside it, or else the innermost one that contains it. */
function findField(fields: Field[], path: string): Field | undefined {
  const containing = fields.filter((field) => path.startsWith(`${getPath(field)}.`));
  return fields.find((field) => getPath(field) === path || field.name === path)
    ?? fields.find((field) => getPath(field).startsWith(`${path}.`))
    ?? containing.toSorted((first, second) => getPath(second).length - getPath(first).length)[0];
}

/** A plain word is left alone, because it may not be meant as a name. Quoted text is the user's. */
const replaceNames = (fields: Field[], text: string) =>
  text.replace(/"[^"]*"|\b[a-z0-9]+(?:[._][a-z0-9]+)+\b/g, (word) => fields.find((field) => `.${getPath(field)}`.endsWith(`.${word}`))?.label ?? word);

/** Returns null unless `error` is about one of `fields`. */
export function toFieldError(error: Error, fields: Field[]) {
  if (error instanceof FieldError) return error;
  const { message } = error;
  // Without `field`, the message of an invalid request still begins with the path.
  const isInvalidInput = !(error instanceof ApiError) || error.status === 400;
  const path = (error instanceof ApiError && error.field) || (isInvalidInput ? message.split(/[\s:]/)[0] : "");
  const field = findField(fields, normalizePath(path));
  if (!field) return null;
  if (!message.startsWith(path)) return new FieldError(field, replaceNames(fields, message));

  const rule = replaceNames(fields, message.slice(path.length));
  const member = normalizePath(path).startsWith(`${getPath(field)}.`) ? `: ${path.slice(getPath(field).length).replace(/^\./, "")}` : "";
  const unit = field.kind === "duration" && /\d/.test(rule) ? ", in milliseconds," : "";
  return new FieldError(field, field.label + member + unit + rule.replace(/^( is required), and must be .*/, "$1."));
}
