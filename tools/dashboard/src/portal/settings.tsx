// The settings that a partner changes itself.
import { send } from "../lib/api";
import { useSession } from "../lib/session";
import { splitLines } from "../lib/subscriptions";
import { openEditForm } from "../ui/edit-form";
import type { Field } from "../ui/fields";
import { Card, PropertyList } from "../ui/layout";
import { Button, Dialog, openConfirmation, openDialog } from "../ui/overlays";
import { CopyButton, renderChips } from "../ui/values";
import type { PortalSettings } from "./types";

const narrowerField: Field = { name: "narrower", path: "types", label: "Narrower types", kind: "lines", hint: "One on each line, such as order.shipped instead of order.*" };
/** A type contains the path separator ".". */
const getFieldName = (type: string) => `type:${type.replaceAll(".", "/")}`;

const selectTypes = () => openEditForm<PortalSettings>({
  title: "Choose subscriptions",
  intro: "You receive later messages of these types.",
  path: "portal",
  fields: ({ allowed_types }) => [
    ...allowed_types.map((type): Field => ({ name: getFieldName(type), label: type, kind: "flag" })),
    ...(allowed_types.some((type) => type.endsWith("*")) ? [narrowerField] : []),
  ],
  toForm: ({ allowed_types, types }) => ({
    ...Object.fromEntries(types.map((type) => [getFieldName(type), true])),
    narrower: types.filter((type) => !allowed_types.includes(type)).join("\n"),
  }),
  fromForm: (body, { allowed_types }) => ({ types: [...allowed_types.filter((type) => body[getFieldName(type)]), ...splitLines(body.narrower ?? "")] }),
  sendPatch: (patch, options) => send("PUT", "portal/subscriptions", patch, options),
});

export function SubscriptionsCard(settings: PortalSettings) {
  const canSelect = !useSession().me.read_only && settings.allowed_types.length > 0;
  return (
    <Card title="Subscriptions" aside={canSelect && <Button small run={selectTypes}>Choose</Button>}>
      <PropertyList of={{ "Your choice": renderChips(settings.types) || "None", "Set for you": renderChips(settings.fixed_types) }} />
    </Card>
  );
}

async function createSecret() {
  const { secret } = await send<PortalSettings>("POST", "portal/secret/rotate");
  openDialog(
    <Dialog title="Your new signing secret">
      <p>It is shown only this once.</p>
      <pre>{secret}</pre>
      <div><CopyButton text={secret!} /></div>
    </Dialog>,
  );
}

const endRotation = (verb: "Finish" | "Discard") =>
  verb === "Finish"
    ? openConfirmation(verb, "the rotation", [], "Deliveries are then signed only with the new secret.", () => send("POST", "portal/secret/finish"))
    : openConfirmation(verb, "the new secret", [], "Deliveries are then signed only with the old secret.", () => send("POST", "portal/secret/cancel"));

export function SecretCard({ secret_state }: PortalSettings) {
  const actions = secret_state === "rotating"
    ? <span class="row"><Button small run={() => endRotation("Discard")}>Discard</Button><Button small primary run={() => endRotation("Finish")}>Finish</Button></span>
    : <Button small run={createSecret}>{secret_state === "none" ? "Create" : "Rotate"}</Button>;
  return (
    <Card title="Signing secret" aside={!useSession().me.read_only && actions}>
      <p class="muted">
        {secret_state === "none" && "Deliveries are not signed."}
        {secret_state === "active" && "Deliveries are signed as Standard Webhooks. If you rotate the secret, the old one works until you finish."}
        {secret_state === "rotating" && "Deliveries are signed with the old secret and the new one. Finish when your receiver uses the new one."}
      </p>
    </Card>
  );
}
