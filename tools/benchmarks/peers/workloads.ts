// The workloads, and the systems that run each of them.
import { randomBytes } from "node:crypto";

export const waybillSystems = ["waybill", "waybill-kafka"] as const;
export const systemNames = [...waybillSystems, "graphile", "bullmq", "river", "restate", "floor"] as const;
export const workloadNames = ["bulk", "single", "deliver", "https", "workflow", "latency"] as const;
export type SystemName = (typeof systemNames)[number];
export type WorkloadName = (typeof workloadNames)[number];

export const payloadBytes = 256;
export const singleSubmitterCount = 64;
export const receiverConnectionCount = 64;
export const stepCount = 5;
export const warmUpTaskCount = 50;
/** The idle time before each submit of the latency workload. */
export const idleMs = 10;

interface Workload {
  /** The number of tasks in each submit call. */
  batchSize: number;
  /** Whether each task is a POST to the receiver. */
  scheme?: "http" | "https";
  /** The systems that support the workload, with task counts that take about 10 s on two cores. */
  taskCounts: Partial<Record<SystemName, number>>;
  /** waybill and the fastest peers. */
  defaultSystems: SystemName[];
}

const deliveryTaskCounts = { waybill: 200_000, "waybill-kafka": 150_000, graphile: 80_000, bullmq: 45_000, river: 60_000 };

export const workloads: Record<WorkloadName, Workload> = {
  bulk: {
    batchSize: 1000,
    taskCounts: { waybill: 500_000, "waybill-kafka": 300_000, graphile: 180_000, bullmq: 65_000, river: 100_000 },
    defaultSystems: ["waybill", "waybill-kafka", "graphile", "river"],
  },
  single: {
    batchSize: 1,
    taskCounts: { waybill: 100_000, "waybill-kafka": 80_000, graphile: 8000, bullmq: 45_000, river: 20_000 },
    defaultSystems: ["waybill", "bullmq"],
  },
  deliver: { batchSize: 1000, scheme: "http", taskCounts: deliveryTaskCounts, defaultSystems: ["waybill", "graphile", "river"] },
  https: { batchSize: 1000, scheme: "https", taskCounts: deliveryTaskCounts, defaultSystems: ["waybill", "graphile", "river"] },
  workflow: {
    batchSize: 1,
    taskCounts: { waybill: 30_000, "waybill-kafka": 20_000, restate: 3000 },
    defaultSystems: ["waybill", "restate"],
  },
  latency: {
    batchSize: 1,
    taskCounts: { waybill: 400, "waybill-kafka": 400, graphile: 400, bullmq: 400, river: 400, floor: 400 },
    defaultSystems: ["waybill", "bullmq", "river", "floor"],
  },
};

export interface Payload {
  index: number;
  data: string;
}

const dataLength = payloadBytes - JSON.stringify({ index: 0, data: "" } satisfies Payload).length + 1;
const randomText = randomBytes(2 ** 20).toString("hex");

/** Returns a distinct value whose JSON has `payloadBytes` bytes. */
export function createPayload(index: number): Payload {
  const offset = (index * dataLength) % (randomText.length - dataLength);
  return { index, data: randomText.slice(offset, offset + dataLength - String(index).length) };
}
