// Turns measurements into figures, and figures into a Markdown table.
import type { Measurement, Trial } from "./system.ts";
import { stepCount, waybillSystems } from "./workloads.ts";

export interface Figure {
  unit: string;
  value: number;
  isLowerBetter?: boolean;
}

export interface Series {
  trial: Trial;
  /** The figures of each round that succeeded. */
  rounds: Figure[][];
  failureCount: number;
}

/** Uses the nearest rank. */
function getPercentile(values: number[], percentile: number): number {
  return values.toSorted((left, right) => left - right)[Math.ceil((values.length * percentile) / 100) - 1];
}

function getMedian(values: number[]): number {
  const sorted = values.toSorted((left, right) => left - right);
  return (sorted[(values.length - 1) >> 1] + sorted[values.length >> 1]) / 2;
}

const formatNumber = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 }).format;

export function computeFigures({ workload, taskCount }: Trial, measurement: Measurement): Figure[] {
  if ("latenciesMs" in measurement) {
    return [50, 99].map((percentile) => ({ unit: `ms at p${percentile}`, value: getPercentile(measurement.latenciesMs, percentile), isLowerBetter: true }));
  }
  const taskRate = (1000 * taskCount) / measurement.elapsedMs;
  return [workload === "workflow" ? { unit: "steps/s", value: stepCount * taskRate } : { unit: "tasks/s", value: taskRate }];
}

export function formatMeasurement(trial: Trial, measurement: Measurement): string {
  const figures = computeFigures(trial, measurement);
  if ("elapsedMs" in measurement && measurement.serverCpuMs) {
    figures.push({ unit: "µs of server CPU per task", value: (1000 * measurement.serverCpuMs) / trial.taskCount });
  }
  return figures.map(({ unit, value }) => `${formatNumber(value)} ${unit}`).join(", ");
}

export function formatTable(allSeries: Series[]): string {
  const rows = allSeries.flatMap(({ trial, rounds, failureCount }) =>
    (rounds[0] ?? []).map(({ unit, isLowerBetter }, figureIndex) => {
      const values = rounds.map((figures) => figures[figureIndex].value);
      return { ...trial, failureCount, unit, isLowerBetter, values, median: getMedian(values) };
    }),
  );
  const comparedSystems = waybillSystems.filter((name) => rows.some(({ system }) => system === name));
  const header = ["workload", "system", "tasks", "median", "range", ...comparedSystems.map((name) => `speed-up of ${name}`)];
  const body = [...Map.groupBy(rows, ({ workload, unit }) => `${workload} ${unit}`).values()].flatMap((group) =>
    group.map(({ workload, system, taskCount, failureCount, unit, isLowerBetter, values, median }) => {
      const ratios = comparedSystems.map((name) => {
        const compared = group.find((row) => row.system === name);
        if (!compared || name === system) return "";
        return (isLowerBetter ? median / compared.median : compared.median / median).toFixed(2);
      });
      const range = `${formatNumber(Math.min(...values))} to ${formatNumber(Math.max(...values))}${failureCount ? `; ${failureCount} failed` : ""}`;
      return [workload, system, taskCount.toLocaleString("en-US"), `${formatNumber(median)} ${unit}`, range, ...ratios];
    }),
  );
  return [header, header.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
