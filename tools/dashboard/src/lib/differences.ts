// Compares two versions of an entity, field by field.
import { isRawJson } from "./json";

export interface Difference {
  /** Such as `retry.limit`. */
  path: string;
  /** JSON text. */
  before: string;
  after: string;
}

const isObject = (value: unknown): value is object => typeof value === "object" && value !== null && !Array.isArray(value) && !isRawJson(value);

/** Objects are compared by member, except for a task's input. An absent member equals null. */
export function listDifferences(before: unknown, after: unknown, path = ""): Difference[] {
  if (!isObject(before) || !isObject(after) || path.endsWith(".input")) {
    const difference = { path, before: JSON.stringify(before ?? null), after: JSON.stringify(after ?? null) };
    return difference.before === difference.after ? [] : [difference];
  }
  const [oldMembers, newMembers] = [before, after].map((object) => new Map(Object.entries(object)));
  return [...new Set([...newMembers.keys(), ...oldMembers.keys()])].flatMap((name) =>
    listDifferences(oldMembers.get(name), newMembers.get(name), path ? `${path}.${name}` : name));
}

/** Returns the JSON merge patch that turns `before` into `after`. A task's input is replaced as a whole. */
export function createMergePatch(before: object, after: object): Record<string, unknown> {
  const [oldMembers, newMembers] = [before, after].map((object) => new Map<string, unknown>(Object.entries(object)));
  return Object.fromEntries([...new Set([...oldMembers.keys(), ...newMembers.keys()])].flatMap((name): [string, unknown][] => {
    const [oldValue, newValue] = [oldMembers.get(name), newMembers.get(name)];
    if (!isObject(oldValue) || !isObject(newValue) || name === "input") {
      return JSON.stringify(oldValue) === JSON.stringify(newValue) ? [] : [[name, newValue ?? null]];
    }
    const patch = createMergePatch(oldValue, newValue);
    return Object.keys(patch).length ? [[name, patch]] : [];
  }));
}
