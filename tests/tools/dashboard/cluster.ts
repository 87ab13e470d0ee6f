// The scenarios that need a broker. Run them with WAYBILL_TEST_JOURNAL=kafka, in the root of the checkout.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { browser, clickControl, dialog, fillDialog, locateCard, locateRow, locateWarning, main, openPage, page, scenario, signIn, waitForRemoval, waitForText, waitForToast, submitDialog } from "./browser";
import { api, brokers, call, restartServer, serverUrl, signalServer, startNode, stopServers, topicPrefix, writeConfiguration } from "./server";

const runTopicCommand = (...parameters: string[]) => execFileSync("tools/python", ["tests/tools/dashboard/topics.py", brokers, ...parameters], { stdio: "inherit" });

async function waitUntil(condition: () => Promise<unknown>) {
  const signal = AbortSignal.timeout(120_000);
  while (!(await condition())) await setTimeout(100, null, { signal });
}

async function openDashboard() {
  await page.goto(serverUrl);
  await signIn();
  await main.waitFor();
}

scenario("a submit during the loss of its shard's owner makes one task, and the pages recover", async () => {
  const node = await startNode("node-b");
  type Node = { name: string; shards: number[]; standby_shards: number[] };
  const listNodes = async (): Promise<Node[]> => (await (await call("GET", "nodes")).json()).nodes ?? [];
  await waitUntil(async () => (await listNodes()).filter(({ shards, standby_shards }) => shards.length === 1 && standby_shards.length === 1).length === 2);
  const [shard] = (await listNodes()).find(({ name }) => name === "node-b")!.shards;
  const domains = [await api("PUT", "domains/first", {}), await api("PUT", "domains/second", {})];
  const domain = domains.find((each) => each.shard === shard).name;

  await openDashboard();
  await openPage("nodes");
  await locateRow("node-b").waitFor();
  await openPage(`tasks?domain=${domain}`);
  await clickControl("Submit a task");
  await fillDialog({ Service: "failover" });
  node.kill("SIGKILL");
  // Each press ends with the task's page, or with an error while the shard has no owner.
  await waitUntil(async () => {
    await clickControl("Submit", dialog);
    await waitForRemoval(dialog.locator("[aria-busy=true]"));
    return (await dialog.count()) === 0;
  });
  assert.equal((await api("GET", `tasks?domain=${domain}`)).tasks.length, 1);

  await openPage("nodes");
  await waitForText(locateRow("node-a"), "kafka");
  await waitForRemoval(locateRow("node-b"));
  await openPage(`tasks?domain=${domain}`);
  await locateRow("failover").waitFor();
  await waitForRemoval(page.getByRole("alert"));
  await waitForRemoval(locateWarning());
});

scenario("the loss of the page's own node shows a warning until it returns, and Skip resumes a source", async () => {
  const topic = `${topicPrefix}.orders`;
  runTopicCommand("create", topic, "1", "2");
  await openPage("");
  signalServer("SIGSTOP");
  await locateWarning().waitFor();
  await restartServer(["--config", writeConfiguration(`[sources.orders]\nbrokers = "${brokers}"\ntopic = "${topic}"\nservice = "import"`)], {});
  await waitForRemoval(locateWarning());
  const listInputs = async () => (await api("GET", "tasks?service=import")).tasks.map(({ input }: { input: number }) => input).sort();
  await waitUntil(async () => (await listInputs()).length === 2);

  // A source must see the topic missing to notice that it is recreated.
  runTopicCommand("delete", topic);
  await waitForText(locateCard("Sources").locator(".badge"), "error");
  runTopicCommand("create", topic, "3", "4", "5");
  await waitForText(locateCard("Sources"), "offset lost");
  await clickControl("Skip", locateCard("Sources"));
  await submitDialog("Skip the lost offsets of orders?");
  await waitForToast("Resumed orders");
  await waitForText(locateCard("Sources").locator(".badge"), "running");
  await waitUntil(async () => (await listInputs()).length === 5);
  assert.deepEqual(await listInputs(), [1, 2, 3, 4, 5]);
});

after(async () => {
  await browser.close();
  stopServers();
  runTopicCommand("delete", topicPrefix);
});
