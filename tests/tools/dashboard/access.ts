// Users, domains and the audit trail, and what each role is offered.
import assert from "node:assert/strict";
import { signIn, submitDialog, locateCard, dialog, waitForRemoval, main, getButtonLabels, openPage, page, clickControl, locateRow, scenario, waitForText, switchUser } from "./browser";
import { api, call, submit } from "./server";

async function readDisplayedToken() {
  const token = await dialog.locator("pre").innerText();
  await clickControl("Close", dialog);
  return token;
}

const locateRole = (domain: string, role: string) => dialog.getByRole("group", { name: `Roles in ${domain}`, exact: true }).getByLabel(role);

scenario("the administrator manages domains and users, and the audit log records it", async () => {
  const getResponseStatus = async (token: string) => (await call("GET", "me", undefined, token)).status;
  await openPage("access");
  await clickControl("Add a domain");
  await submitDialog("Add a domain", { Name: "sales" });
  await waitForText(locateCard("Domains"), "sales");
  await clickControl("Add a user");
  await locateRole("sales", "viewer").check();
  await submitDialog("Add a user", { Name: "ada" });
  const first = await readDisplayedToken();
  await clickControl("Roles", locateRow("ada"));
  for (const role of ["auditor", "worker"]) await locateRole("default", role).check();
  await submitDialog("Roles of ada");
  await waitForText(locateRow("ada"), /never.*default worker, auditor.*sales viewer/);
  await clickControl("Roles", locateRow("ada"));
  await locateRole("default", "auditor").uncheck();
  await submitDialog("Roles of ada");
  assert.deepEqual((await api("GET", "users/ada")).roles, { default: "worker", sales: "viewer" });

  await clickControl("Rotate", locateRow("ada"));
  await submitDialog("Rotate");
  const second = await readDisplayedToken();
  assert.deepEqual([await getResponseStatus(first), await getResponseStatus(second)], [401, 200]);
  await clickControl("Revoke", locateRow("ada"));
  await submitDialog("Revoke");
  assert.equal(await getResponseStatus(second), 401);
  await clickControl("Delete", locateRow("ada"));
  await submitDialog("Delete user ada");
  await waitForText(locateCard("Users"), "No users yet");
  await clickControl("Delete", locateRow("sales"));
  await submitDialog("Delete domain sales");
  await waitForRemoval(locateRow("sales"));

  await openPage("audit?subject=user");
  await waitForText(main.locator("tbody"), /Delete.*Revoke token.*Rotate token.*Save.*ada/);
});

scenario("each role is offered only what it may do", async () => {
  await api("PUT", "domains/other", {});
  const id = await submit({ service: "waiting", long_running: true });
  const paths = ["tasks?service=waiting", `tasks/${id}`, "partners/default/paused", "schedules/default/resting"];
  const submitter = ["Submit a task", "Send a document"];
  const operator = [...submitter, "Interrupt all matching", "Restart all matching", "Interrupt", "Resubmit", "Test", "Release", "Run now", "Resume", "Edit", "Delete"];
  const expected = { viewer: [], worker: [], submitter, operator, auditor: [], admin: [...operator, "Erase all matching", "Clean up", "Edit", "Delete"] };

  for (const [role, buttons] of Object.entries(expected)) {
    const { token } = await api("PUT", `users/the-${role}`, { roles: { default: role } });
    await switchUser(token);
    const found = [];
    for (const path of paths) {
      await openPage(path);
      await main.locator("td, dd").first().waitFor();
      found.push(...(await getButtonLabels(main)).filter((name) => !["Filter", "Live", "Export CSV", "Copy", "Download"].includes(name)));
    }
    assert.deepEqual(found.sort(), [...buttons].sort(), role);
    const sections = await page.getByLabel("Sections").innerText();
    assert.deepEqual([sections.includes("Audit"), sections.includes("Access")], [role === "admin" || role === "auditor", false]);
  }
});

