import { answer, api } from "../../api/client";
import { useLive } from "../../api/queries";
import type { Usage as Row } from "../../api/types";
import { none, number, percent } from "../../format";
import { useFilter } from "../../router";
import { Action } from "../../ui/actions";
import { Chart } from "../../ui/Chart";
import { Field } from "../../ui/Field";
import { Loaded, Panel } from "../../ui/layout";
import { Table, type Column } from "../../ui/Table";
import { download, usageAsCsv } from "./csv";

const day = 86_400;
const seconds = (date: string) => Date.parse(date) / 1000;

const groupings = {
  day: "Day",
  month: "Month",
  department: "Department",
  project: "Project",
  user: "User",
  job: "Job",
};
type Grouping = keyof typeof groupings;

const columns: Column<Row>[] = [
  { name: "GPU-hours", kind: "number", cell: (row) => number(row.gpu_hours) },
  { name: "Really used", kind: "number", cell: (row) => number(row.used_gpu_hours) },
  {
    name: "Memory filled",
    kind: "number",
    cell: ({ memory_gpu_hours: filled, gpu_hours: held }) =>
      percent(filled !== null && held > 0 ? (100 * filled) / held : null),
    isMinor: true,
  },
  { name: "Busy", kind: "number", cell: (row) => percent(row.busy_percent), isMinor: true },
  {
    name: "Reserved, unused",
    kind: "number",
    cell: (row) => number(row.reserved_gpu_hours),
    isMinor: true,
  },
  { name: "Credits", kind: "number", cell: (row) => number(row.credits) },
];

function ByDay({ rows }: { rows: Row[] }) {
  const byTime = new Map(rows.map((row) => [seconds(row.day ?? ""), row]));
  const last = Math.max(...byTime.keys());
  const first = Math.min(...byTime.keys(), last - 13 * day);
  const times = Array.from({ length: (last - first) / day + 1 }, (_, index) => first + index * day);
  const of = (key: "gpu_hours" | "used_gpu_hours") =>
    times.map((time) => byTime.get(time)?.[key] ?? 0);
  return (
    <Chart
      summary="GPU-hours by day, as in the table below"
      isDaily
      times={times}
      lines={[
        { name: "Allocated", look: "bars", values: of("gpu_hours") },
        { name: "Really used", look: "bars", colour: "second", values: of("used_gpu_hours") },
      ]}
    />
  );
}

/** Of all the caller's projects, unless one is named. */
export function Usage({ project }: { project?: string }) {
  const [from, setFrom] = useFilter(
    "from",
    new Date(Date.now() - 30 * day * 1000).toISOString().slice(0, 10),
  );
  const [to, setTo] = useFilter("to");
  const [chosen, setBy] = useFilter("by", "day");
  const by = Object.hasOwn(groupings, chosen) ? (chosen as Grouping) : "day";
  const period = { project, from: from || undefined, to: to || undefined };
  const usage = useLive(
    ["usage", period, by],
    ["jobs"],
    () => api.GET("/v1/usage", { params: { query: { ...period, by } } }),
    { refetchInterval: 30_000 },
  );
  async function exportAll() {
    const keys: (keyof Row)[] = by === "day" ? ["day", "project", "user", "model"] : [by];
    const query = { ...period, by: keys.join(",") };
    download(
      `usage-${project ?? "all"}.csv`,
      usageAsCsv(await answer(api.GET("/v1/usage", { params: { query } })), keys),
    );
  }
  return (
    <Panel
      title={`Usage by ${by}`}
      actions={
        <>
          <Field label="Group by" options={Object.entries(groupings)} value={by} onChange={setBy} />
          <Field label="From" type="date" value={from} onChange={setFrom} />
          <Field label="To" type="date" value={to} onChange={setTo} />
          <Action label="Export CSV" run={exportAll} />
        </>
      }
    >
      <Loaded query={usage}>
        {(rows) => (
          <>
            {rows[0]?.day && <ByDay rows={rows} />}
            <Table
              name={`${groupings[by]}s`}
              rows={by === "day" || by === "month" || by === "job" ? rows.toReversed() : rows}
              columns={[{ name: groupings[by], cell: (row) => row[by] || none }, ...columns]}
              keyOf={(row) =>
                [row.day, row.month, row.department, row.project, row.user, row.job].join()
              }
              empty="No GPU was used in this period."
            />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
