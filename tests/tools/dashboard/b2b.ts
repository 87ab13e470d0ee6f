// Inbound documents, polling, MDNs and certificates.
import assert from "node:assert/strict";
import { clickControl, downloadFile, locateCard, locateProperty, locateRow, main, openPage, scenario, waitForText } from "./browser";
import { addAs2Partners, addUnreachablePollPartner } from "./exchange-partners";
import { api, submit } from "./server";

scenario("an AS2 attempt shows its MDN, and a partner its certificates and received documents", async () => {
  await addAs2Partners("shop", "supplier");
  const id = await submit({ partner: "supplier", document: { content: "order 7" } });
  await openPage(`tasks/${id}?tab=timeline`);
  await waitForText(locateProperty("Disposition"), "processed");
  await waitForText(locateProperty("Signed MDN"), "yes");
  await clickControl("MDN");
  await waitForText(locateCard("Attempts").locator("pre"), /Received-Content-MIC/i);
  const [{ mdn, mdn_base64 }] = (await api("GET", `tasks/${id}/attempts`)).attempts;
  assert.deepEqual(await downloadFile("Download the MDN"), mdn_base64 ? Buffer.from(mdn_base64, "base64") : Buffer.from(mdn));

  await openPage("");
  await waitForText(locateCard("Needs attention"), /expiring certificates.*supplier/);
  await openPage("partners/default/supplier");
  await waitForText(main.getByRole("note"), /The partner's certificate .*supplier expires in 9d/);
  await waitForText(locateCard("AS2").locator("tr"), /Ours.*CN=shop.*valid/);

  await openPage("partners/default/shop");
  await clickControl("Received documents");
  await waitForText(locateRow("← shop"), "Received by as2");
  await locateRow("← shop").locator(".row-link").click();
  await waitForText(locateProperty("Received from"), "shop");
  await clickControl("Transaction");
  await waitForText(locateCard("Content"), "order 7");
});

scenario("a failing poll is shown on the overview, in the list and on the partner's page", async () => {
  await addUnreachablePollPartner("carrier");
  await openPage("");
  await waitForText(locateCard("Needs attention"), /1 failing poll.*carrier/);
  await main.getByText("failing poll").click();
  await waitForText(locateCard("Inbound"), /error.*outbox.*\*\.edi/);
  await waitForText(main.getByRole("note"), (await api("GET", "partners/carrier")).poll_error.message);
  await openPage("partners");
  await waitForText(locateRow("carrier"), /poll failing.*Inbound only/);
});
