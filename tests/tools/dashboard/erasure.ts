// Erasure of one task and of all matching tasks, and the pages of erased and removed tasks.
import assert from "node:assert/strict";
import { clickControl, dialog, fillDialog, getButtonLabels, locateCard, locateProperty, locateRow, main, openPage, page, scenario, submitDialog, switchUser, waitForRemoval, waitForText, waitForToast } from "./browser";
import { api, failTask, partnerUrl, startTask } from "./server";

const isErased = async (id: string) => (await api("GET", `tasks/${id}`)).erased_at !== null;

async function submitStoppedTask(domain: string, task: object): Promise<string> {
  const { id } = await api("POST", `tasks?domain=${domain}`, { delay_ms: 3_600_000, ...task });
  await api("POST", `tasks/${id}/interrupt`, {});
  return id;
}

scenario("an erased task's page shows the time of the erasure, and no data or action", async () => {
  await switchUser();
  const job = await startTask({ service: "statement", input: "private-input", attributes: { customer: "private-name" }, origin: { name: "private-origin" } });
  await openPage(`tasks/${job.id}?tab=timeline`);
  await waitForText(locateCard("Events"), "Attempted");
  assert.ok(!(await getButtonLabels(main)).includes("Erase"));
  await job.report({ status: "fail", retry: false, message: "private-message", log: "private-log" });
  await waitForText(locateCard("Events"), "private-message");

  await clickControl("Erase");
  await waitForText(dialog, /Domain: default.*cannot be undone/);
  await submitDialog(`Erase task ${job.id}?`);
  await waitForToast(/^Erased 1 task\.$/);
  await waitForText(locateCard("Events"), /Erased.*by admin/);
  await waitForText(main.getByRole("note"), "data was erased");
  assert.doesNotMatch(await main.innerText(), /private/);

  await openPage(`tasks/${job.id}`);
  await waitForText(main.getByRole("note"), "data was erased");
  assert.equal(await main.getByRole("note").locator("time").getAttribute("datetime"), (await api("GET", `tasks/${job.id}`)).erased_at);
  assert.match(await locateProperty("Attributes").innerText(), /^customer\s+\(erased\)$/);
  assert.equal(await locateProperty("Attributes").locator("a").count(), 0);
  assert.doesNotMatch(await main.innerText(), /private|Input|Started by|Log/);
  assert.deepEqual(await getButtonLabels(main), []);
});

scenario("erasing all matching tasks stays in the named domains, and reports unfinished tasks", async () => {
  const attributes = { customer: "4711" };
  for (const domain of ["north", "south", "west"]) await api("PUT", `domains/${domain}`, {});
  const ids = [];
  for (const domain of ["north", "south", "west"]) ids.push(await submitStoppedTask(domain, { service: "statement", attributes }));
  ids.push(await submitStoppedTask("north", { service: "statement", attributes: { customer: "4712" } }));
  ids.push((await api("POST", "tasks?domain=north", { service: "statement", attributes })).id);
  await api("PUT", "partners/printer?domain=south", { url: partnerUrl });
  const delivery = await submitStoppedTask("south", { partner: "printer", document: { content: "private-content" } });
  await switchUser((await api("PUT", "users/eraser", { roles: { north: "admin", south: "admin", west: "operator" } })).token);

  for (const path of ["tasks?domain=north", "tasks?domain=west&attribute.customer=4711", `tasks/${ids[2]}`]) {
    await openPage(path);
    await main.locator("td, dd").first().waitFor();
    assert.doesNotMatch((await getButtonLabels(main)).join(), /Erase/, path);
  }
  await openPage("tasks?attribute.customer=4711");
  await clickControl("Erase all matching");
  await waitForText(dialog, /Erase 2 tasks\?Domains: north, south[A-Z]/);
  await clickControl("Cancel", dialog);

  await openPage("tasks?domain=north&attribute.customer=4711");
  await clickControl("Erase all matching");
  await waitForText(dialog, /Domain: north.*cannot be undone.*1 unfinished task cannot be erased/);
  await submitDialog("Erase 1 task?");
  await waitForToast("Erased 1 task. 1 unfinished task cannot be erased.");
  assert.deepEqual(await Promise.all(ids.map(isErased)), [true, false, false, false, false]);

  // Only one of the two domains has this partner.
  await openPage("tasks?partner=printer");
  await clickControl("Erase all matching");
  await waitForText(dialog, "Domain: south");
  await submitDialog("Erase 1 task?");
  await waitForText(locateRow(delivery), "(erased)");
  await clickControl("Erase all matching");
  await waitForToast("already erased");
  await openPage(`tasks/${delivery}?tab=transaction`);
  await locateCard("About").waitFor();
  assert.doesNotMatch(await main.innerText(), /Transaction|Download/);
});

scenario("an erasure needs no task in the list, and sends the filter unchanged", async () => {
  await switchUser();
  const id = await failTask({ service: "unlisted" });
  // An archived task is absent from the list too.
  const isTaskList = (url: URL) => url.pathname === "/v1/tasks";
  await page.route(isTaskList, (route) => route.fulfill({ json: { tasks: [], next: null } }));
  await openPage("tasks?domain=default&service=unlisted");
  await waitForText(main, "No task matches");
  await clickControl("Erase all matching");
  await dialog.waitFor();
  const [request] = await Promise.all([page.waitForRequest(/tasks\/erase/), submitDialog("Erase 1 task?")]);
  await page.unroute(isTaskList);
  assert.deepEqual(request.postDataJSON(), { filter: { domain: "default", service: "unlisted" }, dry_run: false });
  assert.ok(await isErased(id));
});

scenario("a pending erasure or cleanup is reported, and a removed task's page drops its data", async () => {
  // The embedded journal completes both at once, so the replies get the `state` of a server on Kafka.
  let due_by: string | null = "2031-05-06T07:08:09.000Z";
  const routePattern = /v1\/(tasks\/erase|cleanup)/;
  await page.route(routePattern, async (route) => route.fulfill({ json: { ...(await (await route.fetch()).json()), state: "pending", due_by } }));
  await openPage(`tasks/${await submitStoppedTask("west", { service: "statement" })}`);
  await clickControl("Erase");
  await submitDialog("Erase task");
  await waitForToast(/Erased 1 task\. .*pending.* by 6 May 2031.*09:08:09/);

  due_by = null;
  await openPage("tasks?domain=west");
  await clickControl("Clean up");
  await fillDialog({ "Older than": "1ms" });
  await clickControl("Count", dialog);
  await submitDialog("Remove 2 tasks?");
  await waitForToast(/Removed 2 tasks\. .*pending.*by itself/);
  await page.unroute(routePattern);

  await openPage(`tasks/${await submitStoppedTask("west", { service: "statement", input: "private-input" })}`);
  await waitForText(locateCard("Input"), "private-input");
  assert.equal((await api("POST", "cleanup?domain=west", { older_than_ms: 0 })).changed, 1);
  await waitForRemoval(locateCard("Input"));
  await waitForText(main, "There is no such task");
});
