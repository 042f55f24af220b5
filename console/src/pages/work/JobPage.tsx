import { useJob, useRights } from "../../api/queries";
import type { Job } from "../../api/types";
import { commandLine, counted, duration, memory, moment, rate } from "../../format";
import { href } from "../../router";

import { Facts, Loaded, Page, Panel } from "../../ui/layout";
import { ProjectName, State } from "../../ui/marks";
import { Notice, Warnings } from "../../ui/messages";
import { gpusText } from "./devices";
import { JobActions } from "./JobActions";
import { JobList } from "./JobList";
import { FailedTasks, Story, Used } from "./JobRecord";
import { Log } from "./Log";
import { TerminalPanel } from "./TerminalPanel";
import { UseCharts } from "./UseCharts";

function Output({ job }: { job: Job }) {
  const { mayEnter, mayChange } = useRights(job);
  const { id, state, devices } = job;
  return (
    <>
      {job.attempt > 0 && devices.length > 0 && (
        <UseCharts job={id} devices={devices} isRunning={state === "running"} />
      )}
      {mayEnter && (state === "running" || state === "suspended") && (
        <TerminalPanel job={id} path={`/v1/jobs/${id}/terminal`} isPaused={state === "suspended"} />
      )}
      {mayChange && <Log job={id} isOver={job.finished_at !== null} />}
    </>
  );
}

function Details({ job }: { job: Job }) {
  const { mayChange } = useRights(job);
  const { request, array, tasks } = job;
  const mayRunAgain = mayChange && job.pod === null && job.instance === null;
  return (
    <Page
      title={job.name ?? job.id}
      beside={<State of={job.state} />}
      actions={
        <>
          {mayRunAgain && (
            <a className="button" href={`${href("launch")}?again=${job.id}`}>
              Run again
            </a>
          )}
          <JobActions job={job} />
        </>
      }
    >
      {job.message && <Notice tone={job.state === "failed" ? "bad" : "info"}>{job.message}</Notice>}
      <Warnings
        of={[
          job.state === "suspended" ? null : job.notice,
          job.state === "running" && job.pause_error
            ? `it could not be paused: ${job.pause_error}`
            : null,
          ...job.alerts.map(({ message }) => message),
        ]}
      />
      <div className="split">
        <div className="stack">
          <FailedTasks job={job} />
          {tasks ? (
            <Panel title="Tasks">
              <JobList filter={{ array: job.id, all: true }} empty="It has none." />
            </Panel>
          ) : (
            <Output job={job} />
          )}
        </div>
        <div className="stack">
          <Panel title="Details">
            <Facts
              of={{
                Id: job.id,
                Task: array && !tasks && (
                  <>
                    {array.task} of <a href={href("jobs", array.id)}>{array.id}</a>
                  </>
                ),
                Project: <ProjectName name={job.project} />,
                User: job.user,
                Command: <code>{commandLine(job.command)}</code>,
                Image: job.image,
                Folder: !job.image && job.directory,
                Node: !job.parts?.length && job.node,
                Nodes: job.parts?.length ? job.parts.map((part) => part.node).join(", ") : null,
                Pod: job.pod,
                GPUs: gpusText(job),
                Isolation: job.devices[0]?.isolation?.description,
                Host:
                  job.memory_mib && `${counted(job.cpus ?? 0, "CPU")}, ${memory(job.memory_mib)}`,
                Price: rate(job.credits_per_hour),
                [job.finished_at ? "Cost" : "Cost so far"]: job.cost && counted(job.cost, "credit"),
                Submitted: moment(job.submitted_at),
                "Expected start": job.expected_start_at && moment(job.expected_start_at),
                Started: !tasks && job.started_at && moment(job.started_at),
                "Ran for": !tasks && job.elapsed_seconds !== null && duration(job.elapsed_seconds),
                Begins: !job.started_at && job.begin_at && moment(job.begin_at),
                "Idle for": (job.idle_seconds ?? 0) >= 60 && duration(job.idle_seconds),
                Notify: job.notify.join(", "),
                "Time limit": request.time_seconds && duration(request.time_seconds),
                Attempt: job.attempt > 1 && job.attempt,
                "Exit status": !tasks && job.exit_code,
              }}
            />
          </Panel>
          <Used job={job} />
          {!tasks && <Story job={job.id} />}
        </div>
      </div>
    </Page>
  );
}

export function JobPage({ id }: { id: string }) {
  return <Loaded query={useJob(id)}>{(job) => <Details job={job} />}</Loaded>;
}
