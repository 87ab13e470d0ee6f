// The overview, the lists of tasks, and a task's page.
import assert from "node:assert/strict";
import { submitDialog, locateCard, dialog, downloadFile, locateProperty, fillDialog, waitForRemoval, main, getButtonLabels, openPage, page, clickControl, locateRow, scenario, waitForText, waitForToast } from "./browser";
import { api, failTask, partnerUrl, startTask, getStatus, submit } from "./server";

const markup = `<img src="x" onerror="document.title='ran'"><b>bold</b>`;

async function search(text: string) {
  await page.getByRole("searchbox").fill(text);
  await page.keyboard.press("Enter");
}

scenario("a task is submitted with every digit of its input, and its page follows it", async () => {
  await openPage("tasks");
  await clickControl("Submit a task");
  await fillDialog({ Service: "digits", Input: "{oops" });
  await clickControl("Submit", dialog);
  await waitForText(dialog.getByRole("alert"), "Input:");
  await submitDialog("Submit a task", { Input: '{"id": 9007199254740993}' });
  await waitForText(locateCard("Input"), '"id": 9007199254740993');
  await clickControl("Copy", locateCard("Input"));
  await waitForToast("Copied");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /9007199254740993/);

  const [{ task, token }] = (await api("POST", "claims", { worker: "w1", services: ["digits"] })).attempts;
  await api("POST", "reports", `{"reports":[{"task":"${task}","token":"${token}","status":"success","output":[9007199254740995,0.10]}]}`);
  await waitForText(locateCard("Output"), /9007199254740995,\s+0\.10/);
  await waitForText(locateProperty("Status"), "DONE");
  assert.deepEqual(await getButtonLabels(main.locator(".page-head")), ["Erase"]);
  await openPage("tasks?service=digits");
  await waitForText(locateRow(task), '{"id":9007199254740993}');
});

scenario("a task's summary and timeline show its attempts, and it can be restarted", async () => {
  const job = await startTask({ service: "flaky", retry: { limit: 1, wait_ms: 20, factor: 3 } });
  await job.report({ status: "fail", message: "disk full" });
  await job.claimAgain();
  await job.report({ status: "fail", message: "still full", transport_time_ms: 1500 });
  await openPage(`tasks/${job.id}`);
  const facts = { Status: "FAILED", Retries: "1", "Retry limit": "1", Factor: "3", "Time to wait": "20ms", "Transport status": "fail", "Transport message": "still full", "Transport time": "1.5s", Worker: "w1" };
  for (const [label, value] of Object.entries(facts)) assert.equal(await locateProperty(label).innerText(), value);

  await waitForText(main.locator(".notice"), "still full");
  await clickControl("Timeline");
  await waitForText(locateCard("Events"), /Created.*Attempted.*next attempt after 20ms.*disk full.*Attempted.*not tried again/);
  await waitForText(locateCard("Attempts"), /Attempt 1.*Failed.*Attempt 2.*Failed/);
  assert.deepEqual(await getButtonLabels(main.locator(".page-head")), ["Restart", "Erase"]);
  await clickControl("Restart");
  await submitDialog(`Restart task ${job.id}`);
  await waitForText(locateCard("Events"), "Restarted");
});

scenario("users' text stays text on pages and in CSV", async () => {
  const job = await startTask({ service: "text", long_running: true, input: markup, attributes: { [markup]: markup }, origin: { name: markup, link: "javascript:alert(1)" } });
  await job.report({ status: "fail", retry: false, message: markup, log: markup });
  for (const path of ["tasks?service=text", "long-running?show=finished", ...["summary", "timeline", "log"].map((tab) => `tasks/${job.id}?tab=${tab}`)]) {
    await openPage(path);
    await waitForText(main, markup);
    assert.equal(await main.locator("img, b:text('bold'), a[href^=javascript]").count(), 0);
  }

  const cells = { "=1+1": `"'=1+1"`, "@SUM(A1)": `"'@SUM(A1)"`, " -2+3": `"' -2+3"`, "007": `"'007"`, "1:30": `"'1:30"`, TRUE: `"'TRUE"`, 'é, "so"\nthen': '"é, ""so""\nthen"' };
  for (const message of Object.keys(cells)) await failTask({ service: "sheet" }, message);
  await openPage("tasks?service=sheet");
  const csv = String(await downloadFile("Export CSV"));
  assert.ok(csv.startsWith("\uFEFFid,domain,status,"));
  assert.equal(csv.split("\r\n").length, 9);
  for (const cell of Object.values(cells)) assert.ok(csv.includes(`,"fail",${cell},`), csv);
});

scenario("search and filters are kept in the URL, and a long list has pages", async () => {
  const { ids } = await api("POST", "tasks/batch", { tasks: Array.from({ length: 51 }, (_, index) => ({ service: "many", attributes: { order: `A&${index}` } })) });
  await openPage("tasks");
  await search("many");
  await waitForText(main, "51 tasks");
  await clickControl("Next page");
  await waitForText(locateRow(ids[0]), "NEW");
  await clickControl("First page");
  await waitForText(locateRow(ids[50]), "NEW");
  await search("order = A&7");
  await page.waitForURL(/tasks\?service=many&attribute.order=A%267$/);
  await page.reload();
  await locateRow(ids[7]).waitFor();
  assert.equal(await main.locator("tbody tr").count(), 1);

  await clickControl("Filter");
  await submitDialog("Filter tasks", { "Created before": "2020-01-01T01:00" });
  await waitForText(main, "No task matches");
  assert.match(page.url(), /created_before=2020-01-01T00/);
  await search("nothing like it");
  await waitForToast("No task has");
  await search(ids[3]);
  await waitForText(locateProperty("Attributes"), "A&3");
});

