// Submits a workload's tasks through a Node.js client, and times them. go/river/driver.go does the same in Go.
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { startDaemon, waitUntil } from "./processes.ts";
import type { Receiver } from "./receiver.ts";
import type { Measurement, NodeSystem, Producer, TrialContext } from "./system.ts";
import { createPayload, idleMs, singleSubmitterCount, warmUpTaskCount, workloads } from "./workloads.ts";

/** Resolves, once `taskCount` tasks have run, to the `process.hrtime` at which the last one started. */
type ExecutionWaiter = (taskCount: number) => Promise<bigint>;

const completionPollMs = 2;

async function startWorkerProcess(context: TrialContext): Promise<ExecutionWaiter> {
  const command = [process.execPath, join(import.meta.dirname, "worker.ts"), JSON.stringify(context)];
  const worker = startDaemon(command, { stdio: ["ignore", 2, 2, "ipc"], serialization: "advanced" });
  await once(worker, "message");
  return async (taskCount) => {
    worker.send(taskCount);
    const [{ lastStartTime }] = await once(worker, "message");
    return lastStartTime;
  };
}

function createReceiverWaiter(receiver: Receiver): ExecutionWaiter {
  return async (taskCount) => {
    await waitUntil(async () => (await receiver.countRequests()) >= taskCount, 10);
    return process.hrtime.bigint();
  };
}

/** Runs the tasks with `startIndex` <= index < `endIndex`, one at a time. */
async function measureLatencies(producer: Producer, waitForExecution: ExecutionWaiter, startIndex: number, endIndex: number): Promise<number[]> {
  const latenciesMs = [];
  for (let index = startIndex; index < endIndex; index++) {
    const payload = createPayload(index);
    const execution = waitForExecution(index + 1);
    await sleep(idleMs);
    const submitTime = process.hrtime.bigint();
    await producer.submitTask(payload, 0);
    latenciesMs.push(Number((await execution) - submitTime) / 1e6);
    await waitUntil(() => producer.isComplete(index + 1), completionPollMs);
  }
  return latenciesMs;
}

async function submitTasks(producer: Producer, batchSize: number, startIndex: number, endIndex: number): Promise<void> {
  let nextIndex = startIndex;
  async function runSubmitter(submitterIndex: number): Promise<void> {
    while (nextIndex < endIndex) {
      if (batchSize === 1) {
        await producer.submitTask(createPayload(nextIndex++), submitterIndex);
        continue;
      }
      const payloads = Array.from({ length: Math.min(batchSize, endIndex - nextIndex) }, () => createPayload(nextIndex++));
      await producer.submitBatch!(payloads, submitterIndex);
    }
  }
  const submitterCount = batchSize === 1 ? singleSubmitterCount : producer.batchConcurrency;
  await Promise.all(Array.from({ length: submitterCount }, (_, submitterIndex) => runSubmitter(submitterIndex)));
}

export async function measureWorkload(system: NodeSystem, context: TrialContext, receiver?: Receiver): Promise<Measurement> {
  await system.startServer(context);
  const waitForExecution = receiver && system.hasBuiltInDelivery ? createReceiverWaiter(receiver) : await startWorkerProcess(context);
  const producer = await system.createProducer(context);
  const totalTaskCount = warmUpTaskCount + context.taskCount;
  await measureLatencies(producer, waitForExecution, 0, warmUpTaskCount);
  if (context.workload === "latency") return { latenciesMs: await measureLatencies(producer, waitForExecution, warmUpTaskCount, totalTaskCount) };

  const startCpuMs = system.getServerCpuMs?.() ?? 0;
  const startTime = performance.now();
  await submitTasks(producer, workloads[context.workload].batchSize, warmUpTaskCount, totalTaskCount);
  // Polling the server only after the last task has run keeps the queries from slowing it.
  await waitForExecution(totalTaskCount);
  await waitUntil(() => producer.isComplete(totalTaskCount), completionPollMs);
  return { elapsedMs: performance.now() - startTime, serverCpuMs: system.getServerCpuMs && system.getServerCpuMs() - startCpuMs };
}
