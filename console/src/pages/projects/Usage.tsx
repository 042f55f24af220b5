import { answer, api } from "../../api/client";
import { useLive } from "../../api/queries";
import type { Usage as Row } from "../../api/types";
import { number, percent } from "../../format";
import { useFilter } from "../../router";
import { Action } from "../../ui/actions";
import { Chart } from "../../ui/Chart";
import { Field } from "../../ui/Field";
import { Loaded, Panel } from "../../ui/layout";
import { Table, type Column } from "../../ui/Table";
import { download, usageAsCsv } from "./csv";

const day = 86_400;
const seconds = (date: string) => Date.parse(date) / 1000;

const columns: Column<Row>[] = [
  { name: "Day", cell: (row) => row.day },
  { name: "GPU-hours", kind: "number", cell: (row) => number(row.gpu_hours) },
  { name: "Really used", kind: "number", cell: (row) => number(row.used_gpu_hours) },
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
  const period = { project, from: from || undefined, to: to || undefined };
  const usage = useLive(
    ["usage", period],
    ["jobs"],
    () => api.GET("/v1/usage", { params: { query: { ...period, by: "day" } } }),
    { refetchInterval: 30_000 },
  );
  async function exportAll() {
    download(
      `usage-${project ?? "all"}.csv`,
      usageAsCsv(await answer(api.GET("/v1/usage", { params: { query: period } }))),
    );
  }
  return (
    <Panel
      title="Usage by day"
      actions={
        <>
          <Field label="From" type="date" value={from} onChange={setFrom} />
          <Field label="To" type="date" value={to} onChange={setTo} />
          <Action label="Export CSV" run={exportAll} />
        </>
      }
    >
      <Loaded query={usage}>
        {(rows) => (
          <>
            {rows.length > 0 && <ByDay rows={rows} />}
            <Table
              name="Days"
              rows={rows.toReversed()}
              columns={columns}
              keyOf={(row) => row.day ?? ""}
              empty="No GPU was used in this period."
            />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
