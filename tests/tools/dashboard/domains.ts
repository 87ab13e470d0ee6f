// Actions apply only to the selected domain, and every dialog names its domain.
import assert from "node:assert/strict";
import { submitDialog, dialog, fillDialog, waitForRemoval, main, getButtonLabels, openPage, page, clickControl, locateCard, locateProperty, locateRow, scenario, waitForText, signIn, switchUser } from "./browser";
import { api, call } from "./server";

const getDomainOptions = () => dialog.getByLabel("Domain", { exact: true }).locator("option").allInnerTexts();
const countTasks = async (domain: string) => (await api("GET", `tasks?domain=${domain}`)).tasks.length;

scenario("actions apply only to the selected domain, which each dialog names", async () => {
  for (const domain of ["sales", "billing", "support"]) {
    await api("PUT", `domains/${domain}`, {});
    const { id } = await api("POST", `tasks?domain=${domain}`, { service: "invoice" });
    await api("POST", `tasks/${id}/interrupt`, {});
  }
  const { token } = await api("PUT", "users/multi-domain", { roles: { sales: "admin", billing: "viewer", support: "admin" } });
  await signIn(token);
  await main.waitFor();

  for (const path of ["tasks", "partners", "queues", "schedules"]) {
    await openPage(`${path}?domain=billing`);
    await main.locator("td, .empty").first().waitFor();
    assert.deepEqual((await getButtonLabels(main)).filter((name) => !["Filter", "Live", "Export CSV"].includes(name)), [], path);
  }

  await openPage("tasks?service=invoice");
  await clickControl("Restart all matching");
  await waitForText(dialog, "Domains: sales, support");
  await clickControl("Cancel", dialog);
  await clickControl("Submit a task");
  await dialog.waitFor();
  assert.deepEqual(await getDomainOptions(), ["sales", "support"]);
  await page.evaluate(() => (location.hash = "#/tasks?domain=support"));
  await waitForRemoval(dialog);

  await clickControl("Clean up");
  await fillDialog({ "Older than": "1ms" });
  assert.deepEqual(await getDomainOptions(), ["support"]);
  await clickControl("Count", dialog);
  await waitForText(dialog, "Domain: support");
  await submitDialog("Remove 1 task?");
  assert.deepEqual(await Promise.all(["sales", "billing", "support"].map(countTasks)), [1, 1, 0]);

  await clickControl("Submit a task");
  await submitDialog("Submit a task", { Service: "invoice" });
  assert.deepEqual(await Promise.all(["sales", "billing", "support"].map(countTasks)), [1, 1, 1]);

  await openPage("queues?domain=support");
  await clickControl("Add a queue");
  await submitDialog("Add a queue", { Name: "weekly" });
  assert.equal((await call("GET", "queues/weekly?domain=sales")).status, 404);
  await openPage("queues");
  await locateRow("weekly").click();
  for (const button of ["Edit", "Delete"]) {
    await clickControl(button);
    await waitForText(dialog, "Domain: support");
    await clickControl("Cancel", dialog);
  }
});

scenario("a domain's outputs can be published, and a task shows its trace", async () => {
  await api("PUT", "domains/traced", {});
  await switchUser();
  await openPage("access");
  await clickControl("Settings", locateCard("Domains").locator("tbody tr", { hasText: "traced" }));
  await dialog.getByLabel("Publish outputs").check();
  await submitDialog("Settings of traced");
  await waitForText(locateRow("traced"), "published");
  assert.equal((await api("GET", "domains/traced")).publish_output, true);

  const traceId = "0af7651916cd43dd8448eb211c80319c";
  const { id } = await api("POST", "tasks?domain=traced", { service: "invoice", traceparent: `00-${traceId}-b7ad6b7169203331-01` });
  await openPage(`tasks/${id}`);
  await waitForText(locateProperty("Trace id"), traceId);
});