scenario("a list follows new tasks unless it is paused", async () => {
  await submit({ service: "watched" });
  await openPage("tasks?service=watched");
  await clickControl("Live");
  const id = await submit({ service: "watched" });
  await assert.rejects(locateRow(id).waitFor({ timeout: 3000 }), /Timeout/);
  await clickControl("Paused");
  await locateRow(id).waitFor();
});

scenario("bulk actions show the task count, and change no other tasks", async () => {
  const failed = [await failTask({ service: "a" }), await failTask({ service: "a" }), await failTask({ service: "b" })];
  await openPage("tasks");
  await locateRow(failed[0]).waitFor();
  assert.deepEqual(await getButtonLabels(main.locator(".card > header")), ["Live", "Export CSV"]);

  await openPage("tasks?service=a");
  await clickControl("Restart all matching");
  await submitDialog("Restart 2 tasks?");
  await waitForToast("Restarted 2 tasks");
  assert.deepEqual(await Promise.all(failed.map(getStatus)), ["PENDING", "PENDING", "FAILED"]);

  await waitForText(locateRow(failed[0]), "PENDING");
  await page.getByLabel(`Select ${failed[0]}`).check();
  await clickControl("Interrupt 1");
  await submitDialog("Interrupt 1 task?");
  assert.deepEqual(await Promise.all(failed.map(getStatus)), ["STOPPED", "PENDING", "FAILED"]);

  await openPage("tasks?service=many");
  await clickControl("Interrupt all matching");
  await dialog.waitFor();
  const late = await submit({ service: "many" });
  await submitDialog("Interrupt 51 tasks?");
  await main.getByRole("link", { name: "STOPPED 51" }).click();
  await waitForRemoval(locateRow(late));
  assert.equal(await getStatus(late), "NEW");
});

scenario("a long-running task offers what its kind and state allow", async () => {
  const long = (service: string, more: object) => ({ service, long_running: true, ...more });
  const importer = await startTask(long("import", { interruption: "resubmittable", origin: { name: "Order 7", link: "https://erp.example.com/7" } }));
  await importer.report({ status: "progress", progress: { done: 3, total: 10 }, log: "read 3 files\n" });
  await submit({ service: "step", parent: importer.id });
  await startTask(long("locked", { kind: "action", interruption: "none" }));
  await submit(long("unsent", { kind: "transmission" }));
  const agent = await startTask(long("watcher", { kind: "agent" }));

  await openPage("long-running");
  await waitForText(locateRow("import"), "3 / 10");
  assert.equal(await locateRow("import").getByText("Order 7").getAttribute("href"), "https://erp.example.com/7");
  const expected = {
    import: ["Interrupt", "Resubmit", "View log", "View process"],
    locked: ["View log", "View process"],
    unsent: ["Interrupt", "Resubmit", "View process"],
    watcher: ["Interrupt", "View log", "View process"],
  };
  for (const [name, buttons] of Object.entries(expected)) assert.deepEqual(await getButtonLabels(locateRow(name)), buttons, name);

  await clickControl("Resubmit", locateRow("unsent"));
  await submitDialog("Resubmit task");
  await clickControl("Interrupt", locateRow("watcher"));
  await submitDialog("Interrupt task");
  await waitForText(locateRow("watcher"), "interrupting");
  await agent.report({ status: "interrupted" });
  await clickControl("Finished");
  await waitForText(locateRow("watcher"), "interrupted");
  await waitForText(locateRow("unsent"), "resubmitted");
  assert.deepEqual(await getButtonLabels(locateRow("watcher")), ["Restart", "View log"]);

  await clickControl("Active");
  await clickControl("View log", locateRow("import"));
  await waitForText(locateCard("Log"), "read 3 files");
  await page.goBack();
  await clickControl("View process", locateRow("import"));
  await waitForText(locateCard("Process tree"), /import.*step/);
});

scenario("the overview shows items that need attention first", async () => {
  await submit({ service: "vanishing" });
  await api("POST", "claims", { worker: "w2", services: ["vanishing"], lease_ms: 1 });
  await api("PUT", "partners/paused", { url: partnerUrl });
  await api("POST", "partners/paused/hold");
  await api("PUT", "schedules/resting", { type: "repeat", interval_ms: 86_400_000, task: { service: "rest" } });
  await api("POST", "schedules/resting/suspend");
  await openPage("");
  await waitForText(locateCard("Needs attention"), /1 aborted task.*9 failed tasks.*1 held partner.*paused.*1 suspended schedule.*resting/);
  await clickControl("1h");
  await waitForText(locateCard("Throughput"), "per 1m");
  assert.equal(await main.locator(".chart canvas").count(), 4);
  await main.getByText("aborted task").click();
  await waitForText(locateRow("vanishing"), "ABORTED");
});

scenario("no page is wider than a narrow screen", async () => {
  await page.setViewportSize({ width: 375, height: 700 });
  const id = await submit({ service: "x".repeat(150), input: "y".repeat(500) });
  for (const path of ["", "tasks", `tasks/${id}`, "long-running", "partners/default/paused", "schedules"]) {
    await openPage(path);
    await main.locator("td, dd").first().waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, path);
  }
  await page.setViewportSize({ width: 1280, height: 900 });
});

scenario("a cleanup shows how many tasks it removes", async () => {
  await openPage("tasks?service=sheet");
  await clickControl("Clean up");
  await submitDialog("Clean up", { "Older than": "1ms" });
  const [amount] = (await dialog.locator("h2").innerText()).match(/\d+ tasks/)!;
  await submitDialog("Remove");
  await waitForToast(`Removed ${amount}`);
  await waitForText(main, "No task matches");
});
