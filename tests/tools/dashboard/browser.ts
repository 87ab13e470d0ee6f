// One Chromium page, and helpers for user interactions.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { type Locator, chromium } from "playwright-core";
import { adminToken, serverUrl } from "./server";

export const browser = await chromium.launch({
  executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, locale: "en-GB", timezoneId: "Europe/Berlin" });
export const page = await context.newPage();
await context.grantPermissions(["clipboard-read", "clipboard-write"]);
// Exceeds the maximum polling delay, which a slow machine can reach.
page.setDefaultTimeout(45_000);

const pageErrors: string[] = [];
page.on("pageerror", (error) => pageErrors.push(error.message));
// Content security policy violations are console errors. API error responses and failed connections are expected in some tests.
page.on("console", (message) => message.type() === "error" && !/status of (4\d\d|503)|net::ERR_(CONNECTION_|EMPTY_RESPONSE|SOCKET_NOT_CONNECTED)/.test(message.text()) && pageErrors.push(message.text()));
page.on("request", (request) => new URL(request.url()).origin === serverUrl || pageErrors.push(`requested ${request.url()}`));

/** A test that also fails on any error in the page, and on any request to another site. */
export const scenario = (name: string, run: () => Promise<void>) =>
  test(name, async () => {
    await run();
    assert.deepEqual(pageErrors.splice(0), []);
  });

export const main = page.locator("main");
export const dialog = page.locator("dialog[open]");
export const locateCard = (title: string) => page.locator(`section[aria-label="${title}"]`);
export const locateRow = (text: string) => main.locator("tbody tr", { hasText: text });
export const locateWarning = () => page.getByText("The server is not responding");
export const locateProperty = (label: string) => main.locator(`dt:text-is("${label}") + dd`);

export const waitForText = (where: Locator, text: string | RegExp) => where.filter({ hasText: text }).first().waitFor();
export const waitForRemoval = (what: Locator) => what.first().waitFor({ state: "detached" });
export const waitForToast = (text: string | RegExp) => waitForText(page.locator(".toast"), text);
export const clickControl = (name: string, within = main) => within.locator(`:is(button, a, summary):text-is("${name}")`).first().click();
export const getButtonLabels = (within: Locator) => within.locator("button, a.button").allInnerTexts();

/** Navigates through another page first, so that no stale content is visible. */
export async function openPage(path: string) {
  await page.evaluate(() => (location.hash = "#/elsewhere"));
  await waitForText(main, "no such page");
  await page.evaluate((hash) => (location.hash = hash), `#/${path}`);
}

export async function signIn(token = adminToken, tab = page) {
  await tab.getByLabel("Token").fill(token);
  await tab.keyboard.press("Enter");
}

export async function switchUser(token?: string) {
  await page.getByLabel("Sign out").click();
  await signIn(token);
  await main.waitFor();
}

/** Fills the open dialog's fields by their labels. */
export async function fillDialog(entries: Record<string, string>) {
  for (const [label, value] of Object.entries(entries)) {
    const field = dialog.getByLabel(label, { exact: true });
    await ((await field.evaluate(({ tagName }) => tagName)) === "SELECT" ? field.selectOption(value) : field.fill(value));
  }
}

/** Fills the open dialog, and waits until its main button has closed it. */
export async function submitDialog(title: string, entries: Record<string, string> = {}) {
  const targetDialog = dialog.filter({ has: page.locator("h2", { hasText: title }) });
  await targetDialog.waitFor();
  await fillDialog(entries);
  await targetDialog.locator("footer button").last().click();
  await waitForRemoval(targetDialog);
}

export async function downloadFile(button: string, within = main) {
  const [download] = await Promise.all([page.waitForEvent("download"), clickControl(button, within)]);
  return readFile(await download.path());
}

/** The widths are the narrowest of each layout. Ends with the default width, even after a failure. */
export async function forEachWidth(check: (width: number) => Promise<void>) {
  try {
    for (const width of [375, 832, 1024, 1280]) {
      await page.setViewportSize({ width, height: 900 });
      await check(width);
    }
  } finally {
    await page.setViewportSize({ width: 1280, height: 900 });
  }
}
