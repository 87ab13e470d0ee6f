// Forms send what they show and only what changed, and show each error at its field.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { TLSSocket } from "node:tls";
import { clickControl, dialog, fillDialog, locateProperty, locateRow, openPage, page, scenario, submitDialog, waitForText, waitForToast } from "./browser";
import { api, call, lastDelivery, partnerUrl, submit } from "./server";

const locateField = (label: string) => dialog.getByLabel(label, { exact: true });

async function openEditDialog(path: string, ...sections: string[]) {
  await openPage(path);
  await clickControl("Edit");
  for (const section of sections) await clickControl(section, dialog);
}

/** Saves the open dialog, and returns the body of its PATCH. */
async function saveDialog(entries: Record<string, string> = {}) {
  const [request] = await Promise.all([page.waitForRequest((each) => each.method() === "PATCH"), submitDialog("", entries)]);
  return request.postDataJSON();
}

async function waitForFieldError(label: string, text: string | RegExp) {
  await waitForText(dialog.getByRole("alert"), text);
  assert.equal(await locateField(label).and(page.locator(":focus")).getAttribute("aria-invalid"), "true");
}

async function deliverTo(partner: string) {
  await openPage(`tasks/${await submit({ partner, document: { content: "text" } })}`);
  await waitForText(locateProperty("Status"), "DONE");
}

/** A self-signed certificate for 127.0.0.1. */
function generateIdentity(name: string) {
  const options = `req -x509 -newkey rsa:2048 -nodes -keyout - -days 2 -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1`;
  const [key, certificate] = execFileSync("openssl", options.split(" "), { encoding: "utf8", stdio: "pipe" }).split(/(?=-----BEGIN CERTIFICATE)/);
  return { key, certificate };
}

scenario("a changed retry limit or description is all that is sent", async () => {
  const retry = { limit: 3, wait_ms: 1234, factor: 2.5 };
  await api("PUT", "partners/edited", { url: partnerUrl, retry, rate: { limit: 1, per_ms: 10 } });
  await openEditDialog("partners/default/edited", "Retries", "Pacing");
  assert.deepEqual(await saveDialog({ "Retry limit": "7", "Rate limit": "", "Rate period": "" }), { rate: null, retry: { limit: 7 } });
  assert.deepEqual((await api("GET", "partners/edited")).retry, { ...retry, limit: 7 });

  // In the browser's zone, this is the second 02:30 of the night, and the form has no milliseconds.
  const before = await api("PUT", "schedules/edited", { type: "once", at: "2099-10-25T01:30:00.123Z", zone: "Asia/Tokyo", task: { service: "edited" } });
  await openEditDialog("schedules/default/edited", "More");
  assert.deepEqual(await saveDialog({ Description: "Changed" }), { description: "Changed" });
  assert.deepEqual({ ...(await api("GET", "schedules/edited")), updated_at: null }, { ...before, description: "Changed", updated_at: null });
});

scenario("a partner keeps its other headers, and signs with two secrets", async () => {
  await api("PUT", "partners/signed", { url: partnerUrl, headers: { "X-Kept": "kept", "X-Removed": "old" } });
  const keys = ["first", "second"].map((text) => Buffer.from(text.padEnd(32)));
  const [first, second] = keys.map((key) => `whsec_${key.toString("base64")}`);
  await openEditDialog("partners/default/signed", "Credentials");
  await dialog.getByLabel("X-Removed").check();
  await fillDialog({ Headers: "X-Added=added", "Second signing secret": second });
  await clickControl("Save", dialog);
  await waitForFieldError("Signing secret", "Signing secret is required");
  await saveDialog({ "Signing secret": first });
  await waitForText(locateProperty("Headers"), /^X-Added, X-Kept$/);

  await deliverTo("signed");
  const { headers } = lastDelivery;
  assert.deepEqual([headers["x-kept"], headers["x-added"], headers["x-removed"]], ["kept", "added", undefined]);
  const sign = (key: Buffer) => `v1,${createHmac("sha256", key).update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.text`).digest("base64")}`;
  assert.equal(headers["webhook-signature"], keys.map(sign).join(" "));
});

scenario("a new client certificate keeps the certificate authority, and Test reports a 401", async () => {
  const [host, client] = [generateIdentity("host"), generateIdentity("client")];
  const receiver = createServer({ key: host.key, cert: host.certificate, ca: client.certificate, requestCert: true, rejectUnauthorized: false }, (request, response) =>
    response.writeHead((request.socket as TLSSocket).authorized ? 200 : 401).end());
  await once(receiver.listen(0, "127.0.0.1").unref(), "listening");
  await api("PUT", "partners/mutual", { url: `https://127.0.0.1:${(receiver.address() as AddressInfo).port}`, tls: { ca: host.certificate } });
  await openPage("partners/default/mutual");
  await clickControl("Test");
  await waitForToast(/^The test failed .*401/);

  await openEditDialog("partners/default/mutual", "TLS");
  const windowsText = Buffer.from(`\ufeff${client.certificate.replaceAll("\n", "\r\n")}`, "utf16le");
  await dialog.getByLabel("Client certificate, from a PEM file").setInputFiles({ name: "client.pem", mimeType: "text/plain", buffer: windowsText });
  await page.waitForFunction((field) => !!(field as HTMLTextAreaElement).value, await locateField("Client certificate").elementHandle());
  await saveDialog({ "Client key": client.key });
  await deliverTo("mutual");
  receiver.close();
});

