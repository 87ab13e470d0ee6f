// The TypeScript half of client_speed.py.
import { setTimeout as sleep } from "node:timers/promises";

import { Client, Worker } from "waybill-client";

const client = new Client();
const [batchTaskCount, singleTaskCount] = process.argv.slice(2).map(Number);

async function measureThroughput(label: string, count: number, action: () => Promise<void>): Promise<void> {
  const startTime = performance.now();
  await action();
  const rate = ((count * 1000) / (performance.now() - startTime)).toFixed(0);
  console.log(`typescript  ${label.padEnd(32)}${String(count).padStart(8)} tasks${rate.padStart(9)} a second`);
}

/** Measures until every task is DONE, excluding worker shutdown. */
async function measureWorker(label: string, service: string, count: number, prefetch: number): Promise<void> {
  let runCount = 0;
  const worker = new Worker({ [service]: (value: unknown) => (runCount++, value) }, { client, prefetch });
  const completion = worker.run();
  await measureThroughput(label, count, async () => {
    while (runCount < count || (await client.counts({ service })).DONE !== count) await sleep(2);
  });
  worker.stop();
  await completion;
}

await measureThroughput("submit, one at a time", singleTaskCount, async () => {
  for (let n = 0; n < singleTaskCount; n++) await client.submit("few", { n });
});
await measureWorker("work, with the defaults", "few", singleTaskCount, 0);
await measureThroughput("submit, in batches of 1000", batchTaskCount, async () => {
  for (let first = 0; first < batchTaskCount; first += 1000) {
    const length = Math.min(1000, batchTaskCount - first);
    await client.submitBatch(Array.from({ length }, (_, n) => ({ service: "many", input: { n: first + n } })));
  }
});
await measureWorker("work, with a prefetch of 1000", "many", batchTaskCount, 1000);
