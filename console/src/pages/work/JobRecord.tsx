// What a job used, and what happened to it.

import { api, at } from "../../api/client";
import { useLive } from "../../api/queries";
import type { Job } from "../../api/types";
import { duration, memory, moment, number, percent } from "../../format";
import { href } from "../../router";
import { Facts, Panel } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { asSentence } from "../../ui/wording";

type Figure = "peak_gpu_memory_mib" | "mean_gpu_percent" | "peak_memory_mib" | "cpu_seconds";

export function Used({ job: { usage, suggested_flags: flags } }: { job: Job }) {
  const of = (key: Figure, asText: (value: number) => string) => {
    const spread = usage.spread?.[key];
    if (!spread) return usage[key] === null ? null : asText(usage[key]);
    const [least, most] = [asText(spread.min), asText(spread.max)];
    return least === most
      ? `${most} a task`
      : `${least} to ${most}, median ${asText(spread.median)}`;
  };
  const facts = {
    "Peak GPU memory": of("peak_gpu_memory_mib", memory),
    "Mean GPU use": of("mean_gpu_percent", percent),
    "Peak host memory": of("peak_memory_mib", memory),
    "CPU time": of("cpu_seconds", (time) => (time < 60 ? `${number(time)}s` : duration(time))),
    "Less would have done": flags.length > 0 && <code>{flags.join(" ")}</code>,
  };
  if (!Object.values(facts).some(Boolean)) return null;
  return (
    <Panel title="What it used">
      <Facts of={facts} />
    </Panel>
  );
}

export function FailedTasks({ job: { failed_tasks: tasks = [] } }: { job: Job }) {
  if (tasks.length === 0) return null;
  return (
    <Panel title="Failed tasks">
      <Table
        name="Failed tasks"
        rows={tasks}
        keyOf={({ id }) => id}
        empty=""
        columns={[
          { name: "Task", cell: ({ id, task }) => <a href={href("jobs", id)}>{task}</a> },
          { name: "Why it failed", kind: "text", cell: ({ message }) => asSentence(message) },
        ]}
      />
    </Panel>
  );
}

export function Story({ job }: { job: string }) {
  const standing = useLive(["why", job], ["jobs"], () =>
    api.GET("/v1/jobs/{job}/why", at({ job })),
  );
  return (
    <Panel title="Story">
      <ol className="rows">
        {standing.data?.story.map(({ at: time, event, message }, place) => (
          <li key={place}>
            <span>
              <strong>{event}</strong> {message}
            </span>
            <small>{moment(time)}</small>
          </li>
        ))}
      </ol>
    </Panel>
  );
}
