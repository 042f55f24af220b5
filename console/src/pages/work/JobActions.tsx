import { api, at } from "../../api/client";
import { useCaller, useRights } from "../../api/queries";
import type { Job } from "../../api/types";
import { duration } from "../../format";
import { Action, Ask } from "../../ui/actions";
import { given } from "../../ui/Field";

function Retry({ job }: { job: Job }) {
  const asBefore = { placeholder: "as before" };
  return (
    <Ask
      label="Retry"
      title={job.tasks ? "Retry the failed tasks" : `Retry ${job.id}`}
      fields={{
        gpu_memory: { label: "GPU memory", ...asBefore },
        memory: { label: "Host memory", ...asBefore },
        time: { label: "Time limit", ...asBefore },
      }}
      run={({ gpu_memory, memory, time }) =>
        api.POST("/v1/jobs/{job}/retry", {
          ...at({ job: job.id }),
          body: { gpu_memory: given(gpu_memory), memory: given(memory), time: given(time) },
        })
      }
    >
      It keeps its id, and jobs that were cancelled for waiting on it wait again. It runs in a plain
      environment, without your shell’s variables.
    </Ask>
  );
}

function Queueing({ job }: { job: Job }) {
  const path = at({ job: job.id });
  if (job.held_by)
    return <Action label="Release" run={() => api.POST("/v1/jobs/{job}/release", path)} />;
  if (job.state === "queued")
    return <Action label="Hold" run={() => api.POST("/v1/jobs/{job}/hold", path)} />;
  if (job.attached) return null;
  return (
    <Ask
      label="Requeue"
      title={`Requeue ${job.id}?`}
      run={() => api.POST("/v1/jobs/{job}/requeue", path)}
    >
      It is ended, and starts from the beginning when its turn comes.
    </Ask>
  );
}

export function JobActions({ job }: { job: Job }) {
  const { user } = useCaller();
  const { mayHalt, mayChange } = useRights(job);
  const path = at({ job: job.id });
  const isSubmitted = job.pod === null && job.instance === null;
  const hasFailed = job.finished_at ? job.state !== "succeeded" : Boolean(job.failed_tasks?.length);
  const retry = isSubmitted && hasFailed && job.user === user && <Retry job={job} />;
  if (job.finished_at || !mayHalt) return retry;
  return (
    <>
      {retry}
      {job.can_pause && !job.tasks && (
        <Action label="Pause" run={() => api.POST("/v1/jobs/{job}/suspend", path)} />
      )}
      {job.state === "suspended" &&
        (!job.pause?.resumes || job.pause.cause === "idle") &&
        !job.tasks && (
          <Action
            label="Resume"
            look="primary"
            run={() => api.POST("/v1/jobs/{job}/resume", path)}
          />
        )}
      {isSubmitted && <Queueing job={job} />}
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
