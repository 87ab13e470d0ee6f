// The process of one trial. It runs in an empty directory, and prints its Measurement as JSON.
import { measureWorkload } from "./driver.ts";
import { findFreePort, stopProcesses } from "./processes.ts";
import { startReceiver } from "./receiver.ts";
import { loadSystem, type Trial } from "./system.ts";
import { warmUpTaskCount, workloads } from "./workloads.ts";

const trial: Trial = JSON.parse(process.argv[2]);
const system = await loadSystem(trial.system);
const { scheme } = workloads[trial.workload];
const receiver = scheme && (await startReceiver(scheme));
const context = { ...trial, port: await findFreePort(), receiverUrl: receiver?.url };
const measurement = await ("measureWorkload" in system ? system.measureWorkload(context) : measureWorkload(system, context, receiver));

if (receiver) {
  const requestCount = await receiver.countRequests();
  const expectedCount = warmUpTaskCount + trial.taskCount;
  if (requestCount !== expectedCount) throw new Error(`the receiver got ${requestCount} requests, expected ${expectedCount}`);
}
// The clients would log the loss of their connections.
console.error = () => {};
await stopProcesses();
// The clients' reconnection timers would keep the process running.
process.stdout.write(JSON.stringify(measurement), () => process.exit());