scenario("a concurrent change is a conflict that loses neither edit, and a deleted entity stays deleted", async () => {
  await api("PUT", "queues/contested", { cron: "0 1 * * *" });
  await openEditDialog("queues/default/contested");
  await fillDialog({ Cron: "0 2 * * *" });
  await api("PATCH", "queues/contested", { zone: "Asia/Tokyo" });
  await clickControl("Save", dialog);
  await waitForText(dialog.getByRole("alert"), 'changed elsewhere: Time zone is now "Asia/Tokyo"');
  assert.equal((await api("GET", "queues/contested")).cron, "0 1 * * *");
  assert.equal(await locateField("Time zone").inputValue(), "Asia/Tokyo");
  assert.deepEqual(await saveDialog(), { cron: "0 2 * * *" });

  await clickControl("Edit");
  await fillDialog({ Cron: "0 3 * * *" });
  await api("DELETE", "queues/contested");
  await clickControl("Save", dialog);
  await waitForText(dialog.getByRole("alert"), "there is no queue");
  assert.equal((await call("GET", "queues/contested")).status, 404);
});

scenario("saving roles keeps a role in a domain that was added meanwhile", async () => {
  await api("PUT", "users/contested", { roles: { default: "viewer" } });
  await openPage("access");
  await clickControl("Roles", locateRow("contested"));
  await dialog.getByRole("group", { name: "Roles in default" }).getByLabel("worker").check();
  await api("PUT", "domains/added", {});
  await api("PATCH", "users/contested", { roles: { added: "admin" } });
  await clickControl("Save", dialog);
  await waitForText(dialog.getByRole("alert"), "changed elsewhere");
  await saveDialog();
  assert.deepEqual((await api("GET", "users/contested")).roles, { added: "admin", default: ["viewer", "worker"] });
  await api("DELETE", "users/contested");
  await call("DELETE", "domains/added");
});

scenario("errors are shown at their fields by label, and Queue offers the existing queues", async () => {
  await api("PUT", "queues/offered", {});
  await openPage("partners");
  await clickControl("Add a partner");
  await fillDialog({ Name: "   ", URL: partnerUrl });
  await clickControl("Add", dialog);
  await waitForFieldError("Name", "Name is required");
  assert.equal((await call("GET", "partners/undefined")).status, 404);

  await clickControl("Pacing", dialog);
  await fillDialog({ Name: "queued", "Rate limit": "5", "Rate period": "0s", Queue: "offered" });
  await clickControl("Pacing", dialog);
  await clickControl("Add", dialog);
  await waitForFieldError("Rate period", /^Rate period, in milliseconds, must be from 1/);
  await fillDialog({ "Rate period": "1s", "At once": "many" });
  await clickControl("Add", dialog);
  await waitForFieldError("At once", "is not a number");
  assert.equal(await dialog.locator("label", { hasText: "Rate limit" }).evaluate((label) => getComputedStyle(label).textAlign), "start");
  await submitDialog("Add a partner", { "At once": "" });
  assert.equal((await api("GET", "partners/queued")).queue, "offered");
});

