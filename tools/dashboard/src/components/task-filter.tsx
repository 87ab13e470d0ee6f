// The search box, the filter form and the active conditions of a page that lists tasks.
import { useEffect, useRef, useState } from "preact/hooks";
import { capitalize } from "../lib/format";
import { buildUpdatedHref, navigateTo, useQuery } from "../lib/router";
import { attributePrefix, isFilter, search, searchFocusRequested } from "../lib/search";
import { useStore } from "../lib/store";
import type { RunState } from "../lib/types";
import type { Body, Field } from "../ui/fields";
import { openForm } from "../ui/form";
import { Icon } from "../ui/icon";
import { Button, showToast } from "../ui/overlays";
import { FilterChip } from "../ui/values";
import type { Filter } from "./bulk-actions";

const runStates: RunState[] = ["NOT_STARTED", "MEDIATING", "QUEUED", "RUNNING", "INTERRUPTING", "INTERRUPTED", "RESUBMITTED", "COMPLETED", "ABORTED"];
const acknowledgementStatuses = ["AWAITING", "ACCEPTED", "ACCEPTED_WITH_ERRORS", "PARTIALLY_ACCEPTED", "REJECTED", "OVERDUE", "MATCHED", "UNMATCHED", "ANSWERED", "MALFORMED"];
const booleanOptions = ["", "true", "false"];

const filterFields: Field[] = [
  { name: "message", label: "Failure message", hint: "Any part of the last failure's message, in any letter case." },
  ...["Service", "Partner", "Queue", "Schedule", "Document", "Parent", "Node"].map((label) => ({ name: label.toLowerCase(), label, half: true })),
  { name: "idempotency_key", label: "Idempotency key", half: true },
  { name: "created_after", label: "Created after", kind: "time", half: true },
  { name: "created_before", label: "Created before", kind: "time", half: true },
  { name: "ended_after", label: "Ended after", kind: "time", half: true },
  { name: "ended_before", label: "Ended before", kind: "time", half: true },
  { name: "long_running", label: "Long-running", options: booleanOptions, half: true },
  { name: "was_aborted", label: "Was ever aborted", options: booleanOptions, half: true },
  { name: "inbound", label: "Inbound document", options: booleanOptions, half: true },
  { name: "run_state", label: "Run state", kind: "checkboxes", choices: runStates },
  { name: "acknowledgement", label: "Acknowledgement", kind: "checkboxes", choices: acknowledgementStatuses },
];
const attributesField: Field = { name: "attributes", label: "Attributes", kind: "pairs", placeholder: "name=value", hint: "One on each line. A task must have all of them." };

/** The filter in the URL. */
export const useTaskFilter = (): Filter =>
  Object.fromEntries(Object.entries(useQuery()).filter(([name, value]) => value && (name === "domain" || isFilter(name))));

function openFilterDialog(filter: Filter) {
  const attributes = Object.entries(filter).filter(([name]) => name.startsWith(attributePrefix));
  const applyFilter = (body: Body) => navigateTo(buildUpdatedHref(Object.fromEntries([
    ...filterFields.map(({ name }) => [name, body[name]]),
    ...attributes.map(([name]) => [name, null]),
    ...Object.entries(body.attributes ?? {}).map(([name, value]) => [attributePrefix + name, value]),
  ])));
  openForm({
    title: "Filter tasks",
    verb: "Apply",
    fields: filterFields.toSpliced(1, 0, attributesField),
    values: {
      ...filter,
      run_state: filter.run_state?.toUpperCase(),
      acknowledgement: filter.acknowledgement?.toUpperCase(),
      attributes: attributes.map(([name, value]) => `${name.slice(attributePrefix.length)}=${value}`).join("\n"),
    },
    submit: applyFilter,
  });
}

function SearchBox({ domain }: { domain?: string }) {
  const [text, setText] = useState("");
  const box = useRef<HTMLInputElement>(null);
  const isFocusRequested = useStore(searchFocusRequested);
  useEffect(() => {
    if (!isFocusRequested) return;
    box.current!.focus();
    searchFocusRequested.set(false);
  }, [isFocusRequested]);
  const submit = (event: Event) => {
    event.preventDefault();
    if (!text.trim()) return;
    search(text.trim(), domain).then((href) => (setText(""), navigateTo(href)), (error: Error) => showToast(error.message, "bad"));
  };
  return (
    <form class="search" role="search" onSubmit={submit}>
      <Icon name="search" />
      <input ref={box} type="search" aria-label="Search" placeholder="Task id, name, error text or attribute=value" value={text} onInput={(event) => setText(event.currentTarget.value)} />
    </form>
  );
}

/** `hiddenNames` are the conditions that the page shows elsewhere. */
export const TaskFilterBar = ({ filter, hiddenNames = [] }: { filter: Filter; hiddenNames?: string[] }) => (
  <div class="row">
    <SearchBox domain={filter.domain} />
    <Button run={() => openFilterDialog(filter)}>Filter</Button>
    {Object.entries(filter).filter(([name]) => name !== "domain" && !hiddenNames.includes(name)).map(([name, value]) => (
      <FilterChip key={name} field={filterFields.find((field) => field.name === name) ?? { name, label: name.startsWith(attributePrefix) ? name.slice(attributePrefix.length) : capitalize(name) }} value={value} />
    ))}
  </div>
);
