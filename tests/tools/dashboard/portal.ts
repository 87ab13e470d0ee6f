// Subscriptions as an admin edits them, and the portal as a partner sees it.
import assert from "node:assert/strict";
import { clickControl, dialog, downloadFile, fillDialog, getButtonLabels, locateCard, locateProperty, locateRow, main, openPage, page, scenario, signIn, submitDialog, switchUser, waitForRemoval, waitForText, waitForToast } from "./browser";
import { api, call, partnerUrl } from "./server";

const partnerPath = "partners/shop?domain=portal";
const content = '{"note":"<img src=x onerror=alert(1)>"}';
const getSubscriptions = async () => (await api("GET", partnerPath)).subscriptions;
const publishOrder = async (): Promise<string[]> =>
  (await api("POST", "messages?domain=portal", { type: "order.paid", attributes: { customer: "A B" }, document: { content, content_type: "application/json" } })).ids;
let portalToken = "";

scenario("an admin edits subscriptions, and adds a portal user", async () => {
  await api("PUT", "domains/portal", {});
  await api("PUT", partnerPath, { url: `${partnerUrl}/down`, retry: { limit: 0 } });
  await api("PUT", "services/ledger?domain=portal", { subscriptions: [{ type: "order.*" }] });
  await switchUser();
  await openPage("?domain=portal");
  await waitForText(locateRow("ledger"), "order.*");

  await openPage("partners/portal/shop");
  await clickControl("Edit");
  await clickControl("Messages", dialog);
  await submitDialog("Edit shop", { Subscriptions: 'order.paid {"customer":"A B"}\ninvoice.* region=eu' });
  await waitForText(locateProperty("Subscriptions"), "invoice.* region=eu");
  const subscriptions = [{ type: "order.paid", attributes: { customer: "A B" } }, { type: "invoice.*", attributes: { region: "eu" } }];
  assert.deepEqual(await getSubscriptions(), subscriptions);
  await clickControl("Edit");
  await clickControl("Messages", dialog);
  await submitDialog("Edit shop", { "Allowed types": 'order.* {"customer":"A B"}\nnews' });
  await waitForText(locateProperty("Allowed types"), "news");
  assert.deepEqual(await getSubscriptions(), subscriptions);

  await openPage("access");
  await clickControl("Add a portal user");
  await submitDialog("Add a portal user", { Name: "shop-portal", Partner: "shop", Domain: "portal" });
  portalToken = await dialog.locator("pre").innerText();
  await clickControl("Close", dialog);

  // The partner makes a choice while the admin's form is open.
  await openPage("partners/portal/shop");
  await clickControl("Edit");
  await clickControl("Pacing", dialog);
  await fillDialog({ "At once": "2" });
  assert.ok((await call("PUT", "portal/subscriptions", { types: ["order.*"] }, portalToken)).ok);
  await clickControl("Save", dialog);
  await waitForText(dialog.getByRole("alert"), "Subscriptions is now");
  await submitDialog("Edit shop");
  assert.deepEqual((await getSubscriptions()).map(({ type }: { type: string }) => type), ["invoice.*", "order.*"]);

  await openPage(`tasks/${(await publishOrder())[0]}`);
  await waitForText(locateProperty("Message type"), "order.paid");
});

scenario("a partner reads and resends a delivery, subscribes and rotates its secret", async () => {
  await switchUser(portalToken);
  await waitForText(locateRow("FAILED"), "order.paid");
  assert.equal(await page.locator(".sidebar").count(), 0);
  assert.equal(await main.locator("tbody tr").count(), 1);
  assert.doesNotMatch(await page.locator("body").innerText(), /ledger|node-a|admin/);

  await api("PUT", partnerPath, { url: partnerUrl });
  await locateRow("FAILED").locator("a").click();
  await waitForText(locateCard("Attempt 1"), "Failed · 500");
  await waitForText(locateCard("Document"), "<img src=x");
  assert.equal(String(await downloadFile("Download")), content);
  await clickControl("Resend");
  await waitForToast("Queued");
  await waitForText(locateCard("Attempt 2"), "Succeeded · 200");
  await clickControl("‹ Deliveries");
  await locateRow("DONE").waitFor();
  await clickControl("Failed");
  await waitForText(main, "No deliveries");

  await clickControl("Choose");
  await dialog.getByLabel("order.*", { exact: true }).uncheck();
  await dialog.getByLabel("news").check();
  await fillDialog({ "Narrower types": "invoice.paid" });
  await clickControl("Save", dialog);
  await waitForText(dialog.getByRole("alert"), "no entry of allowed_types");
  await submitDialog("Choose subscriptions", { "Narrower types": "order.shipped" });
  await waitForText(locateProperty("Your choice"), /^newsorder\.shipped$/);
  await waitForText(locateProperty("Set for you"), "invoice.*");

  const secretCard = locateCard("Signing secret");
  for (const button of ["Create", "Rotate"]) {
    await clickControl(button, secretCard);
    await waitForText(dialog.locator("pre"), /^whsec_/);
    await clickControl("Close", dialog);
    await waitForRemoval(dialog);
  }
  await clickControl("Finish", secretCard);
  await submitDialog("Finish the rotation?");
  await waitForText(secretCard, "the old one works until you finish");
  assert.deepEqual(await getButtonLabels(secretCard), ["Rotate"]);

  await call("DELETE", partnerPath);
  await waitForText(page.getByRole("alert"), "has been deleted");
  await signIn();
  await main.waitFor();
});
