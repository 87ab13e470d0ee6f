// Failures grouped by their message.
import assert from "node:assert/strict";
import { clickControl, locateRow, main, openPage, page, scenario, submitDialog, waitForRemoval, waitForText } from "./browser";
import { api, failTask, getStatus, startTask } from "./server";

scenario("failures are grouped by message, and a group's restart changes only its tasks within the filter", async () => {
  const groupIds = [await failTask({ service: "orders" }, "order 4711 not found"), await failTask({ service: "orders" }, "order 12 not found")];
  const otherIds = [await failTask({ service: "orders" }, "<b>disk</b> full"), await failTask({ service: "refunds" }, "order 5 not found")];
  await openPage("tasks?service=orders");
  await clickControl("Group failures by message");
  await waitForText(main, "3 tasks in 2 groups");
  await waitForText(main.locator("tbody tr").first(), /^2order # not found.*order 12 not found/);
  await locateRow("<b>disk</b> full").waitFor();

  await clickControl("order # not found");
  await locateRow(groupIds[0]).waitFor();
  assert.equal(await main.locator("tbody tr").count(), 2);
  await page.goBack();
  await clickControl("Restart all", locateRow("order # not found"));
  await submitDialog("Restart 2 tasks?");
  await waitForRemoval(locateRow("order # not found"));
  assert.deepEqual(await Promise.all([...groupIds, ...otherIds].map(getStatus)), ["PENDING", "PENDING", "FAILED", "FAILED"]);
});

scenario("a group of tasks that wait for a retry is retried, not restarted", async () => {
  const { id, report } = await startTask({ service: "reminders", retry: { limit: 1, wait_ms: 3_600_000 } });
  await report({ status: "fail", message: "mailbox full" });
  await openPage("failures?service=reminders&status=PENDING");
  await locateRow("mailbox full").waitFor();
  assert.deepEqual(await locateRow("mailbox full").getByRole("button").allInnerTexts(), ["Retry all"]);
  await clickControl("Retry all", locateRow("mailbox full"));
  await submitDialog("Retry 1 task?");
  const { attempts } = await api("POST", "claims", { worker: "w1", services: ["reminders"], wait_ms: 30_000 });
  assert.equal(attempts[0].task, id);
  await api("POST", "reports", { reports: [{ task: id, token: attempts[0].token, status: "fail", retry: false }] });
});

scenario("a filter shows an invalid time as it was typed", async () => {
  await openPage("tasks?ended_after=2h");
  await waitForText(main, "Ended after 2h");
});
