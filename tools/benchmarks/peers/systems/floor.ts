// The lower bound of latency: waybill's client and worker, with go/floor in place of waybill's server.
import { loopbackHost, startDaemon, waitForUrl } from "../processes.ts";
import type { NodeSystem } from "../system.ts";
import waybill, { createToken } from "./waybill.ts";

export default {
  async startServer({ port }) {
    createToken();
    startDaemon(["floor", `${loopbackHost}:${port}`]);
    await waitForUrl(`http://${loopbackHost}:${port}/v1/stats`);
  },
  startWorker: waybill.startWorker,
  createProducer: waybill.createProducer,
} satisfies NodeSystem;
