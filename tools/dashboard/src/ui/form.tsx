// A dialog made from a list of fields.
import type { ComponentChildren as Children } from "preact";
import { useState } from "preact/hooks";
import type { ActionContext } from "./actions";
import { toFieldError } from "./field-errors";
import { type Body, type Entries, type Field, type FieldError, buildBody, buildEntries, checkRequired, getVisibleFields, isRequired } from "./fields";
import { Input, expandSection } from "./inputs";
import { Dialog, openDialog } from "./overlays";

export interface FormContext extends ActionContext {
  /** The body that `values` give without any edit. */
  readonly initialBody: Body;
}

export interface FormProps {
  title: string;
  verb?: string;
  /** The domains that `submit` acts on, for a form without a domain field. */
  domains?: string[];
  intro?: Children;
  fields: Field[];
  /** If they change, each field that has not been edited follows. */
  values?: object;
  /** Shown below the main fields as they are typed. */
  preview?: (entries: Entries) => Children;
  submit?: (body: Body, context: FormContext) => unknown;
}

export function Form({ title, verb, domains, intro, fields, values = {}, preview, submit }: FormProps) {
  const [edits, setEdits] = useState<Entries>({});
  const [error, setError] = useState<FieldError | null>(null);
  const initialEntries = buildEntries(fields, values);
  const entries = { ...initialEntries, ...edits };
  const shown = getVisibleFields(fields, entries);

  const setEntries = (changes: Entries) => {
    setEdits((before) => Object.fromEntries(Object.entries({ ...before, ...changes }).filter(([name, text]) => text !== initialEntries[name])));
    if (error && error.field.name in changes) setError(null);
  };
  const submitBody = (context: ActionContext) => {
    setError(null);
    checkRequired(shown, entries);
    return submit!(buildBody(shown, entries), {
      ...context,
      get initialBody() {
        return buildBody(getVisibleFields(fields, initialEntries), initialEntries);
      },
    });
  };
  const handleError = (failure: Error) => {
    const fieldError = toFieldError(failure, shown);
    setError(fieldError);
    return !!fieldError;
  };

  // The browser rejects an incomplete date, and must be able to focus it.
  const renderInputs = (section?: string) => (
    <div class="fields" onInvalidCapture={(event) => expandSection(event.target as Element)}>
      {shown.filter((field) => field.section === section).map((field) => (
        <Input
          key={field.name}
          field={field}
          value={entries[field.name]}
          required={isRequired(field, entries)}
          error={error?.field.name === field.name ? error : undefined}
          domain={entries.domain ?? domains?.[0]}
          setEntries={setEntries}
        />
      ))}
    </div>
  );
  return (
    <Dialog title={title} verb={verb} domains={domains} submit={submit && submitBody} handleError={handleError}>
      {intro && <p class="muted">{intro}</p>}
      {renderInputs()}
      {preview?.(entries)}
      {[...new Set(shown.flatMap((field) => field.section ?? []))].map((section) => (
        <details key={section}><summary>{section}</summary>{renderInputs(section)}</details>
      ))}
    </Dialog>
  );
}

export const openForm = (props: FormProps) => openDialog(<Form {...props} />);
