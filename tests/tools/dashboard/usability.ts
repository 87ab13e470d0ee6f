// Filters, navigation, focus, and the readability of tasks, logs and trees.
import assert from "node:assert/strict";
import { clickControl, dialog, downloadFile, forEachWidth, locateCard, locateProperty, locateRow, main, openPage, page, scenario, submitDialog, waitForRemoval, waitForText } from "./browser";
import { api, failTask, getStatus, partnerUrl, startTask, submit } from "./server";

const submitBatch = async (count: number, task: object): Promise<string[]> => (await api("POST", "tasks/batch", { tasks: Array(count).fill(task) })).ids;
const readQuery = () => Object.fromEntries(new URLSearchParams(page.url().split("?")[1]));
const waitForFocus = (text: string | RegExp) => waitForText(main.locator(":focus"), text);

scenario("each waiting task says why, in lists and on its page", async () => {
  await api("PUT", "queues/evening", {});
  await api("PUT", "partners/drained", { url: partnerUrl, queue: "evening" });
  await api("PUT", "partners/leap-day", { url: partnerUrl, window: { cron: "0 3 29 2 *", zone: "UTC", duration_ms: 60_000 } });
  await startTask({ service: "keyed", mediation_key: "account-7" });
  const attributes = { suite: "waits" };
  const tasksByType = {
    drain: { partner: "drained", document: { content: "x" } },
    window: { partner: "leap-day", document: { content: "x" } },
    mediation_key: { service: "keyed", mediation_key: "account-7" },
    no_worker: { service: "nobody" },
    not_before: { service: "nobody", run_at: "2099-01-01T07:00:00Z" },
  };
  for (const [type, task] of Object.entries(tasksByType)) {
    const id = await submit({ ...task, attributes });
    const { wait_reason } = await api("GET", `tasks/${id}`);
    assert.equal(wait_reason.type, type);
    await openPage("tasks?attribute.suite=waits");
    await waitForText(locateRow(id), wait_reason.message);
    await locateRow(id).locator(".row-link").click();
    await waitForText(main.getByRole("note"), `Waiting: ${wait_reason.message}`);
  }
  await waitForText(main.getByRole("note"), "ends on 1 Jan 2099, 08:00:00 CET");
});

scenario("a task that awaits a retry shows its error instead of progress, and can be retried now", async () => {
  const job = await startTask({ service: "sync", long_running: true, retry: { limit: 2, wait_ms: 7_200_000 } });
  await job.report({ status: "progress", progress: { done: 3, total: 10 } });
  await job.report({ status: "fail", message: "connection reset" });
  for (const path of ["tasks?service=sync", "long-running"]) {
    await openPage(path);
    await waitForText(locateRow(job.id), /connection reset.*wait ends in 1h/);
    assert.equal(await locateRow(job.id).locator("progress").count(), 0);
  }
  assert.equal(await locateRow(job.id).locator("td.number").innerText(), "");
  await clickControl("Retry now", locateRow(job.id));
  await job.claimAgain();

  await job.report({ status: "fail", message: "reset again" });
  await openPage("tasks?service=sync");
  await clickControl("Retry all matching");
  await submitDialog("Retry 1 task?");
  await job.claimAgain();
  assert.equal(await getStatus(job.id), "RUNNING");
});

scenario("the filter has attribute, message and end-time fields, and keeps a list of run states", async () => {
  const expectedId = await failTask({ service: "filtered", attributes: { region: "eu", tier: "a=b" } }, "Quota EXCEEDED for tenant");
  const otherId = await failTask({ service: "filtered", attributes: { region: "us" } }, "quota exceeded");
  await openPage("tasks?service=filtered&run_state=COMPLETED,ABORTED&attribute.region=us");
  await locateRow(otherId).waitFor();
  await clickControl("Filter");
  assert.equal(await dialog.getByLabel("Attributes").inputValue(), "region=us");
  await submitDialog("Filter tasks", { Attributes: "tier=a=b", "Failure message": "quota exceeded", "Ended after": "2020-01-01T01:00" });
  await locateRow(expectedId).waitFor();
  assert.equal(await main.locator("tbody tr").count(), 1);
  assert.deepEqual(readQuery(), {
    service: "filtered", run_state: "COMPLETED,ABORTED", "attribute.tier": "a=b", message: "quota exceeded", ended_after: "2020-01-01T00:00:00.000Z",
  });
  await clickControl("Filter");
  await submitDialog("Filter tasks", { "Ended before": "2021-01-01T01:00" });
  await waitForText(main, "No task matches");

  await openPage("tasks");
  await page.getByRole("searchbox").fill("exceeded for TENANT");
  await page.keyboard.press("Enter");
  await waitForText(main.locator(".chip"), "Failure message");
  await locateRow(expectedId).waitFor();
});

