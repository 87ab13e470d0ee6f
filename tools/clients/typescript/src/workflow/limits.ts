// Checks names and values against the server's limits, so that a violation fails only its own step.
import { encodeJson } from "../transport.js";

export const nameBytesMax = 1024;
const valueBytesMax = 1 << 20;
/** The server's limit of 128 includes the levels of the request around the value. */
const valueDepthMax = 100;
const durationMsMax = 100 * 365 * 86_400_000;

export function validateName(name: string): void {
  if (typeof name !== "string" || !name || !name.isWellFormed() || (name.length > nameBytesMax / 3 && Buffer.byteLength(name) > nameBytesMax)) {
    throw new TypeError(`a step name must be a Unicode string of 1 to ${nameBytesMax} bytes, not ${JSON.stringify(String(name).slice(0, 50))}`);
  }
}

export function validateDuration(parameter: string, milliseconds: number): void {
  if (typeof milliseconds !== "number" || !(milliseconds >= 0 && milliseconds <= durationMsMax)) {
    throw new RangeError(`${parameter} must be a number of milliseconds from 0 to 100 years, not ${milliseconds}`);
  }
}

function isNestedDeeperThan(value: unknown, depth: number): boolean {
  return typeof value === "object" && value !== null && (depth === 0 || Object.values(value).some((member) => isNestedDeeperThan(member, depth - 1)));
}

/** Returns `value` as a replay will see it. Throws if it cannot be stored. */
export function roundTripValue(value: unknown): unknown {
  if (value == null || typeof value === "boolean" || (Number.isSafeInteger(value) && !Object.is(value, -0))) return value;
  const text: string | undefined = encodeJson(value);
  if (text === undefined) throw new TypeError(`a ${typeof value} is not JSON-serializable`);
  // JSON.stringify escapes a surrogate only if it is unpaired.
  if (/(?<!\\)(?:\\\\)*\\ud[89a-f]/.test(text)) throw new TypeError("a string has an unpaired surrogate, which UTF-8 cannot encode");
  const size = Buffer.byteLength(text);
  if (size > valueBytesMax) throw new RangeError(`its JSON has ${size} bytes, and the limit is ${valueBytesMax}`);
  const copy: unknown = JSON.parse(text);
  if (isNestedDeeperThan(copy, valueDepthMax)) throw new RangeError(`it is nested more than ${valueDepthMax} levels deep`);
  return copy;
}
