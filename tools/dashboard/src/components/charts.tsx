// Throughput, failures, backlog and latency over a span of time.
import { get } from "../lib/api";
import { compact, formatDuration } from "../lib/format";
import { usePolling } from "../lib/polling";
import { type Query, useQuery } from "../lib/router";
import type { Stats } from "../lib/types";
import { Chart, type Line } from "../ui/chart";
import { Card, Choice, Loaded } from "../ui/layout";

/** The server's series has 60 buckets. */
const bucketsMs = new Map([["10m", 10_000], ["1h", 60_000], ["6h", 360_000], ["24h", 1_440_000], ["7d", 10_080_000]]);

const [blue, green, red, amber, violet] = ["#4c6ef5", "#2f9e6e", "#e5484d", "#d9890b", "#9c5bd8"];
const mean = (sum: number, amount: number) => (amount ? sum / amount : null);

const charts: { title: string; unit?: string; format?: (value: number) => string; lines: Line[] }[] = [
  {
    title: "Throughput",
    lines: [
      { label: "Submitted", colour: blue, value: (point) => point.submitted },
      { label: "Restarted", colour: amber, value: (point) => point.restarted },
      { label: "Done", colour: green, value: (point) => point.done },
    ],
  },
  {
    title: "Failures",
    lines: [
      { label: "Failed attempts", colour: amber, value: (point) => point.failures },
      { label: "Failed tasks", colour: red, value: (point) => point.failed },
      { label: "Aborted", colour: violet, value: (point) => point.aborted },
    ],
  },
  { title: "Backlog", unit: "unfinished tasks", lines: [{ label: "Unfinished", colour: blue, value: (point) => point.backlog }] },
  {
    title: "Latency",
    unit: "mean of attempts",
    format: formatDuration,
    lines: [
      { label: "Wait to start", colour: amber, value: (point) => mean(point.wait_ms, point.attempts) },
      { label: "Run time", colour: blue, value: (point) => mean(point.run_ms, point.outcomes) },
    ],
  },
];

export function Charts({ filter }: { filter: Query }) {
  const { span: requestedValue } = useQuery();
  const span = bucketsMs.has(requestedValue) ? requestedValue : "10m";
  const bucket_ms = bucketsMs.get(span)!;
  const live = usePolling(() => get<Stats>("stats", { ...filter, bucket_ms }), [filter, span]);
  return (
    <>
      <header class="section-head">
        <h2>Activity</h2>
        <Choice parameter="span" options={[...bucketsMs.keys()]} selectedValue={span} look="segments" />
      </header>
      <Loaded live={live}>
        {({ series }) => (
          <div class="grid">
            {charts.map(({ title, unit = `per ${formatDuration(bucket_ms)}`, format, lines }) => (
              <Card key={title} title={title} aside={<span class="muted">{unit}</span>}>
                <Chart points={series![0].points} lines={lines} format={format ?? compact} />
              </Card>
            ))}
          </div>
        )}
      </Loaded>
    </>
  );
}
