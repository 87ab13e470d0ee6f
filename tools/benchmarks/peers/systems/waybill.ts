// waybill with its default settings, through its TypeScript client.
import type { ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";

import { Client, type Submission, Worker, workflow } from "waybill-client";

import { loopbackHost, startDaemon, waitForUrl } from "../processes.ts";
import { certificatePath } from "../receiver.ts";
import type { NodeSystem, TaskHandler, TrialContext } from "../system.ts";
import { type Payload, receiverConnectionCount, stepCount } from "../workloads.ts";

const tokenPath = "token";
/** Linux reports CPU time in units of 1/100 s. */
const clockTickMs = 10;
let server: ChildProcess;

/** Stores the token that `createClient` reads, in this process and in the worker. */
export function createToken(): string {
  const token = randomBytes(24).toString("hex");
  writeFileSync(tokenPath, token, { mode: 0o600 });
  return token;
}

function createClient({ port }: TrialContext): Client {
  return new Client({ url: `http://${loopbackHost}:${port}`, token: readFileSync(tokenPath, "utf8") });
}

function createWorkflow(handleTask: TaskHandler) {
  return workflow(async (workflowContext, payload: Payload) => {
    for (let stepIndex = 0; stepIndex < stepCount; stepIndex++) await workflowContext.runStep(`step-${stepIndex}`, () => stepIndex);
    await handleTask(payload);
  });
}

function buildJob(input: Payload): Submission {
  return { service: "task", input };
}

function buildDelivery(payload: Payload): Submission {
  return { partner: "receiver", document: { content_type: "application/json", content: JSON.stringify(payload) } };
}

export default {
  hasBuiltInDelivery: true,

  async startServer({ system, port, kafkaBrokers }) {
    const journalOptions = system === "waybill-kafka" ? ["--kafka", kafkaBrokers!, "--topic-prefix", `peers-${randomBytes(6).toString("hex")}`] : [];
    const command = [process.env.WAYBILL_BIN!, "serve", "--listen", `${loopbackHost}:${port}`, "--allow-network", `${loopbackHost}/32`, ...journalOptions];
    const token = createToken();
    server = startDaemon(command, { env: { ...process.env, WAYBILL_TOKEN: token, WAYBILL_SECRET: token, WAYBILL_LOG: "warning" }, stdio: ["ignore", "ignore", 2] });
    await waitForUrl(`http://${loopbackHost}:${port}/readyz`);
  },

  async startWorker(context, handleTask) {
    const client = createClient(context);
    const worker = context.workload === "workflow"
      ? new Worker({ task: createWorkflow(handleTask) }, { client, concurrency: 2000 })
      : new Worker({ task: handleTask }, { client, prefetch: 2000 });
    void worker.run();
  },

  async createProducer(context) {
    const client = createClient(context);
    const { receiverUrl: url } = context;
    if (url) {
      const tls = url.startsWith("https:") ? { ca: readFileSync(certificatePath, "utf8") } : undefined;
      await client.request("PUT", "/v1/partners/receiver", { url, tls, concurrency: receiverConnectionCount, secret: `whsec_${randomBytes(32).toString("base64")}` });
    }
    return {
      batchConcurrency: 4,
      submitTask: (payload) => (url ? client.submitBatch([buildDelivery(payload)]) : client.submit("task", payload)),
      submitBatch: (payloads) => client.submitBatch(payloads.map(url ? buildDelivery : buildJob)),
      isComplete: async (taskCount) => (await client.counts()).DONE === taskCount,
    };
  },

  getServerCpuMs() {
    const [userTicks, systemTicks] = readFileSync(`/proc/${server.pid}/stat`, "utf8").replace(/.*\) /, "").split(" ").slice(11).map(Number);
    return clockTickMs * (userTicks + systemTicks);
  },
} satisfies NodeSystem;
