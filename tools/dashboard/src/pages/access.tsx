// Users and domains, for the administrator.
import { list, putNew, send, sendDelete } from "../lib/api";
import { createMergePatch } from "../lib/differences";
import { usePolling } from "../lib/polling";
import { navigateTo, buildHref, buildPath, route, useQuery } from "../lib/router";
import { listRoles, useSession } from "../lib/session";
import type { Domain, User } from "../lib/types";
import { openEditForm } from "../ui/edit-form";
import { type Body, type Field, domainField } from "../ui/fields";
import { openForm } from "../ui/form";
import { Card, Empty, Loaded, Page } from "../ui/layout";
import { Button, Dialog, openConfirmation, openDialog } from "../ui/overlays";
import { Table } from "../ui/table";
import { Badge, CopyButton, renderRelativeTime } from "../ui/values";

const nameField: Field = { name: "name", label: "Name", required: true };
const expiryField: Field = { name: "token_expires_at", label: "Token expires", kind: "time", hint: "Leave it empty for no expiry." };
const roles = ["viewer", "worker", "submitter", "operator", "auditor", "admin"];

const isExpired = (user: User) => !!user.token_expires_at && Date.parse(user.token_expires_at) <= Date.now();
const getTokenState = (user: User) => (user.issuer ? "single sign-on" : user.revoked ? "revoked" : isExpired(user) ? "token expired" : "active");

const showToken = ({ name, token }: User) => openDialog(
  <Dialog title={`The token of ${name}`}>
    <p>It is shown only this once.</p>
    <pre>{token}</pre>
    <div><CopyButton text={token!} /></div>
  </Dialog>,
);

const rolesIntro = "Every role reads. A worker claims tasks, a submitter submits them, an operator does both and acts on them, an auditor reads the audit trail, and an admin does all that and manages partners and queues.";

/** Fields are named by index, because a domain may have the name of another field. */
const getRoleFields = (domains: string[]) =>
  domains.map((domain, index): Field => ({ name: `${index}`, path: `roles.${domain}`, label: `Roles in ${domain}`, kind: "checkboxes", choices: roles }));
const readRoles = (domains: string[], body: Body) => Object.fromEntries(domains.flatMap((domain, index) => (body[index] ? [[domain, body[index]]] : [])));

const addUser = (domains: string[]) => openForm({
  title: "Add a user",
  verb: "Add",
  intro: rolesIntro,
  fields: [nameField, expiryField, ...getRoleFields(domains)],
  submit: async (body) => showToken(await putNew<User>(buildPath("users", body.name), { roles: readRoles(domains, body), token_expires_at: body.token_expires_at })),
});

const editRoles = (domains: string[], name: string) => openEditForm<User>({
  title: `Roles of ${name}`,
  intro: rolesIntro,
  path: buildPath("users", name),
  fields: () => getRoleFields(domains),
  toForm: (user) => domains.map((domain) => listRoles(user.roles, domain)),
  fromForm: (body) => ({ roles: readRoles(domains, body) }),
});

const addPartnerUser = (domains: string[]) => openForm({
  title: "Add a portal user",
  verb: "Add",
  intro: "Its token opens the portal of one partner, and nothing else.",
  fields: [nameField, { name: "partner", label: "Partner", required: true, reference: "partners", half: true }, domainField(domains), expiryField],
  submit: async ({ name, domain, ...body }) => showToken(await putNew<User>(buildPath("users", name), { roles: { [domain]: "partner" }, ...body })),
});

const rotateToken = (user: User) => openForm({
  title: `Rotate the token of ${user.name}?`,
  verb: "Rotate",
  intro: "The present token stops working at once.",
  fields: [expiryField],
  values: user,
  // The server keeps an omitted expiry, and rejects the rotation if that has passed.
  submit: async (body, { initialBody }) => showToken(await send<User>("POST", buildPath("users", user.name, "rotate"), createMergePatch(initialBody, body))),
});

