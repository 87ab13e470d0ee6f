// River on PostgreSQL. go/river has its submitters and its worker.
import { getPostgresUrl, startPostgres } from "../postgres.ts";
import { readJsonOutput } from "../processes.ts";
import { certificatePath } from "../receiver.ts";
import type { ExternalSystem } from "../system.ts";
import { idleMs, payloadBytes, receiverConnectionCount, singleSubmitterCount, warmUpTaskCount, workloads } from "../workloads.ts";

export default {
  async measureWorkload({ port, workload, taskCount, receiverUrl }) {
    await startPostgres(port);
    const { batchSize } = workloads[workload];
    const settings = {
      databaseUrl: `${getPostgresUrl(port)}?pool_max_conns=32`,
      workerCount: 2000,
      // A longer cooldown gives larger fetches.
      fetchCooldownMs: workload === "latency" ? 1 : workload === "single" ? 20 : 10,
      fetchPollMs: 20,
      submitterCount: batchSize === 1 ? singleSubmitterCount : 1,
      isLatencyWorkload: workload === "latency",
      batchSize, taskCount, warmUpTaskCount, payloadBytes, idleMs, receiverUrl, receiverConnectionCount,
    };
    return readJsonOutput(["river", JSON.stringify(settings)], { env: { ...process.env, SSL_CERT_FILE: certificatePath } });
  },
} satisfies ExternalSystem;
