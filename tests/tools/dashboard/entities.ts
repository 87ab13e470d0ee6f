// Partners, queues and schedules.
import assert from "node:assert/strict";
import { submitDialog, locateCard, dialog, downloadFile, locateProperty, fillDialog, waitForRemoval, main, getButtonLabels, openPage, page, clickControl, locateRow, scenario, waitForText, waitForToast } from "./browser";
import { api, call, partnerUrl, received, submit } from "./server";

const head = main.locator(".page-head");

async function remove(path: string) {
  await clickControl("Delete", head);
  await submitDialog("Delete");
  assert.equal((await call("GET", path)).status, 404);
}

/** Returns the entity's JSON without `updated_at`. */
const getSettings = async (path: string) => (await (await call("GET", path)).text()).replace(/"updated_at":"[^"]*"/g, "");

scenario("a partner is added, held, sent a document, released and deleted", async () => {
  await openPage("partners");
  await clickControl("Add a partner");
  await fillDialog({ Name: "paused", URL: partnerUrl });
  await clickControl("Add", dialog);
  await waitForText(dialog.getByRole("alert"), "name is taken");
  await clickControl("Credentials", dialog);
  await submitDialog("Add a partner", { Name: "Müller & Co", "Sign in with": "basic", "User name": "ada", Password: " pw" });
  await waitForText(locateProperty("Credentials"), "auth");
  await clickControl("Test");
  await waitForToast("Connected");

  await clickControl("Hold");
  await submitDialog("Hold", { Reason: "stocktaking", Until: "2099-01-01T08:00" });
  await waitForText(locateProperty("Held until"), "1 Jan 2099, 08:00:00 CET");
  await waitForText(locateProperty("Held because"), "stocktaking");
  const content = "<script>alert(1)</script> é \n";
  await clickControl("Send a document");
  await submitDialog("Submit a task", { "Document id": "PO/1 #2", "Content type": "text/html", Content: content });
  await waitForText(locateProperty("Status"), "HELD");
  await openPage("partners?held=true");
  await clickControl("Release", locateRow("Müller"));
  await waitForRemoval(locateRow("Müller"));

  await openPage("tasks?document=PO%2F1%20%232");
  await locateRow("DONE").click();
  await clickControl("Transaction");
  await waitForText(locateCard("Course"), /Held.*Released.*Succeeded/);
  await waitForText(locateCard("Content"), "<script>alert(1)</script>");
  assert.equal(String(await downloadFile("Download", locateCard("Content"))), content);
  assert.deepEqual(received, [{ body: content, authorization: `Basic ${btoa("ada: pw")}` }]);

  await clickControl("Summary");
  await clickControl("Müller & Co", locateProperty("Partner"));
  await remove(`partners/${encodeURIComponent("Müller & Co")}`);
});

scenario("a document that is not text is downloaded as it is", async () => {
  await api("PUT", "partners/bytes", { url: partnerUrl });
  const id = await submit({ partner: "bytes", document: { content_base64: "/wCA" } });
  await openPage(`tasks/${id}?tab=transaction`);
  await waitForText(locateCard("Content"), "not UTF-8");
  assert.equal((await downloadFile("Download")).toString("base64"), "/wCA");
});

scenario("editing a partner changes only what was edited", async () => {
  await api("PUT", "partners/full", {
    url: partnerUrl, retry: "webhook", rate: { limit: 3, per_ms: 1500 }, concurrency: 2, ordered: true, timeout_ms: 61_001,
    window: { cron: "0 8 * * *", zone: "Asia/Tokyo" }, breaker: {}, headers: { "X-Key": "k" },
  });
  const before = await getSettings("partners/full");
  await openPage("partners/default/full");
  await clickControl("Edit");
  await submitDialog("Edit full", { URL: `${partnerUrl}/down` });
  assert.equal(await getSettings("partners/full"), before.replace(partnerUrl, `${partnerUrl}/down`));

  await clickControl("Edit");
  await clickControl("Credentials", dialog);
  await submitDialog("Edit full", { "Remove a stored credential": "headers" });
  await waitForText(locateProperty("Credentials"), "—");
});

scenario("a queue is added, edited and drained, and is not deleted while in use", async () => {
  await openPage("queues");
  await clickControl("Add a queue");
  await submitDialog("Add a queue", { Name: "nightly" });
  await clickControl("Edit");
  await fillDialog({ Cron: "0 2 29 2 *", "Time zone": "Asia/Tokyo" });
  await waitForText(dialog, /28 Feb.*18:00:00 CET/);
  await submitDialog("Edit nightly");
  await waitForText(locateProperty("Drains"), "Asia/Tokyo");

  await api("PUT", "partners/batched", { url: partnerUrl, queue: "nightly" });
  const id = await submit({ partner: "batched", document: { content: "one" } });
  await clickControl("Delete");
  await clickControl("Delete", dialog);
  await dialog.getByRole("alert").waitFor();
  await clickControl("Cancel", dialog);
  await waitForText(locateRow(id), "QUEUED");
  await clickControl("Drain now");
  await waitForText(locateRow(id), "DONE");
  await api("DELETE", "partners/batched");
  await remove("queues/nightly");
});

scenario("a schedule is added with a preview, run, suspended, resumed and deleted", async () => {
  await openPage("schedules");
  await clickControl("Add a schedule");
  await fillDialog({ Name: "leap", Service: "report", Type: "complex", Cron: "61 * * * *" });
  await waitForText(dialog.locator("p.muted"), "minute");
  await fillDialog({ Cron: "30 2 29 2 *", "Time zone": "America/New_York" });
  await waitForText(dialog, /29 Feb.*08:30:00 CET/);
  await submitDialog("Add a schedule");
  await waitForText(locateCard("Next runs"), /(29 Feb.*){5}/);

  await clickControl("Run now");
  await waitForText(locateCard("Recent tasks"), "report");
  await clickControl("Run now");
  await page.locator(".toast .bad").waitFor();
  await clickControl("Suspend");
  await waitForText(locateCard("Next runs"), "suspended");
  await clickControl("Resume");
  await waitForText(locateCard("Next runs"), "29 Feb");
  await remove("schedules/leap");
});

scenario("a schedule shows why it skipped runs", async () => {
  await api("PUT", "schedules/eager", { type: "repeat", interval_ms: 200, task: { service: "unattended" } });
  await openPage("schedules/default/eager");
  await waitForText(locateCard("Skipped runs"), "unfinished");
  await remove("schedules/eager");
});

scenario("a schedule's children are listed, and editing it changes only what was edited", async () => {
  await api("PUT", "schedules/everywhere", `{"type":"complex","minutes":[5,35],"months":[2],"days_of_month":[29],"zone":"Asia/Tokyo",
    "target":"$all","overlap":true,"lateness_action":"skip","description":"Sweep","end":"2099-01-01T00:00:00Z",
    "task":{"service":"sweep","input":{"id":9007199254740993},"priority":4}}`);
  await openPage("schedules/default/everywhere");
  await waitForText(locateCard("Children"), "everywhere@node-a");
  const before = await getSettings("schedules/everywhere");
  await clickControl("Edit");
  await submitDialog("Edit everywhere", { Service: "mop" });
  assert.equal(await getSettings("schedules/everywhere"), before.replaceAll('"sweep"', '"mop"'));

  await clickControl("everywhere@node-a");
  await waitForText(locateProperty("Parent"), "everywhere");
  assert.deepEqual(await getButtonLabels(head), ["Run now", "Suspend", "Delete"]);
});