scenario("selected rows stay in place, and only they are exported", async () => {
  const ids = await submitBatch(3, { service: "ticked" });
  await openPage("tasks?service=ticked");
  for (const id of [ids[0], ids[2]]) await page.getByLabel(`Select ${id}`).check();
  const lateId = await submit({ service: "ticked" });
  await clickControl("Filter");
  await clickControl("Cancel", dialog);
  await clickControl("Erase all matching");
  await page.locator(".toast .bad").waitFor();
  const csv = String(await downloadFile("Export 2 as CSV"));
  assert.deepEqual(csv.trim().split("\r\n").slice(1).map((line) => line.match(/\w+/)![0]), [ids[2], ids[0]]);
  assert.equal(await locateRow(lateId).count(), 0);
  for (const id of [ids[0], ids[2]]) await page.getByLabel(`Select ${id}`).uncheck();
  await locateRow(lateId).waitFor();
});

scenario("Back and the breadcrumb restore the filter, the scroll position and the focused row", async () => {
  const [id] = await submitBatch(45, { service: "scrolled" });
  await openPage("tasks?service=scrolled");
  for (const goBack of [() => page.goBack(), () => main.locator(".crumb").click()]) {
    await locateRow(id).scrollIntoViewIfNeeded();
    const scrollTop = await page.evaluate(() => scrollY);
    assert.ok(scrollTop > 500);
    await clickControl(id);
    await locateProperty("Status").waitFor();
    assert.equal(await page.evaluate(() => scrollY), 0);
    await goBack();
    await waitForFocus(id);
    assert.deepEqual([readQuery(), await page.evaluate(() => scrollY)], [{ service: "scrolled" }, scrollTop]);
  }
});

scenario("a long-running row has its id and all its buttons at every width", async () => {
  const { id } = await startTask({ service: "a-service-with-a-long-name", long_running: true, interruption: "resubmittable", origin: { name: "The month-end run of January" } });
  await openPage("long-running");
  await locateRow(id).waitFor();
  await forEachWidth(async (width) => {
    const boxes = await locateRow(id).locator("button, a.button").evaluateAll((buttons) => buttons.map((button) => button.getBoundingClientRect().toJSON()));
    assert.deepEqual(boxes.map((box) => box.width > 0 && box.right <= width - 12), [true, true, true, true], `width ${width}`);
  });
});

scenario("a log has a heading for each attempt and no control codes, and attempts have clock times", async () => {
  const job = await startTask({ service: "coloured", retry: { limit: 2, wait_ms: 0 } });
  const firstLog = "\x1b]0;title\x07\x1b[1;31merror\x1b(B\x1b[m: <b>disk</b>\x1b[K\r\n10%\r100%";
  await job.report({ status: "fail", log: firstLog });
  await job.claimAgain();
  await job.report({ status: "fail" });
  await job.claimAgain();
  await job.report({ status: "success", log: "\x1b[38:5:2mfine\nend\n" });
  await openPage(`tasks/${job.id}?tab=log`);
  await waitForText(locateCard("Log").locator(".bad"), /^error$/);
  assert.match(await locateCard("Log").locator("pre").innerText(), /^Attempt 1 · .*\d\d:\d\d:\d\d CES?T\nerror: <b>disk<\/b>\n100%\nAttempt 3 · .*\nfine\nend\n$/);
  assert.ok(String(await downloadFile("Download")).startsWith(firstLog));

  await clickControl("Timeline");
  await waitForText(locateCard("Attempts"), /(Attempt \d.*\d\d:\d\d:\d\d.*){3}/);
  await waitForText(locateCard("Events").locator("li").last(), /\d\d:\d\d:\d\d/);
});

scenario("a tree of over 1,000 tasks shows a failed descendant first, and links to the rest", async () => {
  const root = await startTask({ service: "fan-out", long_running: true });
  await submitBatch(1200, { service: "part", parent: root.id });
  const branch = await startTask({ service: "last-branch", parent: root.id });
  await failTask({ service: "broken-leaf", parent: branch.id }, "bad row");
  await openPage(`tasks/${root.id}?tab=process`);
  await waitForText(locateRow("fan-out"), "203 not shown");
  const rows = main.locator("tbody tr");
  assert.equal(await rows.count(), 1000);
  assert.match(await rows.nth(2).innerText(), /broken-leaf\s+FAILED\s+bad row/);
  await clickControl("List all children");
  await waitForText(main, "1,201 tasks");
});

