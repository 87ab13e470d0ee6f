// The step functions of the manual's order flow. Each records its call, and blocks until its gate exists.
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { type Attempt, PermanentFailure } from "waybill-client";

async function recordAndWait(call: string, key: string, gate: string): Promise<void> {
  appendFileSync("calls", `${JSON.stringify([call, key])}\n`);
  while (!existsSync(gate)) await sleep(10);
}

export const reserveStock = ({ parcels }: { parcels: string[] }, key: string) => recordAndWait(`reserve ${parcels[0]}`, key, "reserve");
export const releaseStock = ({ parcels }: { parcels: string[] }, key: string) => recordAndWait(`release ${parcels[0]}`, key, "release");

export async function printLabel(parcel: string, { task }: Attempt): Promise<string> {
  await recordAndWait(`label ${parcel}`, task, parcel);
  if (parcel === "invalid") throw new PermanentFailure("no such parcel");
  return `label-${parcel}`;
}
