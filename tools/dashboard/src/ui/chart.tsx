import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import type { Point } from "../lib/types";

export interface Line {
  label: string;
  /** A six-digit hex colour that is legible in both themes. */
  colour: string;
  value: (point: Point) => number | null;
}

interface ChartProps {
  points: Point[];
  lines: Line[];
  format: (value: number) => string;
}

const height = 170;
const wholeSteps = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();
const clock = (seconds: number, options: Intl.DateTimeFormatOptions) =>
  new Date(seconds * 1000).toLocaleString(undefined, { hourCycle: "h23", ...options });

function plotOptions({ lines, format }: ChartProps, width: number): uPlot.Options {
  const font = `11px ${getComputedStyle(document.body).fontFamily}`;
  const axis = { stroke: "#7d8594", font, ticks: { show: false } };
  const tick = (seconds: number, step: number) =>
    clock(seconds, step >= 86_400 ? { month: "short", day: "numeric" } : { timeStyle: step < 60 ? "medium" : "short" });
  return {
    width,
    height,
    padding: [8, 16, 0, 0],
    cursor: { y: false, drag: { x: false }, sync: { key: "charts" } },
    scales: { y: { range: (_plot, _min, max) => [0, max * 1.1 || 1] } },
    axes: [
      { ...axis, size: 24, space: 80, grid: { show: false }, values: (_plot, at, _axis, _space, step) => at.map((time) => tick(time, step)) },
      { ...axis, size: 50, space: 24, grid: { stroke: "#7d859426", width: 1 }, values: (_plot, at) => at.map(format), incrs: wholeSteps },
    ],
    series: [
      { value: (_plot, time) => (time ? clock(time, { dateStyle: "short", timeStyle: "medium" }) : "") },
      ...lines.map(({ label, colour }): uPlot.Series => ({
        label,
        stroke: colour,
        fill: `${colour}14`,
        width: 1.75,
        spanGaps: true,
        points: { size: 3, space: 1000, show: (plot, line) => [...plot.data[line]].filter((value) => value != null).length === 1 },
        value: (_plot, value) => (value == null ? "" : format(value)),
      })),
    ],
  };
}

export function Chart(props: ChartProps) {
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);

  useLayoutEffect(() => {
    const frame = element.current!;
    const made = (plot.current = new uPlot(plotOptions(props, frame.clientWidth), undefined, frame));
    const observer = new ResizeObserver(() => made.setSize({ width: frame.clientWidth, height }));
    observer.observe(frame);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, []);

  useLayoutEffect(() => {
    const times = props.points.map(({ at }) => Date.parse(at) / 1000);
    plot.current!.setData([times, ...props.lines.map(({ value }) => props.points.map(value))]);
  }, [props.points]);

  return <div class="chart" ref={element} />;
}
