// A workflow's timeline and actions. The worker is the TypeScript client.
import assert from "node:assert/strict";
import { Client, PermanentFailure, Worker, workflow } from "../../../tools/clients/typescript/src/index";
import { clickControl, dialog, getButtonLabels, locateCard, main, openPage, page, scenario, submitDialog, waitForText } from "./browser";
import { adminToken, api, serverUrl, submit } from "./server";

const locateStep = (name: string) => locateCard("Steps").locator("li", { has: page.locator(`button:text-is("${name}")`) });

let reservationCount = 0;
const fulfil = workflow(async (context) => {
  await context.runStep("reserve", ({ number }) => (number < 2 ? assert.fail("warehouse busy") : { shelf: "<b>7</b>", count: ++reservationCount }));
  await context.waitForFirst({ pause: context.sleep("cool-off", 0), cancellation: context.waitForSignal("cancellation") });
  await context.waitForSignal("approval", { timeout_ms: 2 * 86_400_000 });
  await Promise.allSettled(["p1", "invalid"].map((parcel) => context.callTask("label", "print-label", parcel)));
});
const printLabel = (parcel: string) => (parcel === "invalid" ? Promise.reject(new PermanentFailure("no such parcel")) : `label-${parcel}`);
const count = workflow((context) => Promise.all(Array.from({ length: 1100 }, (_, index) => context.runStep("item", () => index))));

const workflowScenario = (name: string, run: () => Promise<void>) =>
  scenario(name, async () => {
    const client = new Client({ url: serverUrl, token: adminToken });
    const worker = new Worker({ fulfil, count, "print-label": printLabel }, { client, signals: false, warn: () => {} });
    const completion = worker.run();
    await run().finally(worker.stop);
    await completion;
  });

workflowScenario("a workflow shows its steps and what it waits for, takes a signal, and restarts from a step", async () => {
  const id = await submit({ service: "fulfil" });
  await api("POST", `tasks/${id}/signals`, '{"name": "reminder", "payload": 12345678901234567890}');
  await openPage(`tasks/${id}`);
  await waitForText(main.getByRole("note"), /Waiting for the signal approval or its timer.*in 1d/);
  await waitForText(locateStep("approval"), /waiting signal.*ends in 1d/);
  await waitForText(locateStep("reserve"), /done step.*2 attempts\{"shelf":"<b>7<\/b>","count":1\}/);
  await waitForText(locateStep("cancellation"), "unfinished");
  await waitForText(locateStep("reminder"), /unconsumed.*12345678901234567890/);

  await clickControl("Send a signal");
  assert.equal(await dialog.getByLabel("Name").inputValue(), "approval");
  await submitDialog("Send a signal", { Payload: '{"by": "ann"}' });
  await waitForText(main.locator(".page-head"), "DONE");
  await waitForText(locateStep("approval"), /done signal.*\{"by":"ann"\}/);
  await waitForText(locateStep("label"), /done call.*"label-p1"/);
  await waitForText(locateStep("label#2"), /failed call.*no such parcel/);
  assert.ok(!(await getButtonLabels(main.locator(".page-head"))).includes("Send a signal"));

  await clickControl("reserve");
  await waitForText(locateStep("reserve").locator("pre"), '"count": 1');
  await clickControl("Restart from this step");
  await submitDialog("Restart");
  await waitForText(locateStep("reserve"), '"count":2');
  await locateStep("label").locator("a").click();
  await waitForText(main.locator("h1"), "print-label");
});

workflowScenario("the timeline has every step of a workflow that is longer than a page", async () => {
  await openPage(`tasks/${await submit({ service: "count" })}`);
  await waitForText(locateStep("item#1100"), "1099");
  await clickControl("Show earlier steps");
  await locateStep("item").waitFor();
  assert.equal(await locateCard("Steps").locator("li").count(), 1100);
});
