// The control of each kind of field, with its label, hint and error.
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { list } from "../lib/api";
import { usePolling } from "../lib/polling";
import type { Named } from "../lib/types";
import { type Entries, type Field, type FieldError, addSelectedFile, getSelectedFile } from "./fields";

interface InputProps {
  field: Field;
  value: string;
  required: boolean;
  error?: FieldError;
  /** The domain in which `field.reference` is listed. */
  domain?: string;
  setEntries: (changes: Entries) => void;
}

const textAreaKinds = ["json", "lines", "verbatim", "pem", "pairs", "subscriptions"];
const pemBytesMax = 64 * 1024;

/** Windows tools save text as UTF-16, with a byte-order mark. */
async function readTextFile(file: File) {
  const bytes = new Uint8Array(await file.slice(0, 2 * pemBytesMax + 4).arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()];
  return new TextDecoder(encoding).decode(bytes);
}

/** Makes `element` visible, if it is in a collapsed section. */
export const expandSection = (element: Element) => element.closest("details")?.setAttribute("open", "");

function useReferencedNames(collection?: string, domain?: string) {
  const loadNames = async () => (collection ? (await list<string, Named>(collection, { domain, limit: 1000 }))[collection].map(({ name }) => name) : []);
  return usePolling(loadNames, [collection, collection && domain], true).data ?? [];
}

export function Input({ field, value, required, error, domain, setEntries }: InputProps) {
  const id = useId();
  const container = useRef<HTMLDivElement & HTMLFieldSetElement>(null);
  const referencedNames = useReferencedNames(field.reference, domain);
  useLayoutEffect(() => {
    if (!error) return;
    expandSection(container.current!);
    container.current!.querySelector<HTMLElement>("input, select, textarea")?.focus();
    container.current!.scrollIntoView({ block: "nearest" });
  }, [error]);

  const { kind = "text", label, placeholder, choices = [] } = field;
  const setValue = (text: string) => setEntries({ [field.name]: text });
  const description = (
    <>
      {error && <small id={`${id}-error`} class="field-error" role="alert">{error.message}</small>}
      {field.hint && <small id={`${id}-hint`}>{field.hint}</small>}
    </>
  );
  if (kind === "checkboxes") {
    const selected = value.split(",");
    const toggle = (choice: string) => setValue(choices.filter((other) => selected.includes(other) !== (other === choice)).join());
    return (
      <fieldset ref={container} class="field checkboxes">
        <legend>{label}</legend>
        {choices.map((choice) => (
          <label key={choice}><input type="checkbox" checked={selected.includes(choice)} onChange={() => toggle(choice)} /> {choice}</label>
        ))}
        {description}
      </fieldset>
    );
  }

  const isCheckbox = kind === "flag" || kind === "boolean";
  const describedBy = [error && `${id}-error`, field.hint && `${id}-hint`].filter(Boolean).join(" ") || undefined;
  const labelled = { id, "aria-invalid": !!error, "aria-describedby": describedBy };
  const onInput = (event: Event) => setValue((event.target as HTMLInputElement).value);
  const common = { ...labelled, value, placeholder, onInput, spellcheck: false, "aria-required": required };
  const onInsert = (text?: string | null) => text && field.onInsert && setEntries(field.onInsert(text));
  const selectFile = (file?: File) => {
    const entry = file ? addSelectedFile(file) : "";
    setValue(entry);
    onInsert(entry);
  };

  const renderControl = () => {
    if (field.options) {
      const options = [...new Set([...field.options, ...referencedNames, value])];
      return <select {...common}>{options.map((option) => <option key={option} value={option}>{option || "—"}</option>)}</select>;
    }
    if (isCheckbox) return <input {...labelled} type="checkbox" checked={!!value} onChange={() => setValue(value ? "" : "on")} />;
    if (kind === "time") return <input {...common} type="datetime-local" step={1} />;
    if (kind === "password") return <input {...common} type="password" autocomplete="new-password" />;
    if (kind === "file") {
      return (
        <span class="row">
          <input {...labelled} key={value ? "selected" : "empty"} type="file" hidden={!!value} onChange={(event) => selectFile(event.currentTarget.files?.[0])} />
          {value && <><span>{getSelectedFile(value).name}</span><button type="button" class="small" onClick={() => selectFile()}>Remove the file</button></>}
        </span>
      );
    }
    if (textAreaKinds.includes(kind)) {
      return <textarea {...common} rows={3} onPaste={(event) => onInsert(event.clipboardData?.getData("text"))} onBeforeInput={(event) => onInsert(event.data)} />;
    }
    const suggestions = [...(field.suggestions ?? []), ...referencedNames];
    return (
      <>
        <input {...common} list={suggestions.length ? `${id}-list` : undefined} />
        {suggestions.length > 0 && <datalist id={`${id}-list`}>{suggestions.map((text) => <option key={text} value={text} />)}</datalist>}
      </>
    );
  };
  const loadPemFile = async (file?: File) => file && setValue(await readTextFile(file));
  return (
    <div ref={container} class={`field ${isCheckbox ? "flag" : ""} ${field.half ? "half" : ""}`}>
      <label for={id}>{label}</label>
      {renderControl()}
      {kind === "pem" && <input type="file" aria-label={`${label}, from a PEM file`} onChange={(event) => loadPemFile(event.currentTarget.files?.[0])} />}
      {description}
    </div>
  );
}
