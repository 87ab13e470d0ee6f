// The worker process. It receives a task count, and replies once that many distinct tasks have run.
// The reply is the time at which the last handler started, in nanoseconds of the system's monotonic clock.
import { readFileSync } from "node:fs";

import { Pool } from "undici";

import { certificatePath } from "./receiver.ts";
import { loadSystem, type NodeSystem, type TaskHandler, type TrialContext } from "./system.ts";
import { type Payload, receiverConnectionCount, warmUpTaskCount } from "./workloads.ts";

const context: TrialContext = JSON.parse(process.argv[2]);
const hasRun = new Uint8Array(warmUpTaskCount + context.taskCount);
let distinctTaskCount = 0;
let expectedTaskCount: number | undefined;
let lastStartTime = 0n;

function replyIfComplete(): void {
  if (distinctTaskCount !== expectedTaskCount) return;
  expectedTaskCount = undefined;
  process.send!({ lastStartTime });
}

function recordTask({ index }: Payload): void {
  lastStartTime = process.hrtime.bigint();
  if (hasRun[index] === 0) distinctTaskCount++;
  hasRun[index] = 1;
  replyIfComplete();
}

function createPostHandler(url: string): TaskHandler {
  const pool = new Pool(url, { connections: receiverConnectionCount, connect: { ca: readFileSync(certificatePath) } });
  const headers = { "content-type": "application/json" };
  return async (payload) => {
    const response = await pool.request({ method: "POST", path: "/", headers, body: JSON.stringify(payload) });
    response.body.resume();
    if (response.statusCode !== 204) throw new Error(`the receiver returned status ${response.statusCode}, expected 204`);
    recordTask(payload);
  };
}

process.on("message", (taskCount: number) => {
  expectedTaskCount = taskCount;
  replyIfComplete();
});
const system = (await loadSystem(context.system)) as NodeSystem;
await system.startWorker(context, context.receiverUrl ? createPostHandler(context.receiverUrl) : recordTask);
process.send!("ready");
