// Rejected and overdue documents, from the overview to the Transaction tab.
import assert from "node:assert/strict";
import { clickControl, locateCard, locateRow, main, openPage, scenario, waitForText } from "./browser";
import { addAs2Partners } from "./exchange-partners";
import { api, submit } from "./server";

const makeInterchange = (functionalId: string, number: number, ...segments: string[]) => [
  `ISA*00**00**ZZ*A*ZZ*B*270108*1200*U*00401*${number}*0*P*>`,
  `GS*${functionalId}*${functionalId === "FA" ? "B*A" : "A*B"}*20270108*1200*${number}*X*004010`,
  ...segments,
  `SE*${segments.length + 1}*1~GE*1*${number}~IEA*1*${number}~`,
].join("~");

scenario("rejected and overdue documents lead the overview, and the Transaction tab shows delivery, MDN and acknowledgement", async () => {
  await addAs2Partners("wholesaler", "retailer");
  await api("PATCH", "partners/retailer", { acknowledgement: { timeout_ms: 1 } });
  const deliverOrder = (number: number) => submit({ partner: "retailer", document: { content: makeInterchange("PO", number, "ST*850*1") } });
  const [rejected, overdue] = [await deliverOrder(71), await deliverOrder(72)];
  await openPage(`tasks/${rejected}?tab=transaction`);
  await waitForText(locateCard("To retailer"), /Delivery\s*DONE.*MDN.*processed\s*signed.*Acknowledgement\s*OVERDUE.*group PO 71: no response yet/s);
  const inbound = await api("POST", "partners/retailer/inbound", makeInterchange("FA", 1, "ST*997*1", "AK1*PO*71", "AK9*R*1*1*0*<b"));
  await waitForText(locateCard("To retailer"), /Acknowledgement\s*REJECTED.*997 REJECTED in.*AK9\*R\*1\*1\*0\*<b/);

  await openPage("");
  const tiles = main.locator("a.tile");
  await waitForText(tiles.nth(0), "1 rejected document");
  await waitForText(tiles.nth(1), "1 overdue document");
  await tiles.nth(1).click();
  await waitForText(locateRow(overdue), "OVERDUE");
  assert.equal(await main.locator("tbody tr").count(), 1);

  await openPage(`tasks/${rejected}?tab=transaction`);
  await clickControl(inbound.id, locateCard("To retailer"));
  await waitForText(main.locator("h1"), "← retailer");
  await clickControl("Transaction");
  await waitForText(locateCard("From retailer"), new RegExp(`MATCHED.*group PO 71: delivery ${rejected}`));
});