scenario("a role counts only in its domain, and a revoked token signs out", async () => {
  const { token } = await api("PUT", "users/mixed", { roles: { default: "viewer", other: "operator" } });
  await api("POST", "tasks?domain=other", { service: "waiting" });
  await switchUser(token);
  await openPage("tasks?service=waiting");
  await waitForText(main, "2 tasks");
  await clickControl("Interrupt all matching");
  await submitDialog("Interrupt 1 task?");
  await waitForText(locateRow("other"), "STOPPED");
  await page.getByLabel("Domain shown").selectOption("default");
  await waitForText(main, "1 task");
  assert.deepEqual(await getButtonLabels(main.locator(".card")), ["Live", "Export CSV"]);
  await locateRow("waiting").click();
  await main.getByRole("link", { name: "‹ Tasks" }).click();
  await page.waitForURL(/tasks\?.*domain=default/);

  await api("POST", "users/mixed/revoke");
  await page.getByLabel("Token").waitFor();
});

scenario("a token's expiry is set in the forms, and an expired token signs out with the reason", async () => {
  const getExpiry = async () => (await api("GET", "users/temporary")).token_expires_at;
  await signIn();
  await main.waitFor();
  await openPage("access");
  await clickControl("Add a user");
  await locateRole("default", "viewer").check();
  await submitDialog("Add a user", { Name: "temporary", "Token expires": "2999-01-01T01:00" });
  await readDisplayedToken();
  await clickControl("Rotate", locateRow("temporary"));
  await submitDialog("Rotate");
  const token = await readDisplayedToken();
  assert.equal(await getExpiry(), "2999-01-01T00:00:00.000Z");

  await switchUser(token);
  await openPage("tasks");
  // Repeated if the time has passed before the server reads it.
  const expireSoon = () => call("PUT", "users/temporary", { roles: { default: "viewer" }, token_expires_at: new Date(Date.now() + 500).toISOString() });
  while ((await expireSoon()).status === 400);
  await waitForText(page.locator(".sign-in [role=alert]"), "the token expired at");

  await signIn();
  await main.waitFor();
  await openPage("access");
  await waitForText(locateRow("temporary"), "token expired");
  await clickControl("Rotate", locateRow("temporary"));
  await clickControl("Rotate", dialog);
  await waitForText(dialog.getByRole("alert"), "expired at");
  await submitDialog("Rotate", { "Token expires": "" });
  assert.equal((await call("GET", "me", undefined, await readDisplayedToken())).status, 200);
  assert.equal(await getExpiry(), undefined);
});

scenario("an auditor reads what changed, and filters the trail", async () => {
  await api("PUT", "domains/audited", {});
  const { token: editorToken } = await api("PUT", "users/editor", { roles: { audited: "admin" } });
  const { token } = await api("PUT", "users/inspector", { roles: { audited: ["submitter", "auditor"] } });
  await api("PUT", "partners/invoices?domain=audited", { url: "http://127.0.0.1:1/old", headers: { Key: "first" } });
  await call("PUT", "partners/invoices?domain=audited", { url: "http://127.0.0.1:1/new", headers: { Key: "second" } }, editorToken);
  await api("POST", "partners/invoices/hold?domain=audited", { reason: "<b>closed</b>" });
  await switchUser(token);
  await openPage("audit");
  await waitForText(locateRow("editor"), /\d\d:\d\d:\d\d.*url "\S+\/old" → "\S+\/new"headers replaced/);
  await waitForText(locateRow("Hold"), /<b>closed<\/b>held false → true/);
  assert.equal(await main.locator("tbody tr").count(), 3);

  await clickControl("Details", locateRow("editor"));
  await waitForText(locateCard("Before"), '"url": "http://127.0.0.1:1/old"');
  await waitForText(locateCard("After"), '"url": "http://127.0.0.1:1/new"');
  await clickControl("Close", dialog);

  await clickControl("Filter");
  await submitDialog("Filter the audit trail", { "Changed by": "editor", Name: "invoices", Since: "2020-01-01T00:00" });
  await waitForRemoval(locateRow("Hold"));
  await locateRow("editor").waitFor();
  await clickControl("Filter");
  await submitDialog("Filter the audit trail", { Until: "2021-01-01T00:00" });
  await waitForText(main, "No change matches");
  await main.locator(".chip", { hasText: "Until" }).click();
  await locateRow("editor").waitFor();
  assert.equal(await main.locator("tbody tr").count(), 1);

  await api("POST", "tasks?domain=audited", { service: "report" });
  await api("POST", "tasks/interrupt?domain=audited", { filter: { service: "report" } });
  await openPage("audit");
  await clickControl("Operations");
  await waitForRemoval(locateRow("invoices"));
  await waitForText(locateRow("Interrupt"), '1 matched, 1 changed{"service":"report"}');
  await page.getByLabel("Sign out").click();
});