scenario("multi-line text is shown with its line breaks, and downloaded exactly", async () => {
  const input = { query: 'select "a"\nfrom t', limit: 5 };
  const job = await startTask({ service: "printer", input });
  await job.report({ status: "success", output: 'one "1"\ntwo\n' });
  await openPage(`tasks/${job.id}`);
  assert.equal(await locateCard("Output").locator("pre").textContent(), 'one "1"\ntwo\n');
  assert.equal(await locateCard("Input").locator("pre").textContent(), '{\n  "query": """\n    select "a"\n    from t\n  """,\n  "limit": 5\n}');
  assert.deepEqual(JSON.parse(String(await downloadFile("Download", locateCard("Input")))), input);
});

scenario("every time on a page is in the browser's zone", async () => {
  await api("PUT", "schedules/tokyo", { type: "complex", cron: "0 9 1 1 *", zone: "Asia/Tokyo", end: "2099-01-01T00:00:00Z", task: { service: "new-year" } });
  await openPage("schedules/default/tokyo");
  await waitForText(locateCard("Next runs"), /1 Jan \d+, 01:00:00 CET/);
  assert.doesNotMatch(await main.innerText(), /GMT|UTC/);
  await api("POST", "partners/leap-day/hold", { until: "2099-01-01T07:00:00Z" });
  await openPage("audit?name=leap-day");
  await waitForText(locateRow("hold_until"), "1 Jan 2099, 08:00:00 CET");
  await api("POST", "partners/leap-day/release");
});

scenario("the focus stays in place after an action, Esc leaves the search box, and j and k reach every table", async () => {
  await api("PUT", "partners/focused", { url: partnerUrl });
  await openPage("partners");
  await clickControl("Hold", locateRow("focused"));
  await submitDialog("Hold");
  await waitForFocus("Release");
  await page.keyboard.press("Enter");
  await waitForFocus("Hold");

  // The row leaves the list, so its successor takes the focus.
  const ids = [await failTask({ service: "refocus", long_running: true }), await failTask({ service: "refocus", long_running: true })];
  await openPage("long-running?show=finished");
  await clickControl("Restart", locateRow(ids[1]));
  await submitDialog("Restart task");
  await waitForRemoval(locateRow(ids[1]));
  await locateRow(ids[0]).locator(":focus").waitFor();

  await page.keyboard.press("/");
  await page.locator("[type=search]:focus").waitFor();
  await page.keyboard.press("Escape");
  await page.keyboard.type("gu");
  await locateRow("focused").first().waitFor();
  await page.keyboard.type("jjk");
  await waitForFocus(/Release.*focused/);
  await page.keyboard.press("Tab");
  await waitForFocus(/^focused$/);
});

scenario("a run state is shown only where it adds to the status", async () => {
  const stoppedId = await submit({ service: "stated" });
  await api("POST", `tasks/${stoppedId}/interrupt`);
  const textsById = { [stoppedId]: "STOPPED interrupted", [await failTask({ service: "stated" })]: "FAILED", [await submit({ service: "stated", long_running: true })]: "NEW" };
  for (const [id, text] of Object.entries(textsById)) {
    await openPage(`tasks/${id}`);
    assert.equal(await locateProperty("Status").innerText(), text);
    assert.doesNotMatch(await main.innerText(), /COMPLETED|QUEUED/);
  }
});

scenario("a bulk action in all domains names and changes only those with matching tasks", async () => {
  await api("PUT", "domains/unaffected", {});
  await page.reload();
  await openPage("tasks?partner=drained");
  await clickControl("Interrupt all matching");
  await waitForText(dialog.locator("p"), /^Domain: default$/);
  await submitDialog("Interrupt 1 task?");
  await waitForText(locateRow("drained"), "STOPPED");
});

scenario("the throughput chart does not count a restart as a submission", async () => {
  await api("POST", `tasks/${await failTask({ service: "charted" })}/restart`);
  // With buckets of a year, the last one has both events.
  await page.route(/v1\/stats.*bucket_ms/, (route) => route.continue({ url: route.request().url().replace(/bucket_ms=\d+/, `bucket_ms=${366 * 86_400_000}`) }));
  await openPage("services/default/charted");
  const plot = locateCard("Throughput").locator(".u-over");
  await plot.hover({ position: { x: (await plot.boundingBox())!.width - 1, y: 20 } });
  await waitForText(locateCard("Throughput").locator(".u-legend"), /Submitted1Restarted1Done0/);
  await page.unrouteAll({ behavior: "wait" });
});

scenario("a list that cannot be updated is not shown as live", async () => {
  await openPage("tasks");
  await waitForText(main.locator(".updates.good"), "Live");
  await page.route("**/v1/tasks?*", (route) => route.fulfill({ status: 503, json: { detail: "the shard has no owner" } }));
  await waitForText(main.locator(".updates.warn"), "Stale");
  await page.unrouteAll({ behavior: "wait" });
  await waitForText(main.locator(".updates.good"), "Live");
});
