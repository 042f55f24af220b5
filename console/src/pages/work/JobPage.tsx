import { api, at } from "../../api/client";
import { useJob, useRights } from "../../api/queries";
import type { Job } from "../../api/types";
import { commandLine, counted, duration, memory, moment, rate } from "../../format";
import { href } from "../../router";
import { Action, Ask } from "../../ui/actions";
import { Facts, Loaded, Page, Panel } from "../../ui/layout";
import { ProjectName, State } from "../../ui/marks";
import { Notice, Warnings } from "../../ui/messages";
import { gpusText } from "./devices";
import { JobList } from "./JobList";
import { Log } from "./Log";
import { TerminalPanel } from "./TerminalPanel";
import { UseCharts } from "./UseCharts";

function Actions({ job }: { job: Job }) {
  const { mayHalt, mayChange } = useRights(job);
  const path = at({ job: job.id });
  if (job.finished_at || !mayHalt) return null;
  return (
    <>
      {job.can_pause && !job.tasks && (
        <Action label="Pause" run={() => api.POST("/v1/jobs/{job}/suspend", path)} />
      )}
      {job.state === "suspended" && !job.pause?.resumes && !job.tasks && (
        <Action label="Resume" look="primary" run={() => api.POST("/v1/jobs/{job}/resume", path)} />
      )}
      {mayChange && (
        <Ask
          label="Time limit"
          title="Change the time limit"
          verb="Change"
          fields={{
            time: {
              label: "New limit",
              required: true,
              hint: "Such as 4h, or +30m for that much more.",
            },
          }}
          run={(body) => api.PATCH("/v1/jobs/{job}", { ...path, body })}
        />
      )}
      <Ask
        label="Cancel"
        title={`Cancel ${job.id}?`}
        verb="Cancel the job"
        look="danger"
        run={() => api.POST("/v1/jobs/{job}/cancel", path)}
      >
        If it has started, it has {duration(job.request.grace_seconds)} to save its work.
      </Ask>
    </>
  );
}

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
          <Actions job={job} />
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
          {tasks ? (
            <Panel title="Tasks">
              <JobList filter={{ array: job.id, all: true }} empty="It has none." />
            </Panel>
          ) : (
            <Output job={job} />
          )}
        </div>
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
              Node: job.node,
              Pod: job.pod,
              GPUs: gpusText(job),
              Isolation: job.devices[0]?.isolation?.description,
              Host: job.memory_mib && `${counted(job.cpus ?? 0, "CPU")}, ${memory(job.memory_mib)}`,
              Price: rate(job.credits_per_hour),
              [job.finished_at ? "Cost" : "Cost so far"]: job.cost && counted(job.cost, "credit"),
              Submitted: moment(job.submitted_at),
              Started: !tasks && job.started_at && moment(job.started_at),
              "Ran for": !tasks && job.elapsed_seconds !== null && duration(job.elapsed_seconds),
              "Time limit": request.time_seconds && duration(request.time_seconds),
              Attempt: job.attempt > 1 && job.attempt,
              "Exit status": !tasks && job.exit_code,
            }}
          />
        </Panel>
      </div>
    </Page>
  );
}

export function JobPage({ id }: { id: string }) {
  return <Loaded query={useJob(id)}>{(job) => <Details job={job} />}</Loaded>;
}
