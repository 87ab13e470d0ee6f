// Sign-in, navigation and features common to all pages.
import assert from "node:assert/strict";
import { dialog, waitForRemoval, main, openPage, page, clickControl, locateRow, scenario, waitForText, signIn, switchUser } from "./browser";
import { adminToken, serverUrl } from "./server";

scenario("only a valid token signs in, and it persists across a reload", async () => {
  const response = await page.goto(serverUrl);
  const policy = response!.headers()["content-security-policy"];
  assert.match(policy, /default-src '(none|self)'/);
  assert.doesNotMatch(policy, /unsafe/);
  assert.match(policy, /require-trusted-types-for 'script'/);
  await signIn("wrong");
  await waitForText(page.getByRole("alert"), "token is wrong");
  await signIn();
  await waitForText(main, "Nothing needs attention");
  await page.reload();
  await waitForText(main, "waybill submit");
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

scenario("the browser stores a token only on request, and until sign-out", async () => {
  const kept = () => page.evaluate(() => localStorage.getItem("waybill.token"));
  await page.getByLabel("Sign out").click();
  await page.getByLabel("Stay signed in").check();
  await signIn();
  await main.waitFor();
  assert.equal(await kept(), adminToken);
  await switchUser();
  assert.equal(await kept(), null);
});

scenario("shortcuts open every page, and an empty page shows a description", async () => {
  const pages = { t: "No tasks yet", f: "No failures", l: "runs for over a minute", v: "A service is listed", p: "A partner is", q: "A queue gathers", s: "A schedule submits", a: "No users yet", u: "No changes yet", n: "node-a" };
  for (const [key, text] of Object.entries(pages)) {
    await page.keyboard.type(`g${key}`);
    await waitForText(main, text);
  }
  await page.keyboard.press("?");
  await waitForText(dialog, "Search tasks");
  await page.keyboard.press("Escape");
  await waitForRemoval(dialog);
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await waitForText(main, "No task matches");
  assert.match(page.url(), /tasks\?node=node-a$/);
  await openPage("partners");
  await waitForText(main, "A partner is");
  await page.keyboard.press("/");
  await page.locator("[type=search]:focus").waitFor();
});

scenario("the theme follows the system until it is switched", async () => {
  const isDark = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);
  assert.equal(await isDark(), false);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await isDark(), true);
  await page.getByLabel("Switch theme").click();
  await page.reload();
  assert.equal(await isDark(), false);
});

scenario("a page reports an unreachable server, and recovers", async () => {
  await page.route("**/v1/**", (route) => route.fulfill({ status: 503, json: { detail: "the server is starting" } }));
  await page.reload();
  await waitForText(page.getByRole("alert"), "the server is starting");
  await page.unrouteAll();
  await main.waitFor();
});

scenario("the nodes page links to running tasks, and shows the command that adds a node", async () => {
  await openPage("nodes");
  await clickControl("Running tasks");
  await page.waitForURL(/tasks\?node=node-a&status=RUNNING%2CDELIVERING$/);
  await openPage("nodes");
  await waitForText(locateRow("node-a"), "sqlite");
  await clickControl("Add a node");
  await dialog.getByLabel("Name").fill("it's; new");
  await waitForText(dialog.locator("pre"), String.raw`--node 'it'\''s; new'`);
});
