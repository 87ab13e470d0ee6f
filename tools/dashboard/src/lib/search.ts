// Resolves search text to a URL.
import { get, list, nullIfAbsent } from "./api";
import { buildUpdatedHref, buildHref, buildPath } from "./router";
import { Store } from "./store";
import type { Task } from "./types";

/** The filters that a bare word may be the value of, in the order in which they are tried. */
const namedBy = ["service", "partner", "document", "queue", "schedule", "node"];
const filterNames = [
  ...namedBy, "status", "run_state", "parent", "idempotency_key", "long_running", "was_aborted", "inbound", "acknowledgement",
  "created_after", "created_before", "message", "ended_after", "ended_before", "failure_group",
];
export const attributePrefix = "attribute.";

/** Set until the search box, which may be on another page, has taken the focus. */
export const searchFocusRequested = new Store(false);

export const isFilter = (name: string) => filterNames.includes(name) || name.startsWith(attributePrefix);

/** Takes a task's id, a name, part of a failure message, or `name=value`, where a name that is no filter is an attribute's. */
export async function search(text: string, domain?: string) {
  const [name, value] = text.split(/\s*=\s*(.*)/s);
  if (name && value) {
    return buildUpdatedHref({ [isFilter(name) ? name : attributePrefix + name]: /^(status|run_state)$/.test(name) ? value.toUpperCase() : value });
  }
  const task = await get<Task>(buildPath("tasks", text)).catch(nullIfAbsent);
  if (task?.id) return buildHref(buildPath("tasks", task.id));
  for (const filter of [...namedBy, "message"]) {
    const page = await list<"tasks", Task>("tasks", { [filter]: text, domain, limit: 1 }).catch(nullIfAbsent);
    if (page?.tasks.length) return buildUpdatedHref({ [filter]: text });
  }
  throw new Error(`No task has "${text}" as its id, ${namedBy.join(", ")}, or in its failure message. Search for an attribute as name=value.`);
}
