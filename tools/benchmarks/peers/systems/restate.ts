// Restate on one node, which syncs by default. A workflow is one invocation of a service's handler.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http2";

import type { Context } from "@restatedev/restate-sdk";
import { Pool } from "undici";

import { loopbackHost, startDaemon, waitForUrl } from "../processes.ts";
import type { NodeSystem } from "../system.ts";
import { type Payload, singleSubmitterCount, stepCount } from "../workloads.ts";

// The trial has its own network namespace, so fixed ports are free.
const nodeAddress = `${loopbackHost}:5122`;
const adminAddress = `${loopbackHost}:9070`;
const servicePort = 9080;

async function postJson<Reply>(pool: Pool, path: string, body: unknown): Promise<Reply> {
  const headers = { accept: "application/json", "content-type": "application/json" };
  const response = await pool.request({ method: "POST", path, headers, body: JSON.stringify(body) });
  if (response.statusCode >= 300) throw new Error(`POST ${path} returned status ${response.statusCode}: ${await response.body.text()}`);
  return (await response.body.json()) as Reply;
}

export default {
  async startServer({ port }) {
    const settings = {
      "default-num-partitions": 2,
      "worker.invoker.concurrent-invocations-limit": 2000,
      "listen-mode": "tcp",
      "advertised-host": loopbackHost,
      "bind-address": nodeAddress,
      "admin.bind-address": adminAddress,
      "ingress.bind-address": `${loopbackHost}:${port}`,
      "disable-telemetry": true,
      // octocrab logs the failure of the update check.
      "log-filter": "error,octocrab=off",
    };
    writeFileSync("restate.toml", Object.entries(settings).map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`).join(""));
    startDaemon(["restate-server", "--no-logo", "--config-file=restate.toml"]);
    await waitForUrl(`http://${adminAddress}/health`);
    await waitForUrl(`http://${loopbackHost}:${port}/restate/health`);
  },

  async startWorker(_context, handleTask) {
    // The SDK reads this variable when it is imported. By default it logs every invocation.
    process.env.RESTATE_LOGGING = "ERROR";
    const { createEndpointHandler, service } = await import("@restatedev/restate-sdk");
    async function run(invocation: Context, payload: Payload): Promise<void> {
      for (let stepIndex = 0; stepIndex < stepCount; stepIndex++) await invocation.run(`step-${stepIndex}`, () => stepIndex);
      await handleTask(payload);
    }
    const handleRequest = createEndpointHandler({ services: [service({ name: "task", handlers: { run } })] });
    await once(createServer({ maxSessionMemory: 1000 }, handleRequest).listen(servicePort, loopbackHost), "listening");
    await postJson(new Pool(`http://${adminAddress}`), "/deployments", { uri: `http://${loopbackHost}:${servicePort}` });
  },

  async createProducer({ port }) {
    // Plain HTTP spares Restate the overhead of an ingress client.
    const ingress = new Pool(`http://${loopbackHost}:${port}`, { connections: singleSubmitterCount });
    const admin = new Pool(`http://${adminAddress}`);
    const query = "SELECT count(*) AS success_count FROM sys_invocation_status WHERE completion_result = 'success'";
    return {
      batchConcurrency: 1,
      submitTask: (payload) => postJson(ingress, "/task/run/send", payload),
      isComplete: async (taskCount) => (await postJson<{ rows: { success_count: number }[] }>(admin, "/query", { query })).rows[0].success_count === taskCount,
    };
  },
} satisfies NodeSystem;
