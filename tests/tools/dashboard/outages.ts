// Double clicks, lost responses, a frozen server, and changes of the session.
import assert from "node:assert/strict";
import { clickControl, dialog, fillDialog, getButtonLabels, locateCard, locateProperty, locateWarning, main, openPage, page, scenario, signIn, submitDialog, switchUser, waitForRemoval, waitForText, waitForToast } from "./browser";
import { api, partnerUrl, serverUrl, signalServer, startTask } from "./server";

const countTasks = async (service: string) => (await api("GET", `tasks?service=${service}`)).tasks.length;
const locateButton = (name: string) => page.getByRole("button", { name, exact: true });

/** The server handles the next write, but the page gets no response. */
async function loseNextResponse() {
  let isLost = false;
  await page.route("**/v1/**", async (route) => {
    const isRead = route.request().method() === "GET" || route.request().url().endsWith("/preview");
    if (isLost || isRead) return route.fallback();
    isLost = true;
    await route.fetch();
    await route.abort("connectionreset");
  });
}

async function pressWithLostResponse(label: string) {
  await loseNextResponse();
  await clickControl(label, dialog);
  await waitForText(dialog.getByRole("alert"), "may have succeeded");
  await page.unrouteAll({ behavior: "ignoreErrors" });
}

scenario("a double click acts once, even if the first click has completed", async () => {
  await api("PUT", "schedules/clicked", { type: "complex", cron: "0 0 29 2 *", overlap: true, task: { service: "clicked" } });
  await openPage("schedules/default/clicked");
  const clickAgain = async (name: string) => {
    await locateButton(name).and(page.locator("[aria-busy=false]")).hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  };
  await clickControl("Run now");
  await waitForText(locateCard("Recent tasks"), "clicked");
  await clickAgain("Run now");
  await clickControl("Suspend");
  await clickAgain("Resume");
  await clickControl("Edit");
  await dialog.waitFor();
  assert.deepEqual([await countTasks("clicked"), (await api("GET", "schedules/clicked")).state], [1, "suspended"]);
});

scenario("Run now, Submit, Save and Restart act once when they are repeated after a lost response", async () => {
  await api("PUT", "schedules/lost", { type: "complex", cron: "0 0 29 2 *", overlap: true, task: { service: "lost-run" } });
  await openPage("schedules/default/lost");
  await loseNextResponse();
  await clickControl("Run now");
  await waitForToast("may have succeeded");
  await clickControl("Run now");
  await waitForToast("Started a run");
  assert.equal(await countTasks("lost-run"), 1);
  await clickControl("Run now");
  await locateCard("Recent tasks").locator("tbody tr").nth(1).waitFor();

  await clickControl("Edit");
  await fillDialog({ Service: "lost-edit" });
  await pressWithLostResponse("Save");
  await submitDialog("Edit lost");
  await waitForToast("Saved");

  await openPage("tasks");
  await clickControl("Submit a task");
  await fillDialog({ Service: "lost-submit" });
  await pressWithLostResponse("Submit");
  await submitDialog("Submit a task");
  assert.equal(await countTasks("lost-submit"), 1);

  const { id, report, claimAgain } = await startTask({ service: "lost-restart" });
  await report({ status: "fail", retry: false });
  await openPage(`tasks/${id}`);
  await clickControl("Restart");
  await pressWithLostResponse("Restart");
  await claimAgain();
  await report({ status: "fail", retry: false });
  await clickControl("Restart", dialog);
  await waitForText(dialog.getByRole("alert"), "has probably succeeded");
  assert.equal((await api("GET", `tasks/${id}`)).status, "FAILED");
});

scenario("a frozen server shows a warning, a request to it times out, and both end on recovery", async () => {
  await api("PUT", "partners/frozen", { url: partnerUrl });
  await api("POST", "partners/frozen/hold", {});
  await openPage("partners/default/frozen");
  await locateButton("Release").waitFor();
  signalServer("SIGSTOP");
  try {
    await locateWarning().waitFor();
    await clickControl("Release");
    await waitForToast("did not respond within 30 s");
  } finally {
    signalServer("SIGCONT");
  }
  await waitForRemoval(locateWarning());
  await waitForRemoval(main.getByRole("alert"));
  await api("PATCH", "partners/frozen", { concurrency: 77 });
  await waitForText(locateProperty("At once"), "77");
});

scenario("a button that is pressed in an outage leaves no error on a paused list", async () => {
  await openPage("tasks");
  await clickControl("Live");
  await clickControl("Submit a task");
  await fillDialog({ Service: "never" });
  await page.route("**/v1/**", (route) => route.abort("connectionreset"));
  await clickControl("Submit", dialog);
  await main.getByRole("alert").waitFor();
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await clickControl("Cancel", dialog);
  await waitForRemoval(page.getByRole("alert"));
  await waitForRemoval(locateWarning());
});

scenario("new roles and domains apply without a reload, and a domain without a role is deselected", async () => {
  await api("PUT", "domains/granted", {});
  const { token } = await api("PUT", "users/promoted", { roles: { default: "viewer" } });
  await openPage("tasks?domain=granted");
  await switchUser(token);
  await openPage("tasks?domain=granted");
  await page.waitForURL(/#\/tasks$/);
  await main.locator("td").first().waitFor();
  assert.ok(!(await getButtonLabels(main)).includes("Submit a task"));

  await api("PATCH", "users/promoted", { roles: { granted: "submitter" } });
  await page.getByLabel("Domain shown").selectOption("granted");
  await locateButton("Submit a task").first().waitFor();
  await switchUser();
  assert.doesNotMatch(page.url(), /granted/);
  await api("DELETE", "users/promoted");
  await api("DELETE", "domains/granted");
});

scenario("a sign-out reaches other tabs, including one that is showing another page", async () => {
  const tabs = [await page.context().newPage(), await page.context().newPage()];
  for (const tab of tabs) {
    await tab.goto(serverUrl);
    await signIn(undefined, tab);
    await tab.locator("main").waitFor();
  }
  await tabs[1].goto(`${serverUrl}/healthz`);
  await page.getByLabel("Sign out").click();
  await page.getByLabel("Token").waitFor();
  await tabs[1].goto(serverUrl);
  for (const tab of tabs) {
    await tab.getByLabel("Token").waitFor();
    assert.equal(await tab.evaluate(() => sessionStorage.getItem("waybill.token")), null);
    await tab.close();
  }
  await signIn();
  await main.waitFor();
});
