// The interface between a trial and the modules in systems/.
import type { Payload, SystemName, WorkloadName } from "./workloads.ts";

/** One run of one workload on one system. */
export interface Trial {
  system: SystemName;
  workload: WorkloadName;
  taskCount: number;
  kafkaBrokers?: string;
}

export interface TrialContext extends Trial {
  /** The loopback port for the system's server. */
  port: number;
  /** Set if each task is a POST. */
  receiverUrl?: string;
}

/** `serverCpuMs` is measured only for waybill. */
export type Measurement = { elapsedMs: number; serverCpuMs?: number } | { latenciesMs: number[] };

export type TaskHandler = (payload: Payload) => void | Promise<void>;

export interface Producer {
  /** The number of concurrent `submitBatch` calls. */
  batchConcurrency: number;
  submitTask(payload: Payload, submitterIndex: number): Promise<unknown>;
  submitBatch?(payloads: Payload[], submitterIndex: number): Promise<unknown>;
  /** Whether the server has stored the success of all `taskCount` tasks. */
  isComplete(taskCount: number): Promise<boolean>;
}

/** A system with a Node.js client. driver.ts measures it. */
export interface NodeSystem {
  /** Set if the server sends each POST itself, without a worker. */
  hasBuiltInDelivery?: boolean;
  startServer(context: TrialContext): Promise<void>;
  /** Runs in the worker process. */
  startWorker(context: TrialContext, handleTask: TaskHandler): Promise<void>;
  createProducer(context: TrialContext): Promise<Producer>;
  getServerCpuMs?(): number;
}

/** A system whose client is in another language, with a driver of its own. */
export interface ExternalSystem {
  measureWorkload(context: TrialContext): Promise<Measurement>;
}

/** Imports only that system's libraries. */
export async function loadSystem(name: SystemName): Promise<NodeSystem | ExternalSystem> {
  return (await import(`./systems/${name === "waybill-kafka" ? "waybill" : name}.ts`)).default;
}
