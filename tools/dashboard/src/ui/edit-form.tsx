// A form that sends only the changed settings of an entity, and detects a concurrent change.
import { useState } from "preact/hooks";
import { ApiError, type RequestOptions, type Versioned, getVersioned, hasStatus, send } from "../lib/api";
import { createMergePatch } from "../lib/differences";
import { route } from "../lib/router";
import { type Body, type Field, buildBody, buildEntries, getVisibleFields } from "./fields";
import { Form, type FormProps } from "./form";
import { openDialog, showToast } from "./overlays";

interface EditFormProps<Entity> extends Pick<FormProps, "title" | "domains" | "intro" | "preview"> {
  path: string;
  fields: (entity: Entity) => Field[];
  /** Conversions between the entity and the form values, if their shapes differ. */
  toForm?: (entity: Entity) => object;
  fromForm?: (body: Body, entity: Entity) => object | Promise<object>;
  /** By default, a PATCH of `path`. */
  sendPatch?: (patch: object, options: RequestOptions) => Promise<unknown>;
}

const shownValueLengthMax = 80;

function EditForm<Entity extends object>({ initial, ...props }: EditFormProps<Entity> & { initial: Versioned<Entity> }) {
  const { path, fields, toForm = (entity) => entity, fromForm = (body) => body } = props;
  const { sendPatch = (patch, options) => send("PATCH", path, patch, options) } = props;
  const [stored, setStored] = useState(initial);
  const getEntries = (entity: Entity) => buildEntries(fields(entity), toForm(entity));

  // Both sides pass through the form, so a value that it rounds or omits is not part of the patch.
  const createPatch = async (entity: Entity, body: Body) => {
    const entries = getEntries(entity);
    const storedBody = buildBody(getVisibleFields(fields(entity), entries), entries);
    return createMergePatch(await fromForm(storedBody, entity), await fromForm(body, entity));
  };
  const describeConflict = (latest: Entity) => {
    const [before, after] = [getEntries(stored.entity), getEntries(latest)];
    const changes = fields(latest)
      .filter(({ name }) => (before[name] ?? "") !== after[name])
      .map(({ name, label }) => `${label} is now ${after[name] ? `"${after[name].slice(0, shownValueLengthMax)}"` : "empty"}`);
    return `The settings were changed elsewhere${changes.length ? `: ${changes.join(", ")}` : ""}. Your edits are not saved. Save again to apply them to the new settings.`;
  };

  const save = async (body: Body) => {
    const patch = await createPatch(stored.entity, body);
    if (Object.keys(patch).length === 0) return showToast("Nothing was changed.");
    try {
      await sendPatch(patch, { headers: stored.etag ? { "If-Match": stored.etag } : { "If-None-Match": "*" } });
    } catch (error) {
      if (!hasStatus(error, 412)) throw error;
      const latest = await getVersioned<Entity>(path);
      // After a lost response, the other change is this one.
      if (Object.keys(await createPatch(latest.entity, body)).length > 0) {
        setStored(latest);
        throw new ApiError(error.status, describeConflict(latest.entity), error.code);
      }
    }
    showToast("Saved.");
  };
  return <Form {...props} verb="Save" fields={fields(stored.entity)} values={toForm(stored.entity)} submit={save} />;
}

/** Reads the entity first, because a page's copy may be stale. */
export async function openEditForm<Entity extends object>(props: EditFormProps<Entity>) {
  const pagePath = route.value.path;
  const initial = await getVersioned<Entity>(props.path);
  if (route.value.path === pagePath) openDialog(<EditForm {...props} initial={initial} />);
}
