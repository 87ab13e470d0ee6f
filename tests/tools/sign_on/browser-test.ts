// Single sign-on in Chromium, against oidc-provider. Each test has its own browser profile.
import assert from "node:assert/strict";
import { type ChildProcess, execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { type Page, chromium } from "playwright-core";
import { configureProvider, groupsByLogin, issuer, providerServer } from "./provider";

const adminToken = "the-administrator's-token-in-tests";
const clientSecret = "a secret: with + and %";
const directory = mkdtempSync(join(tmpdir(), "waybill-"));
let server: ChildProcess | undefined;
process.on("exit", () => {
  server?.kill("SIGKILL");
  rmSync(directory, { recursive: true, maxRetries: 5 });
});

/** Returns the server's URL. */
async function restartServer(address: string, configuration: string): Promise<string> {
  if (server?.kill("SIGKILL")) await once(server, "exit");
  writeFileSync(join(directory, "waybill.toml"), configuration);
  server = spawn(process.env.WAYBILL_BIN!, ["serve", "--listen", address, "--config", "waybill.toml"], {
    cwd: directory,
    env: { WAYBILL_TOKEN: adminToken, WAYBILL_OIDC_CLIENT_SECRET: clientSecret },
    stdio: ["ignore", "pipe", "inherit"],
  });
  return (await once(createInterface(server.stdout!), "line"))[0].match(/http:\S+/)[0];
}

const serverUrl = await restartServer("127.0.0.1:0", "");
const enableSignOn = (settings = "") => restartServer(new URL(serverUrl).host, `
  [oidc]
  issuer = "${issuer}"
  client_id = "waybill"
  redirect_url = "${serverUrl}/"
  scopes = ["email", "groups"]
  ${settings}
  [oidc.groups]
  operations = { default = "operator" }
  support = { default = "viewer" }`);
const client = { client_id: "waybill", client_secret: clientSecret, redirect_uris: [`${serverUrl}/`] };
configureProvider(client);

const sendRequest = (method: string, path: string, body?: object, token = adminToken) =>
  fetch(`${serverUrl}/v1/${path}`, { method, headers: { Authorization: `Bearer ${token}` }, body: body && JSON.stringify(body) });

const browser = await chromium.launch({
  executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
after(async () => {
  await browser.close();
  server?.kill("SIGKILL");
  providerServer.close();
});

const testInBrowser = (name: string, run: (page: Page) => Promise<void>) => test(name, async () => {
  const page = await (await browser.newContext()).newPage();
  page.context().setDefaultTimeout(60_000);
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await run(page);
  assert.deepEqual(errors, []);
  await page.context().close();
});

const locateSignOnButton = (page: Page) => page.getByRole("button", { name: "single sign-on" });
const waitForAlert = (page: Page, text: string | RegExp) => page.getByRole("alert").filter({ hasText: text }).waitFor();
const waitForUser = (page: Page, login: string) => page.locator(".sidebar").getByText(`${login}@example.com`).waitFor();
const readToken = (page: Page) => page.evaluate(() => sessionStorage.getItem("waybill.token")!);

async function signIn(page: Page, login: string, url = serverUrl) {
  await page.goto(url);
  await locateSignOnButton(page).click();
  await page.getByLabel("Login").fill(login);
  await page.getByRole("button", { name: "Continue" }).click();
}

testInBrowser("without [oidc], the page offers only a token", async (page) => {
  await Promise.all([page.waitForResponse("**/v1/sign-on"), page.goto(serverUrl)]);
  await page.getByRole("button", { name: "Sign in", exact: true }).waitFor();
  assert.equal(await locateSignOnButton(page).count(), 0);
  await enableSignOn();
});

testInBrowser("an operator returns to the requested page, acts under their name, and signs out", async (page) => {
  groupsByLogin.set("ann", ["operations", "unmapped"]);
  await sendRequest("PUT", "schedules/nightly", { type: "complex", cron: "@yearly", task: { service: "report" } });
  const pageUrl = `${serverUrl}/#/schedules/default/nightly`;
  await signIn(page, "ann", pageUrl);
  await waitForUser(page, "ann");
  assert.equal(page.url(), pageUrl);
  await page.getByRole("button", { name: "Suspend" }).click();
  await page.getByRole("button", { name: "Resume" }).waitFor();
  const { changes } = await (await sendRequest("GET", "audit?by=ann@example.com")).json();
  assert.deepEqual(changes.map(({ verb }: { verb: string }) => verb), ["suspend", "sign_in"]);

  const token = await readToken(page);
  await page.getByLabel("Sign out").click();
  await page.getByRole("link", { name: "Sign out there too" }).click();
  assert.equal((await sendRequest("GET", "me", undefined, token)).status, 401);
  await page.getByRole("button", { name: "End the session" }).click();
  await page.getByText("Signed out of the provider").waitFor();
  // The provider asks for the login again.
  await signIn(page, "ann");
  await waitForUser(page, "ann");
});

testInBrowser("a viewer who starts at another origin has no actions, and stays signed in", async (page) => {
  groupsByLogin.set("bob", ["support"]);
  await page.goto(`${serverUrl.replace("127.0.0.1", "localhost")}/#/schedules/default/nightly`);
  await page.getByLabel("Stay signed in").check();
  await locateSignOnButton(page).click();
  await page.getByLabel("Login").fill("bob");
  await page.getByRole("button", { name: "Continue" }).click();
  await page.locator("main").getByText("@yearly").first().waitFor();
  assert.equal(await page.getByRole("button", { name: "Resume" }).count(), 0);
  const secondTab = await page.context().newPage();
  await secondTab.goto(serverUrl);
  await waitForUser(secondTab, "bob");
});

testInBrowser("the administrator revokes a person's sessions", async (page) => {
  await signIn(page, "bob");
  await waitForUser(page, "bob");
  const adminPage = await page.context().newPage();
  await adminPage.goto(`${serverUrl}/#/access`);
  await adminPage.getByLabel("Token").fill(adminToken);
  await adminPage.keyboard.press("Enter");
  const row = adminPage.getByRole("row", { name: "bob@example.com" });
  await row.getByText("single sign-on").waitFor();
  assert.deepEqual(await row.getByRole("button").allInnerTexts(), ["Revoke", "Delete"]);
  await row.getByRole("button", { name: "Revoke" }).click();
  await adminPage.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await row.getByText("no session").waitFor();
  await waitForAlert(page, "revoked");
});

testInBrowser("a person without a mapped group is told their groups", async (page) => {
  groupsByLogin.set("eve", ["sales"]);
  await signIn(page, "eve");
  await waitForAlert(page, /eve@example.com has no role.*has sales/);
  assert.equal(await readToken(page), null);
});

testInBrowser("the provider's refusal is shown as text", async (page) => {
  await page.goto(serverUrl);
  await locateSignOnButton(page).click();
  await page.getByRole("button", { name: "Deny" }).click();
  await waitForAlert(page, "The provider refused the sign-in: <b>denied</b>");
});

testInBrowser("a redirect signs in only the tab that started it, and only once", async (page) => {
  const redirect = page.waitForRequest(/\?code=/);
  const finish = page.waitForRequest("**/v1/sign-on/finish");
  await signIn(page, "ann");
  await waitForUser(page, "ann");
  const secondTab = await page.context().newPage();
  await secondTab.goto((await redirect).url());
  await waitForAlert(secondTab, "did not start that sign-in");
  const repeated = await sendRequest("POST", "sign-on/finish", (await finish).postDataJSON());
  assert.match((await repeated.json()).detail, /already used/);
});

for (const algorithm of ["RS256", "ES256"] as const) {
  testInBrowser(`the provider's new ${algorithm} key applies without a restart`, async (page) => {
    configureProvider(client, algorithm);
    await signIn(page, "ann");
    await waitForUser(page, "ann");
  });
}

testInBrowser("a wrong client secret is reported", async (page) => {
  configureProvider({ ...client, client_secret: "another secret" });
  await signIn(page, "ann");
  await waitForAlert(page, "invalid_client");
  configureProvider(client);
});

testInBrowser("an expired session returns to the sign-in page", async (page) => {
  await enableSignOn("session_ms = 2000");
  await signIn(page, "ann");
  await waitForAlert(page, "the session expired at");
  await locateSignOnButton(page).waitFor();
});