scenario("a document is sent as the form shows it", async () => {
  await api("PUT", "partners/exact", { url: partnerUrl });
  const sendDocument = async (fill: () => Promise<void>) => {
    await openPage("partners/default/exact");
    await clickControl("Send a document");
    await fill();
    await submitDialog("Submit a task");
    await waitForText(locateProperty("Status"), "DONE");
    return [lastDelivery.headers["content-type"], lastDelivery.body.toString("latin1")];
  };
  assert.deepEqual(await sendDocument(() => fillDialog({ Content: "[1,\n2]" })), ["application/json", "[1,\n2]"]);
  assert.deepEqual(await sendDocument(async () => {
    await page.evaluate(() => navigator.clipboard.writeText("a\r\nb\r\n"));
    await locateField("Content").press("Control+V");
  }), ["application/json", "a\r\nb\r\n"]);

  const bytes = "\xef\xbb\xbfa\r\nb\n\xff\0";
  assert.deepEqual(await sendDocument(async () => {
    await locateField("File").setInputFiles({ name: "orders.csv", mimeType: "text/csv", buffer: Buffer.from(bytes, "latin1") });
    await clickControl("More", dialog);
    await fillDialog({ Headers: "X-Note=note" });
  }), ["text/csv", bytes]);
  assert.equal(lastDelivery.headers["x-note"], "note");
});

scenario("a schedule delivers a file, keeps it through an edit, and can become a job", async () => {
  const getTask = async () => (await api("GET", "schedules/upload")).task;
  await openPage("schedules");
  await clickControl("Add a schedule");
  await fillDialog({ Name: "upload", Task: "delivery", Partner: "exact", Every: "999d" });
  await locateField("File").setInputFiles({ name: "a.png", mimeType: "image/png", buffer: Buffer.from("/wCA", "base64") });
  await submitDialog("Add a schedule");
  assert.deepEqual(await getTask(), { partner: "exact", document: { content_type: "image/png", content_base64: "/wCA" } });

  await openEditDialog("schedules/default/upload");
  assert.deepEqual(await saveDialog({ "Content type": "a/b" }), { task: { document: { content_type: "a/b" } } });
  await clickControl("Edit");
  await saveDialog({ Content: "a\nb", "Line endings": "CRLF" });
  assert.deepEqual((await getTask()).document, { content_type: "a/b", content: "a\r\nb" });
  await clickControl("Edit");
  await saveDialog({ Task: "job", Service: "upload" });
  assert.deepEqual(await getTask(), { service: "upload" });
});

scenario("a partner's AS2, polling and acknowledgement settings are added, changed and removed", async () => {
  const [local, remote] = [generateIdentity("local"), generateIdentity("remote")];
  const getPartner = () => api("GET", "partners/trading");
  await openPage("partners");
  await clickControl("Add a partner");
  for (const section of ["AS2", "Acknowledgements"]) await clickControl(section, dialog);
  for (const label of ["Exchange documents by AS2", "Acknowledge inbound interchanges"]) await locateField(label).check();
  await fillDialog({
    Name: "trading", URL: partnerUrl, "Our AS2 id": "US", "Partner's AS2 id": "THEM", "Expect an acknowledgement within": "4h",
    "Our certificate": local.certificate, "Our private key": remote.key, "Partner's certificate": remote.certificate,
  });
  await clickControl("Add", dialog);
  await waitForFieldError("Our private key", "Our private key");
  await submitDialog("Add a partner", { "Our private key": local.key });
  const before = await getPartner();
  assert.deepEqual([before.acknowledgement.timeout_ms, before.acknowledgement.generate, before.as2.sign], [14_400_000, true, true]);

  await openEditDialog("partners/default/trading", "AS2");
  await locateField("Encrypt").uncheck();
  assert.deepEqual(await saveDialog(), { as2: { encrypt: false } });
  assert.deepEqual({ ...(await getPartner()), updated_at: null }, { ...before, as2: { ...before.as2, encrypt: false }, updated_at: null });

  await openEditDialog("partners/default/trading", "AS2", "Polling", "Acknowledgements");
  for (const label of ["Exchange documents by AS2", "Acknowledge inbound interchanges"]) await locateField(label).uncheck();
  await locateField("Fetch files from the partner").check();
  const url = `${partnerUrl.replace("http", "ftp")}/outbox`;
  await saveDialog({ URL: "", "Directory URL": url, "Poll every": "1d", "Expect an acknowledgement within": "" });
  const { as2, acknowledgement, credentials, poll } = await getPartner();
  assert.deepEqual([as2, acknowledgement, credentials, poll.url, poll.interval_ms], [null, null, [], url, 86_400_000]);
  await api("DELETE", "partners/trading");
});

scenario("a job is submitted with a fairness key", async () => {
  await openPage("tasks");
  await clickControl("Submit a task");
  await clickControl("More", dialog);
  await submitDialog("Submit a task", { Service: "fair", "Fairness key": "customer-7" });
  assert.equal((await api("GET", "tasks?service=fair")).tasks[0].fairness_key, "customer-7");
});