function UserActions({ user }: { user: User }) {
  const { domains } = useSession();
  const path = buildPath("users", user.name);
  const ended = user.issuer ? "Their sessions end at once. They can sign in again while the provider allows it." : "The present token stops working at once.";
  return (
    <>
      {!user.partner && !user.issuer && <Button small run={() => editRoles(domains, user.name)}>Roles</Button>}
      {!user.issuer && <Button small run={() => rotateToken(user)}>Rotate</Button>}
      {!user.revoked && <Button small run={() => openConfirmation("Revoke", `the ${user.issuer ? "sessions" : "token"} of ${user.name}`, [], ended, () => send("POST", `${path}/revoke`))}>Revoke</Button>}
      <Button small run={() => openConfirmation("Delete", `user ${user.name}`, [], ended, () => sendDelete(path))}>Delete</Button>
    </>
  );
}

const publishOutputField: Field = {
  name: "publish_output",
  label: "Publish outputs",
  kind: "flag",
  hint: "The event that ends a task has its output, up to 256 KiB. No erasure reaches a topic.",
};

const editDomain = ({ name }: Domain) => openEditForm({ title: `Settings of ${name}`, path: buildPath("domains", name), fields: () => [publishOutputField] });

const addDomain = () => openForm({
  title: "Add a domain",
  verb: "Add",
  intro: "A domain keeps its tasks, partners, queues and schedules apart from all others.",
  fields: [nameField, publishOutputField],
  submit: ({ name, ...settings }) => putNew(buildPath("domains", name), settings),
});

const deleteDomain = (name: string) =>
  openConfirmation("Delete", `domain ${name}`, [], "Only a domain that is not in use can be deleted.", async () => {
    await sendDelete(buildPath("domains", name));
    if (route.value.query.domain === name) navigateTo(buildHref("access", { domain: null }));
  });

export function AccessPage() {
  const { domains, me } = useSession();
  const isWritable = !me.read_only;
  const { cursor } = useQuery();
  const live = usePolling(() => list<"users", User>("users", { cursor }), cursor);
  const storedDomains = usePolling(() => list<"domains", Domain>("domains", { limit: 1000 }), null).data?.domains;
  const domainsByName = new Map(storedDomains?.map((domain) => [domain.name, domain]));
  const renderDomainActions = (domain?: Domain) => isWritable && domain && (
    <>
      <Button small run={() => editDomain(domain)}>Settings</Button>
      {domain.name !== "default" && <Button small run={() => deleteDomain(domain.name)}>Delete</Button>}
    </>
  );
  const chips = (user: User) => (
    <span class="row">{Object.keys(user.roles).map((domain) => <span key={domain} class="chip"><span class="muted">{domain}</span> {listRoles(user.roles, domain).join(", ")}{user.partner && ` ${user.partner}`}</span>)}</span>
  );
  const addButtons = (
    <span class="row">
      <Button small run={() => addPartnerUser(domains)}>Add a portal user</Button>
      <Button primary small run={() => addUser(domains)}>Add a user</Button>
    </span>
  );
  return (
    <Page title="Access">
      <Card title="Users" aside={isWritable && addButtons}>
        <Loaded live={live}>
          {({ users, next }) => (
            <Table rows={users} next={next} id={({ name }) => name} empty={<Empty title="No users yet"><p>Give each person and program a token of its own.</p></Empty>} columns={[
              { title: "Name", class: "name", cell: (user) => <strong>{user.name}</strong> },
              { title: "Token", cell: (user) => <Badge state={getTokenState(user)} /> },
              { title: "Expires", class: "extra muted", cell: (user) => renderRelativeTime(user.token_expires_at ?? user.sessions?.at(-1)?.expires_at ?? null) ?? (user.issuer ? "no session" : "never") },
              { title: "Roles", class: "wide extra", cell: chips },
              { title: "Changed", class: "number extra muted", cell: (user) => renderRelativeTime(user.updated_at) },
              { title: "", class: "actions", cell: (user) => isWritable && <UserActions user={user} /> },
            ]} />
          )}
        </Loaded>
      </Card>
      <Card title="Domains" aside={isWritable && <Button small run={addDomain}>Add a domain</Button>}>
        <Table rows={domains} id={String} columns={[
          { title: "Name", class: "wide", cell: (domain) => <a class="row-link" href={buildHref("", { domain })}>{domain}</a> },
          { title: "Outputs", class: "muted", cell: (domain) => domainsByName.get(domain)?.publish_output && "published" },
          { title: "Shard", class: "number", cell: (domain) => domainsByName.get(domain)?.shard },
          { title: "", class: "actions", cell: (domain) => renderDomainActions(domainsByName.get(domain)) },
        ]} />
      </Card>
    </Page>
  );
}
