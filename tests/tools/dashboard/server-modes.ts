// A server that rotates its secret, one with a source, and a read-only one. These restart the server, so they run last.
import assert from "node:assert/strict";
import { clickControl, dialog, getButtonLabels, locateCard, locateProperty, main, openPage, page, scenario, signIn, submitDialog, waitForText } from "./browser";
import { api, failTask, partnerUrl, restartServer, serverUrl, writeConfiguration } from "./server";

/** Leaves the page first, so that nothing requests the stopped server. */
async function restartAndSignIn(options: string[], environment: Record<string, string>) {
  await page.evaluate(() => [sessionStorage, localStorage].forEach((storage) => storage.clear()));
  await page.goto("about:blank");
  await restartServer(options, environment);
  await page.goto(serverUrl);
  await signIn();
  await main.waitFor();
}

scenario("the nodes page shows when the previous secret is not needed", async () => {
  await restartAndSignIn([], { WAYBILL_SECRET_PREVIOUS: "p".repeat(32) });
  await openPage("nodes");
  await waitForText(locateCard("Secret rotation").locator("tr"), /previous.*no$/);
  await waitForText(locateCard("Secret rotation").locator("tr"), /current.*node-a.*yes$/);
});

scenario("the overview shows a failing source and its error", async () => {
  const configuration = writeConfiguration(`[sources.orders]
brokers = "${new URL(partnerUrl).host}"
topic = "order-events"
service = "import"
domain = "absent"`);
  await restartAndSignIn(["--config", configuration], {});
  await openPage("");
  await waitForText(locateCard("Sources").locator("tr"), /orders.*order-events.*import.*error/);
  await waitForText(locateCard("Sources").getByRole("note"), "orders: domain absent does not exist");
  await waitForText(locateCard("Needs attention"), "1 failing source");
});

scenario("a service shows the settings of the configuration file, which an edit overrides until it is cleared", async () => {
  await restartAndSignIn(["--config", writeConfiguration("[services.configured]\nconcurrency = 3")], {});
  await openPage("services/default/configured");
  for (const [text, expected] of [["2", /^2$/], ["", "3 · configuration file"]] as const) {
    await clickControl("Edit");
    await submitDialog("Edit configured", { Concurrency: text });
    await waitForText(locateProperty("Concurrency"), expected);
  }
  await clickControl("Edit");
  assert.equal(await dialog.getByLabel("Concurrency", { exact: true }).getAttribute("placeholder"), "3");
});

scenario("a read-only server says so, and no page offers an action", async () => {
  await api("PUT", "partners/archived", { url: partnerUrl });
  await api("PUT", "queues/archived", {});
  await api("PUT", "schedules/archived", { type: "complex", cron: "0 0 1 1 *", task: { service: "archived" } });
  const id = await failTask({ service: "archived", long_running: true });
  await restartAndSignIn(["--read-only"], {});

  const readingControls = ["Filter", "Live", "Export CSV", "Download", "Details", "Running tasks", "View log", "View process", "Copy", "Next page"];
  const entityPages = ["partners", "queues", "schedules"].flatMap((collection) => [collection, `${collection}/default/archived`]);
  for (const path of ["tasks?service=archived", `tasks/${id}`, "failures", "long-running", "services", "services/default/archived", ...entityPages, "nodes", "access", "audit"]) {
    await openPage(path);
    await main.locator("td, dd, .empty").first().waitFor();
    await waitForText(main.getByRole("note"), "This server is read-only");
    assert.deepEqual((await getButtonLabels(main)).filter((label) => !readingControls.includes(label)), [], path);
  }
  await page.getByRole("link", { name: "Audit" }).waitFor();
});
