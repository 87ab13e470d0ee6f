// Checks every page and dialog with axe-core in both themes, and for overflow at each width.
import assert from "node:assert/strict";
import { after } from "node:test";
import axe from "axe-core";
import { browser, forEachWidth, page, scenario } from "./browser";
import { stopServers } from "./server";
import { visitEveryView } from "./views";

async function findSeriousViolations(selector: string, theme: string) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  return page.evaluate(async ([selector, theme]) => {
    const { style } = document.documentElement;
    const previousTheme = style.colorScheme;
    style.colorScheme = theme;
    const { violations } = await (window as unknown as { axe: typeof axe }).axe.run(selector, { resultTypes: ["violations"], preload: false });
    style.colorScheme = previousTheme;
    return violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .map(({ id, nodes: [node] }) => `${id} at ${node.html.slice(0, 120)}: ${node.failureSummary}`);
  }, [selector, theme]);
}

const countOverflowingElements = (selector: string) =>
  page.locator(`${selector}, ${selector} :is(.table, .dialog-body)`).evaluateAll((elements) => elements.filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth + 1).length);

scenario("no page or dialog has a serious axe-core finding in either theme, or scrolls sideways", async () => {
  const findings: string[] = [];
  await visitEveryView(async (name, selector) => {
    for (const theme of ["light", "dark"]) findings.push(...(await findSeriousViolations(selector, theme)).map((text) => `${name} (${theme}): ${text}`));
    await forEachWidth(async (width) => void ((await countOverflowingElements(selector)) && findings.push(`${name} overflows at ${width} px`)));
  });
  assert.deepEqual(findings, []);
});

scenario("the accessibility check reports a button without a name", async () => {
  await page.evaluate(() => document.body.append(document.createElement("button")));
  assert.match((await findSeriousViolations("html", "light")).join(), /button-name/);
});

after(async () => {
  await browser.close();
  stopServers();
});
