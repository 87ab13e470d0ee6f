// The Services page.
import assert from "node:assert/strict";
import { clickControl, dialog, locateCard, locateProperty, locateRow, main, openPage, scenario, submitDialog, waitForRemoval, waitForText } from "./browser";
import { api, getStatus, submit } from "./server";

scenario("a service that only has tasks is listed, held and released", async () => {
  const id = await submit({ service: "mailer" });
  await openPage("services");
  await waitForText(locateRow("mailer"), "no worker");
  await clickControl("Hold", locateRow("mailer"));
  await submitDialog("Hold mailer", { Reason: "mail server upgrade" });
  await openPage("");
  await waitForText(locateCard("Needs attention"), /held service.*mailer/);
  await main.getByText("held service").click();
  await waitForText(main, "Only some are shown");
  await clickControl("mailer");
  await waitForText(main.getByRole("note"), "Held: mail server upgrade");
  await waitForText(locateRow(id), /HELD.*mail server upgrade/);
  await clickControl("Release");
  await waitForRemoval(main.getByRole("note"));
  assert.notEqual(await getStatus(id), "HELD");
});

scenario("a service's limits and defaults are edited, apply to its tasks, and are removed", async () => {
  await submit({ service: "thumbnails" });
  await openPage("services/default/thumbnails");
  await waitForText(locateProperty("Concurrency"), "Unlimited");
  await clickControl("Edit");
  await clickControl("Task defaults", dialog);
  await submitDialog("Edit thumbnails", { Concurrency: "1", "Concurrency per key": "1", "Time limit": "5m" });
  await waitForText(locateProperty("Concurrency"), /^1$/);
  await waitForText(locateProperty("Time limit"), "5m");
  const id = await submit({ service: "thumbnails" });
  assert.equal((await api("GET", `tasks/${id}`)).timeout_ms, 300_000);
  assert.equal((await api("POST", "claims", { worker: "resizer", services: ["thumbnails"], max: 2 })).attempts.length, 1);
  await waitForText(locateProperty("Workers"), "resizer");

  await clickControl("Delete");
  await submitDialog("Delete");
  await locateRow("thumbnails").waitFor();
  assert.equal((await api("GET", "services/thumbnails")).effective.concurrency.value, null);
});
