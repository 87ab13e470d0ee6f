// Graphile Worker on PostgreSQL, with its local queue and batched completions.
import { Logger, makeWorkerUtils, run } from "graphile-worker";

import { getPostgresUrl, startPostgres } from "../postgres.ts";
import type { NodeSystem } from "../system.ts";
import type { Payload } from "../workloads.ts";

const localQueueSize = 2000;
const logger = new Logger(() => (level, message) => {
  if (level === "error") console.error(message);
});

export default {
  startServer: ({ port }) => startPostgres(port),

  async startWorker({ port, workload, receiverUrl }, handleTask) {
    // Without a refetch delay, every single submit would cause a fetch.
    const fetchOptions = workload === "single"
      ? { pollInterval: 50, localQueue: { size: localQueueSize, refetchDelay: { durationMs: 20, threshold: localQueueSize - 1 } } }
      : { localQueue: { size: localQueueSize } };
    const worker = {
      ...fetchOptions,
      logger,
      connectionString: getPostgresUrl(port),
      maxPoolSize: 25,
      concurrentJobs: receiverUrl ? 200 : 24,
      completeJobBatchDelay: workload === "latency" ? 0 : 10,
      failJobBatchDelay: 0,
    };
    await run({ preset: { worker }, crontab: "", taskList: { task: (payload) => handleTask(payload as Payload) } });
  },

  async createProducer({ port }) {
    const utilities = await makeWorkerUtils({ logger, connectionString: getPostgresUrl(port), maxPoolSize: 8 });
    return {
      batchConcurrency: 2,
      submitTask: (payload) => utilities.addJob("task", payload),
      submitBatch: (payloads) => utilities.addJobs(payloads.map((payload) => ({ identifier: "task", payload }))),
      // A job's row is deleted only when it succeeds.
      async isComplete() {
        const { rows } = await utilities.withPgClient((client) => client.query("SELECT max(id) AS id FROM graphile_worker._private_jobs"));
        return rows[0].id === null;
      },
    };
  },
} satisfies NodeSystem;
