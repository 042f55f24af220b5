import type { ReactNode } from "react";
import type { operations } from "../../../generated/api";
import { api } from "../../api/client";
import { useLive } from "../../api/queries";
import type { Job } from "../../api/types";
import { commandLine, counted, duration, moment, number } from "../../format";
import { href, useFilter } from "../../router";
import { Loaded } from "../../ui/layout";
import { ProjectName, State } from "../../ui/marks";
import { usePages } from "../../ui/pages";
import { Table, type Column } from "../../ui/Table";
import { gpusText } from "./devices";

type Filter = NonNullable<operations["listJobs"]["parameters"]["query"]>;

const pageLength = 100;

/** The array that a row stands for, if it stands for a whole one. */
const wholeOf = ({ array }: Job) => (array?.states ? array : undefined);

function Name({ job }: { job: Job }) {
  const [open, setOpen] = useFilter("open");
  const whole = wholeOf(job);
  const id = whole?.id ?? job.id;
  const task = job.array && !whole ? `[${job.array.task}]` : "";
  const name = job.name ?? job.array?.id;
  return (
    <span className={task && "task"}>
      <a className="clipped" href={href("jobs", id)}>
        {name ? name + task : id}
      </a>{" "}
      {(job.name || task) && <small className="minor">{id}</small>}{" "}
      {whole && (
        <button
          type="button"
          className="opener"
          aria-expanded={open === id}
          onClick={() => setOpen(open === id ? "" : id)}
        >
          {counted(whole.size, "task")}
        </button>
      )}
    </span>
  );
}

function Standing({ job }: { job: Job }) {
  const { state, reason } = job;
  const states = wholeOf(job)?.states;
  if (states)
    return Object.entries(states).map(([each, count]) => (
      <div key={each}>
        {number(count)} <State of={each} />
      </div>
    ));
  return (
    <>
      <State of={state} />{" "}
      {(state === "queued" || reason === "stranded") && (
        <small className="minor">{reason.replaceAll("-", " ")}</small>
      )}
      {job.expected_start_at && (
        <div>
          <small>expected {moment(job.expected_start_at)}</small>
        </div>
      )}
    </>
  );
}

const columns: Column<Job>[] = [
  { name: "Job", cell: (job) => <Name job={job} /> },
  { name: "State", cell: (job) => <Standing job={job} /> },
  { name: "Project", cell: ({ project }) => <ProjectName name={project} />, isMinor: true },
  { name: "User", cell: ({ user }) => user, isMinor: true },
  { name: "GPUs", cell: gpusText, isMinor: true },
  {
    name: "Command",
    cell: ({ command }) => <code className="clipped">{commandLine(command)}</code>,
    isMinor: true,
  },
  { name: "Submitted", cell: (job) => moment(job.submitted_at), isMinor: true },
  {
    name: "Ran for",
    kind: "number",
    cell: (job) => duration(wholeOf(job) ? null : job.elapsed_seconds),
    isMinor: true,
  },
  { name: "Cost", kind: "number", cell: (job) => number((wholeOf(job) ?? job).cost) },
];

function useJobs(filter: Filter, enabled = true) {
  const query = { ...filter, limit: pageLength };
  return useLive(["jobs", query], ["jobs"], () => api.GET("/v1/jobs", { params: { query } }), {
    refetchInterval: 5000,
    enabled,
  });
}

/** The server searches and filters. With `fold`, an array is one row, which opens. */
export function JobList({ filter, empty }: { filter: Filter; empty: ReactNode }) {
  const pages = usePages();
  const [open] = useFilter("open");
  const jobs = useJobs({ ...filter, before: pages.before });
  const opened = useJobs({ ...filter, fold: false, array: open }, open !== "");
  const tasks = open && !opened.isPlaceholderData ? (opened.data ?? []) : [];
  const keyOf = (job: Job) => wholeOf(job)?.id ?? job.id;
  const last = jobs.data?.[pageLength - 1];
  return (
    <>
      <Loaded query={jobs}>
        {(page) => (
          <Table
            name="Jobs"
            rows={page.flatMap((job) => (keyOf(job) === open ? [job, ...tasks] : [job]))}
            columns={columns}
            keyOf={keyOf}
            empty={empty}
          />
        )}
      </Loaded>
      {tasks.length === pageLength && (
        <small>
          Only the last {pageLength} tasks are shown. <a href={href("jobs", open)}>{open}</a> has
          them all.
        </small>
      )}
      {pages.buttons(last && keyOf(last))}
    </>
  );
}
