// Parses the command line into a list of trials.
import { statfsSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";

import type { Trial } from "./system.ts";
import { systemNames, workloadNames, workloads } from "./workloads.ts";

const usage = `usage: tools/benchmarks/peers/run [OPTION]...

Installs the peers, runs them and waybill in rotation, and prints a Markdown table of medians and
ratios. With the defaults it takes about 10 minutes. It needs Debian 12, Node.js 26 and Go 1.27.
It builds waybill, unless WAYBILL_BIN names the executable.

  --workloads A,B     default: all
  --systems A,B       default: waybill and the fastest peers of each workload
  --rounds N          default: 3
  --tasks N           the task count of every trial; default: enough for about 10 s on two cores
  --kafka HOST:PORT   the broker for waybill-kafka, such as that of \`tools/kafka start\`.
                      Each trial leaves topics named peers-* on it.
  --directory PATH    where each trial stores its temporary data; default: /var/tmp
  --timeout SECONDS   for each trial; default: 300

Workloads. Each task has a distinct payload of 256 bytes.
  bulk       1,000 tasks per call and an empty handler, from the first submit until the last
             outcome is stored
  single     as bulk, with one task per call from 64 submitters
  deliver    as bulk, and each task is a POST to nginx over 64 connections; waybill also signs it
  https      as deliver, over TLS 1.3
  workflow   as single, and each task has five empty durable steps
  latency    from just before a submit until the handler starts, on an idle system

Systems. Each syncs before it acknowledges. The files in systems/ have the peers' tuning.
  waybill         default settings, through the TypeScript client with its random idempotency keys
  waybill-kafka   the same on Kafka
  graphile        Graphile Worker on PostgreSQL; it deletes finished tasks
  bullmq          BullMQ on Redis with appendfsync always
  river           River on PostgreSQL; its submitters and its worker share one Go process
  restate         Restate; workflow only
  floor           a server that only appends to a preallocated file, syncs and replies, behind
                  waybill's client; latency only

A trial fails unless every task has run and the server has stored every outcome.`;

const tmpfsMagic = 0x01021994;

export interface Options {
  /** Those of one round. */
  trials: Trial[];
  roundCount: number;
  directory: string;
  timeoutMs: number;
}

function parseNames<Name extends string>(option: string, text: string, validNames: readonly Name[]): Name[] {
  const names = [...new Set(text.split(","))] as Name[];
  const unknownName = names.find((name) => !validNames.includes(name));
  if (unknownName !== undefined) throw new Error(`--${option} has "${unknownName}"; expected any of ${validNames.join(", ")}`);
  return names;
}

function parseCount(option: string, text: string, maximum: number): number {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > maximum) throw new Error(`--${option} is "${text}"; expected an integer from 1 to ${maximum}`);
  return Number(text);
}

/** Throws for an invalid command line. */
export function parseOptions(): Options {
  const { values } = parseArgs({
    options: {
      workloads: { type: "string", default: workloadNames.join() },
      systems: { type: "string" },
      rounds: { type: "string", default: "3" },
      tasks: { type: "string" },
      kafka: { type: "string" },
      directory: { type: "string", default: "/var/tmp" },
      timeout: { type: "string", default: "300" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) {
    console.log(usage);
    process.exit();
  }
  const systems = values.systems === undefined ? undefined : parseNames("systems", values.systems, systemNames);
  const taskCount = values.tasks === undefined ? undefined : parseCount("tasks", values.tasks, 100_000_000);
  const trials = parseNames("workloads", values.workloads, workloadNames).flatMap((workload) => {
    const { defaultSystems, taskCounts } = workloads[workload];
    return (systems ?? defaultSystems)
      .filter((system) => system in taskCounts && (system !== "waybill-kafka" || values.kafka))
      .map((system) => ({ system, workload, taskCount: taskCount ?? taskCounts[system]!, kafkaBrokers: values.kafka }));
  });
  if (systems?.includes("waybill-kafka") && !values.kafka) throw new Error("--systems waybill-kafka requires --kafka HOST:PORT");
  const unusedSystem = systems?.find((name) => !trials.some(({ system }) => system === name));
  if (unusedSystem) throw new Error(`${unusedSystem} supports none of --workloads ${values.workloads}`);
  const directory = resolve(values.directory);
  if (statfsSync(directory).type === tmpfsMagic) throw new Error(`--directory ${directory} is on tmpfs, where fdatasync does nothing; use a disk`);
  return { trials, directory, roundCount: parseCount("rounds", values.rounds, 1000), timeoutMs: 1000 * parseCount("timeout", values.timeout, 86_400) };
}
