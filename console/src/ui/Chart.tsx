import { useEffect, useRef } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { number } from "../format";
import { useIsDark } from "./theme";

export interface Line {
  name: string;
  /** Null where nothing is known. */
  values: (number | null)[];
  look?: "area" | "dashed" | "bars";
  colour?: "accent" | "second";
}

interface Props {
  /** What it shows, for those who cannot see it. */
  summary: string;
  /** Seconds since 1970. */
  times: number[];
  lines: Line[];
  unit?: string;
  /** The axis reaches at least this. */
  top?: number;
  /** The times are days' beginnings in UTC, each with a day's room around it. */
  isDaily?: boolean;
}

type Shape = Pick<Props, "unit" | "top" | "isDaily"> & { lines: Omit<Line, "values">[] };

const height = 170;
const day = 86_400;
const days = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  timeZone: "UTC",
});

const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** No finer than the step between them needs. */
function timeTicks(ticks: number[], step: number): string[] {
  const date = { month: "short", day: "numeric" } as const;
  const long = (ticks.at(-1) ?? 0) - (ticks[0] ?? 0) > day / 2;
  const parts =
    step >= day
      ? date
      : long
        ? ({ weekday: "short", hour: "numeric" } as const)
        : ({ timeStyle: step < 60 ? "medium" : "short" } as const);
  return ticks.map((time) => new Date(time * 1000).toLocaleString(undefined, parts));
}

/** At least a minute. uPlot would give a lone point months. */
function spanOf(times: ArrayLike<number>): [number, number] {
  const last = times[times.length - 1] ?? 0;
  return [Math.min(times[0] ?? 0, last - 60), last];
}

function optionsFor(
  { lines, unit = "", top = 0, isDaily }: Shape,
  element: HTMLElement,
): uPlot.Options {
  const style = getComputedStyle(element);
  const colour = (name: string) => style.getPropertyValue(`--${name}`);
  const axis = {
    stroke: colour("quiet"),
    font: `11px ${style.fontFamily}`,
    ticks: { show: false },
    grid: { stroke: colour("line"), width: 1 },
  };
  const shown = (value: number | null) => (value === null ? "" : number(value) + unit);
  const dayOf = (time: number | null) => (time === null ? "" : days.format(time * 1000));
  const daily: uPlot.Axis = {
    incrs: [day, 2 * day, 7 * day, 14 * day, 28 * day],
    values: (_, ticks) => ticks.map(dayOf),
    space: 60,
  };
  return {
    width: element.clientWidth,
    height,
    padding: [10, 34, 0, 0],
    cursor: { drag: { x: false }, y: false },
    scales: {
      x: isDaily
        ? { time: false, range: (_, first, last) => [first - day / 2, last + day / 2] }
        : { range: ({ data: [times] }) => spanOf(times) },
      y: { range: (_, _least, most) => [0, (most > top ? most * 1.08 : top) || 1] },
    },
    axes: [
      {
        ...axis,
        space: 100,
        grid: { show: false },
        size: 26,
        values: (_, ticks, _axis, _space, step) => timeTicks(ticks, step),
        ...(isDaily && daily),
      },
      { ...axis, size: 58, values: (_, ticks) => ticks.map(shown) },
    ],
    series: [
      {
        label: " ",
        value: (_, time) => (isDaily || time === null ? dayOf(time) : moments.format(time * 1000)),
      },
      ...lines.map(({ name, look, colour: which = "accent" }): uPlot.Series => ({
        label: name,
        stroke: colour(which),
        width: look === "bars" ? 0 : 2,
        fill: look === "bars" ? colour(which) : look === "area" ? `${colour(which)}22` : undefined,
        dash: look === "dashed" ? [5, 5] : undefined,
        paths: look === "bars" ? uPlot.paths.bars?.({ size: [0.7, 40] }) : undefined,
        points: { show: (plot) => look !== "bars" && plot.data[0].length === 1 },
        value: (_, value) => shown(value),
      })),
    ],
  };
}

export function Chart({ summary, times, lines, ...rest }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const isDark = useIsDark();
  // As text, so that the plot is made again only when its shape really changes.
  const shape = JSON.stringify({
    ...rest,
    lines: lines.map((line) => ({ ...line, values: undefined })),
  });
  useEffect(() => {
    const box = element.current;
    if (!box) return;
    const made = (plot.current = new uPlot(
      optionsFor(JSON.parse(shape) as Shape, box),
      undefined,
      box,
    ));
    const watcher = new ResizeObserver(() => made.setSize({ width: box.clientWidth, height }));
    watcher.observe(box);
    return () => {
      watcher.disconnect();
      made.destroy();
    };
  }, [shape, isDark]);
  useEffect(() => plot.current?.setData([times, ...lines.map(({ values }) => values)]));
  return <div className="chart" ref={element} role="img" aria-label={summary} />;
}
