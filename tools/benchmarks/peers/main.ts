// Runs each trial in a new process, once per round. Progress goes to stderr, and the table to stdout.
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";

import { type Options, parseOptions } from "./options.ts";
import { readJsonOutput, stopProcesses, waitUntil } from "./processes.ts";
import { computeFigures, formatMeasurement, formatTable, type Series } from "./report.ts";
import type { Measurement, Trial } from "./system.ts";

/** Restate always checks for updates, so its trial runs in a network namespace with only loopback. */
const networkIsolation = ["unshare", "--net", ...(process.getuid!() === 0 ? [] : ["--map-root-user"]), "sh", "-c", 'ip link set dev lo up; exec "$0" "$@"'];

/** Omits the variables that would override waybill's defaults. */
function buildEnvironment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("WAYBILL_"));
  const executable = resolve(process.env.WAYBILL_BIN || join(process.env.WAYBILL_BUILD!, "waybill"));
  return { ...Object.fromEntries(inherited), WAYBILL_BIN: executable, NODE_ENV: "production" };
}

async function runTrial(trial: Trial, { directory, timeoutMs }: Options): Promise<Measurement> {
  const cwd = mkdtempSync(join(directory, "waybill-peers-"));
  const command = [process.execPath, join(import.meta.dirname, "trial.ts"), JSON.stringify(trial)];
  const startTime = performance.now();
  try {
    // PostgreSQL may run as another user.
    chmodSync(cwd, 0o711);
    return await readJsonOutput(trial.system === "restate" ? [...networkIsolation, ...command] : command, { cwd, env: buildEnvironment(), timeout: timeoutMs });
  } catch (error) {
    throw performance.now() - startTime < timeoutMs ? error : new Error(`the tasks did not complete within --timeout ${timeoutMs / 1000}`);
  } finally {
    // After a failure the servers may still be exiting, and rmSync stops silently at a file that they remove.
    await waitUntil(() => {
      rmSync(cwd, { recursive: true, force: true, maxRetries: 10 });
      return !existsSync(cwd);
    });
  }
}

/** Each round starts a workload with another system. */
function rotateSystems(allSeries: Series[], roundIndex: number): Series[] {
  return [...Map.groupBy(allSeries, ({ trial }) => trial.workload).values()].flatMap((group) =>
    group.map((_, index) => group[(index + roundIndex) % group.length]),
  );
}

/** After SIGINT or SIGTERM, the series have the trials that have completed. */
async function runRounds(options: Options): Promise<Series[]> {
  let isInterrupted = false;
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.on(signal, () => {
      isInterrupted = true;
      process.exitCode = 130;
      void stopProcesses();
    });
  }
  const allSeries = options.trials.map((trial): Series => ({ trial, rounds: [], failureCount: 0 }));
  for (let roundIndex = 0; roundIndex < options.roundCount; roundIndex++) {
    for (const series of rotateSystems(allSeries, roundIndex)) {
      const { trial } = series;
      const label = `round ${roundIndex + 1} of ${options.roundCount}, ${trial.workload}, ${trial.system}`;
      try {
        const measurement = await runTrial(trial, options);
        series.rounds.push(computeFigures(trial, measurement));
        console.error(`${label}: ${formatMeasurement(trial, measurement)}`);
      } catch (error) {
        if (isInterrupted) return allSeries;
        console.error(`${label}: FAILED: ${(error as Error).message}`);
        series.failureCount++;
        process.exitCode = 1;
      }
      if (isInterrupted) return allSeries;
    }
  }
  return allSeries;
}

let options: Options;
try {
  options = parseOptions();
} catch (error) {
  console.error(`${(error as Error).message}\nSee tools/benchmarks/peers/run --help.`);
  process.exit(2);
}
const systems = new Set(options.trials.map(({ system }) => system));
if (spawnSync(join(import.meta.dirname, "install"), [...systems], { stdio: ["inherit", 2, 2] }).status !== 0) process.exit(1);
console.log(formatTable(await runRounds(options)));
