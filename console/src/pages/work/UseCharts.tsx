import { useState } from "react";
import { api } from "../../api/client";
import { useLive } from "../../api/queries";
import type { Device } from "../../api/types";
import { memory, percent } from "../../format";
import { Chart } from "../../ui/Chart";
import { Choice } from "../../ui/Field";
import { Empty, Loaded, Panel } from "../../ui/layout";

export function UseCharts({
  job,
  devices,
  isRunning,
}: {
  job: string;
  devices: Device[];
  isRunning: boolean;
}) {
  const [span, setSpan] = useState("1h");
  const history = useLive(
    ["job-history", job, span],
    [],
    () => api.GET("/v1/jobs/{job}/history", { params: { path: { job }, query: { span } } }),
    { refetchInterval: 5000 },
  );
  const total = devices.reduce((sum, device) => sum + device.memory_mib, 0);
  return (
    <Panel
      title="GPU use"
      actions={
        <Choice
          label="Period"
          options={[
            ["1h", "Hour"],
            ["2d", "2 days"],
            ["92d", "3 months"],
          ]}
          value={span}
          onChange={setSpan}
        />
      }
    >
      <Loaded query={history}>
        {({ points }) => {
          const last = points.at(-1);
          if (!last)
            return (
              <Empty>
                There is no reading in this period. One is taken every 10 s while it runs.
              </Empty>
            );
          const times = points.map(({ at }) => at);
          // The last reading is how things stand only while it is new, and in the finest steps.
          const isNow = isRunning && span === "1h" && history.dataUpdatedAt / 1000 - last.at < 40;
          const held = isNow
            ? `Memory: ${memory((total * last.memory_percent) / 100)} of ${memory(total)}`
            : `Memory over time, of ${memory(total)}`;
          const busy = isNow
            ? `Utilisation: ${percent(last.utilization_percent)}`
            : "Utilisation over time";
          return (
            <div className="pair">
              <div>
                <h3>{held}</h3>
                <Chart
                  summary={held}
                  unit=" GiB"
                  top={total / 1024}
                  times={times}
                  lines={[
                    {
                      name: "Memory",
                      look: "area",
                      values: points.map((point) => (total * point.memory_percent) / 102_400),
                    },
                  ]}
                />
              </div>
              <div>
                <h3>{busy}</h3>
                <Chart
                  summary={busy}
                  unit="%"
                  top={100}
                  times={times}
                  lines={[
                    {
                      name: "Busy",
                      look: "area",
                      colour: "second",
                      values: points.map((point) => point.utilization_percent),
                    },
                  ]}
                />
              </div>
            </div>
          );
        }}
      </Loaded>
    </Panel>
  );
}
