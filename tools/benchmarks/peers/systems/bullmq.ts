// BullMQ on Redis, which syncs its append-only file before each reply.
import { spawnSync } from "node:child_process";

import { Queue, Worker } from "bullmq";

import { loopbackHost as host, startDaemon, waitUntil } from "../processes.ts";
import type { NodeSystem } from "../system.ts";
import type { Payload } from "../workloads.ts";

/** Of workers, and also of submitting queues. Each has its own connection. */
const connectionCount = 8;

const redisSettings = {
  bind: host,
  logfile: "redis.log",
  appendonly: "yes",
  appendfsync: "always",
  "maxmemory-policy": "noeviction",
  // Neither a snapshot nor a rewrite of the file runs during a trial.
  save: "",
  "auto-aof-rewrite-percentage": 0,
};

export default {
  async startServer({ port }) {
    startDaemon(["redis-server", ...Object.entries({ ...redisSettings, port }).flatMap(([name, value]) => [`--${name}`, value])]);
    await waitUntil(() => spawnSync("redis-cli", ["-e", "-u", `redis://${host}:${port}`, "ping"]).status === 0);
  },

  async startWorker({ port }, handleTask) {
    for (let index = 0; index < connectionCount; index++) {
      await new Worker<Payload>("tasks", async ({ data }) => handleTask(data), { connection: { host, port }, concurrency: 100 }).waitUntilReady();
    }
  },

  async createProducer({ port }) {
    const queues = Array.from({ length: connectionCount }, () => new Queue<Payload>("tasks", { connection: { host, port } }));
    for (const queue of queues) await queue.waitUntilReady();
    return {
      batchConcurrency: connectionCount,
      submitTask: (payload, submitterIndex) => queues[submitterIndex % connectionCount].add("task", payload),
      submitBatch: (payloads, submitterIndex) => queues[submitterIndex].addBulk(payloads.map((data) => ({ name: "task", data }))),
      isComplete: async (taskCount) => (await queues[0].getCompletedCount()) === taskCount,
    };
  },
} satisfies NodeSystem;
