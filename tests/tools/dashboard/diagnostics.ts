// The fields that explain why a task waits or failed, and why an entity is inactive.
import assert from "node:assert/strict";
import { clickControl, dialog, fillDialog, locateCard, locateProperty, locateRow, main, openPage, page, scenario, submitDialog, waitForText } from "./browser";
import { api, failTask, partnerUrl, submit } from "./server";

scenario("a task links to the task that blocks it, and to the one that caused its failure", async () => {
  const blocker = await submit({ service: "blocker" });
  await openPage(`tasks/${await submit({ service: "dependent", after: [blocker] })}`);
  await clickControl(blocker, locateProperty("Blocked by"));
  await waitForText(main.locator("h1"), "blocker");

  const failed = await failTask({ service: "prerequisite" });
  await openPage(`tasks/${await submit({ service: "dependent", after: [failed] })}?tab=timeline`);
  await waitForText(locateCard("Events"), `caused by ${failed}`);
});

scenario("the timeline shows where each attempt went, what it sent and what came back", async () => {
  const headers = { "X-Api-Key": "private-key" };
  await api("PUT", "partners/moved", { url: `${partnerUrl}/down`, headers, retry: { limit: 0 } });
  const id = await submit({ partner: "moved", document: { content: "invoice" } });
  await openPage(`tasks/${id}?tab=timeline`);
  await waitForText(locateProperty("Status code"), "500");
  await api("PUT", "partners/moved", { url: `${partnerUrl}/up` });
  await api("POST", `tasks/${id}/restart`);
  await waitForText(locateProperty("Status code"), "200");
  await waitForText(locateProperty("URL"), `${partnerUrl}/up`);

  await clickControl("Attempt 1");
  await waitForText(locateProperty("URL"), `${partnerUrl}/down`);
  await waitForText(locateProperty("Request headers"), new RegExp(`X-Api-Key: \\[hidden\\].*webhook-id: ${id}`, "s"));
  await waitForText(locateProperty("Response headers"), /X-Receipt: <b>7<\/b>\s+Set-Cookie: \[hidden\]/);
  assert.doesNotMatch(await main.innerText(), /private/);
});

scenario("the timeline has every event and attempt of a history that is longer than a page", async () => {
  await api("PUT", "partners/failing", { url: `${partnerUrl}/down`, retry: { limit: 510, wait_ms: 0 } });
  const id = await submit({ partner: "failing", document: { content: "invoice" } });
  await openPage(`tasks/${id}?tab=timeline`);
  await waitForText(main.locator(".page-head"), "FAILED");
  await waitForText(locateCard("Events"), "not tried again");
  await clickControl("Show earlier events");
  await clickControl("Show earlier attempts");
  await waitForText(locateCard("Events"), "Created");
  assert.equal(await locateCard("Events").locator("li").count(), 1023);
  assert.equal(await locateCard("Attempts").locator("li").count(), 511);
});

scenario("the partner form sends the upload mode and the token parameters", async () => {
  await openPage("partners");
  await clickControl("Add a partner");
  await clickControl("Credentials", dialog);
  await fillDialog({ Name: "oauth", URL: partnerUrl, "Sign in with": "oauth2", "Token URL": partnerUrl, "Client id": "id", "Client secret": "secret" });
  const request = page.waitForRequest((request) => request.method() === "PUT");
  await submitDialog("Add a partner", { "Client authentication": "body", "Token parameters": "audience=orders" });
  const { auth } = (await request).postDataJSON();
  assert.deepEqual([auth.client_authentication, auth.parameters], ["body", { audience: "orders" }]);

  await api("PUT", "partners/files", { url: "ftp://127.0.0.1/in", upload: "direct" });
  await openPage("partners/default/files");
  await clickControl("Edit");
  await submitDialog("Edit files", { "File name": "orders.csv" });
  await waitForText(locateProperty("File name"), "orders.csv");
  await waitForText(locateProperty("Upload"), "direct");
});

scenario("a queue shows its settings error and the result of its last drain", async () => {
  // The API rejects unusable settings, so the responses are mocked.
  const queue = {
    ...(await api("PUT", "queues/unusable", {})),
    settings_error: "unknown time zone Europe/Kyiv",
    last_drain: { succeeded: 3, failed: 2, skipped_partners: 1 },
  };
  await page.route(/v1\/queues/, (route) => route.fulfill({ json: route.request().url().includes("unusable") ? queue : { queues: [queue], next: null } }));
  await openPage("queues");
  await waitForText(locateRow("unusable"), "settings error");
  await clickControl("unusable");
  await waitForText(main.getByRole("alert"), queue.settings_error);
  await waitForText(locateCard("Settings"), /3 succeeded, 2 failed.*Skipped partners1/);
  await page.unrouteAll({ behavior: "wait" });
});
