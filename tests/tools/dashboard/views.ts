// Opens every page and dialog, with data in each.
import { dialog, main, page, signIn, switchUser, waitForRemoval } from "./browser";
import { addAs2Partners, addUnreachablePollPartner } from "./exchange-partners";
import { api, failTask, partnerUrl, serverUrl, startTask, submit } from "./server";

/** By path, the labels of the buttons that open a dialog. */
type DialogsByPath = Record<string, string[]>;

async function addSampleData(): Promise<{ pages: DialogsByPath; portalPages: DialogsByPath; portalToken: string }> {
  await api("PUT", "domains/europe", {});
  await api("PUT", "users/grace", { roles: { default: "operator" } });
  await api("PUT", "queues/overnight", { cron: "0 2 * * *", zone: "Europe/London" });
  await api("PUT", "schedules/month-end", { type: "complex", cron: "0 6 1 * *", description: "Closes the books", task: { service: "close-books" } });
  await api("PUT", "services/invoices", { concurrency: 8, rate: { limit: 100, per_ms: 1000 }, subscriptions: [{ type: "invoice.*" }] });
  await api("PUT", "partners/northwind", { url: partnerUrl, allowed_types: [{ type: "shipment.*" }] });
  await addAs2Partners("contoso", "fabrikam");
  await addUnreachablePollPartner("freight");
  const { token: portalToken } = await api("PUT", "users/northwind-portal", { roles: { default: "partner" }, partner: "northwind" });

  const delivery = await submit({ partner: "northwind", document: { id: "PO-4711", content: "order 4711" } });
  const as2Delivery = await submit({ partner: "fabrikam", document: { content: "order 4712" } });
  const failedId = await failTask({ service: "invoices", attributes: { customer: "acme" } }, "customer 4711 has no billing address");
  const importer = await startTask({ service: "import-catalogue", long_running: true, interruption: "resubmittable", input: { file: "spring.csv" }, origin: { name: "Spring catalogue", link: "https://erp.example.com/7" } });
  const log = [31, 32, 33, 34, 35].map((colour) => `\x1b[${colour}mbatch ${colour}\x1b[0m read\n`).join("");
  await importer.report({ status: "progress", progress: { done: 3, total: 10 }, log });
  await submit({ service: "index-products", parent: importer.id });
  const retrying = await startTask({ service: "sync-stock", long_running: true, retry: { limit: 3, wait_ms: 3_600_000 } });
  await retrying.report({ status: "fail", message: "warehouse API timed out after 30 s" });
  const workflow = await submit({ service: "approve-order" });
  const [{ token, workflow: { cursor } }] = (await api("POST", "claims", { worker: "w1", services: ["approve-order"], workflows: ["approve-order"] })).attempts;
  await api("POST", "reports", { reports: [{ task: workflow, token, cursor, status: "suspend", signals: ["approval"], checkpoints: [{ name: "reserve", value: 7 }] }] });
  await api("POST", "services/index-products/hold", { reason: "reindexing" });

  const pages = {
    "": ["Keys"],
    tasks: ["Filter", "Submit a task", "Clean up"],
    "tasks?service=invoices": ["Restart all matching", "Erase all matching"],
    [`tasks/${failedId}`]: ["Restart", "Erase"],
    [`tasks/${retrying.id}`]: [],
    [`tasks/${importer.id}?tab=log`]: ["Interrupt", "Resubmit"],
    [`tasks/${importer.id}?tab=process`]: [],
    [`tasks/${as2Delivery}?tab=timeline`]: [],
    [`tasks/${delivery}?tab=transaction`]: [],
    [`tasks/${workflow}`]: ["Send a signal"],
    failures: ["Restart all"],
    "long-running": [],
    services: ["Add a service"],
    "services/default/invoices": ["Submit a job", "Hold", "Edit", "Delete"],
    "services/default/index-products": [],
    partners: ["Add a partner"],
    "partners/default/fabrikam": ["Send a document", "Hold", "Edit", "Delete"],
    "partners/default/freight": [],
    queues: ["Add a queue"],
    "queues/default/overnight": ["Edit"],
    schedules: ["Add a schedule"],
    "schedules/default/month-end": ["Edit"],
    nodes: ["Add a node"],
    access: ["Add a user", "Add a portal user", "Roles", "Rotate", "Revoke", "Add a domain", "Settings"],
    audit: ["Filter", "Details"],
    "no-such-page": [],
  };
  return { pages, portalPages: { "": ["Choose", "Create"], [`deliveries/${delivery}`]: [] }, portalToken };
}

/** `selector` is that of the page or of the dialog. */
type Visitor = (name: string, selector: string) => Promise<void>;

async function visitPages(pages: DialogsByPath, visit: Visitor) {
  for (const [path, buttons] of Object.entries(pages)) {
    await page.evaluate((hash) => (location.hash = hash), `#/${path}`);
    await page.reload();
    await main.locator("h1").waitFor();
    await waitForRemoval(main.locator(".loading"));
    await visit(path || "home", "html");
    for (const label of buttons) {
      await page.getByRole("button", { name: label, exact: true }).first().click();
      await dialog.waitFor();
      await dialog.locator("details").evaluateAll((sections) => sections.forEach((section) => section.setAttribute("open", "")));
      await visit(`${path} ${label}`, "dialog[open]");
      await page.keyboard.press("Escape");
      await waitForRemoval(dialog);
    }
  }
}

export async function visitEveryView(visit: Visitor) {
  const { pages, portalPages, portalToken } = await addSampleData();
  await page.goto(serverUrl);
  await page.getByLabel("Token").waitFor();
  await visit("sign-in", "html");
  await signIn();
  await main.waitFor();
  await visitPages(pages, visit);
  await switchUser(portalToken);
  await visitPages(portalPages, (name, selector) => visit(`portal ${name}`, selector));
}
