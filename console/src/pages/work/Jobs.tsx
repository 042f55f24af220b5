import { api } from "../../api/client";
import { useLive } from "../../api/queries";
import type { Job } from "../../api/types";
import { commandLine, duration, matches, moment } from "../../format";
import { href } from "../../router";
import { Loaded, Page } from "../../ui/layout";
import { ProjectName, State } from "../../ui/marks";
import { usePages } from "../../ui/pages";
import { Table, type Column } from "../../ui/Table";
import { gpusText } from "./devices";
import { useFilters } from "./Filters";

const pageLength = 200;
const unfinished = ["unfinished", "queued", "running", "suspended"];

const columns: Column<Job>[] = [
  {
    name: "Job",
    cell: ({ id, name }) => (
      <>
        <a className="clipped" href={href("jobs", id)}>
          {name ?? id}
        </a>{" "}
        {name && <small className="minor">{id}</small>}
      </>
    ),
  },
  {
    name: "State",
    cell: ({ state, reason }) => (
      <>
        <State of={state} />{" "}
        {state === "queued" && <small className="minor">{reason.replaceAll("-", " ")}</small>}
      </>
    ),
  },
  { name: "Project", cell: ({ project }) => <ProjectName name={project} /> },
  { name: "User", cell: ({ user }) => user, isMinor: true },
  { name: "GPUs", cell: gpusText, isMinor: true },
  {
    name: "Command",
    cell: ({ command }) => <code className="clipped">{commandLine(command)}</code>,
    isMinor: true,
  },
  { name: "Submitted", cell: (job) => moment(job.submitted_at), isMinor: true },
  { name: "Ran for", kind: "number", cell: (job) => duration(job.elapsed_seconds), isMinor: true },
];

export function Jobs() {
  const { fields, search, state, project, user, isNarrowed } = useFilters([
    ["", "Any"],
    ...unfinished,
    "succeeded",
    "failed",
    "cancelled",
  ]);
  const pages = usePages<string>([state, project, user].join());
  const query = {
    all: !unfinished.includes(state),
    project,
    user,
    limit: pageLength,
    before: pages.before,
  };
  const jobs = useLive(
    ["jobs", query],
    ["jobs"],
    () => api.GET("/v1/jobs", { params: { query } }),
    { refetchInterval: 10_000 },
  );
  const last = jobs.data?.[pageLength - 1];
  const isWanted = (job: Job) =>
    ["", "unfinished", job.state].includes(state) &&
    matches(search, [job.id, job.name, job.user, ...job.command]);
  return (
    <Page
      title="Jobs"
      actions={
        <a className="button primary" href={href("launch")}>
          Launch a job
        </a>
      }
    >
      <div className="panel">
        {fields}
        <Loaded query={jobs}>
          {(page) => (
            <Table
              name="Jobs"
              rows={page.filter(isWanted)}
              columns={columns}
              keyOf={({ id }) => id}
              empty={
                isNarrowed ? (
                  `No job ${last || pages.before ? `among these ${page.length} ` : ""}matches.`
                ) : (
                  <>
                    No job has run yet. <a href={href("launch")}>Launch one</a>.
                  </>
                )
              }
            />
          )}
        </Loaded>
        {pages.buttons(last?.id)}
      </div>
    </Page>
  );
}
