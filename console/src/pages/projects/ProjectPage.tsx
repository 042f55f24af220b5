import { api, at } from "../../api/client";
import { useCaller, useProject } from "../../api/queries";
import type { Project } from "../../api/types";
import { none, number } from "../../format";
import { go, href } from "../../router";
import { Ask } from "../../ui/actions";
import { given } from "../../ui/Field";
import { Figures, Loaded, Page } from "../../ui/layout";
import { QuotaBar } from "../../ui/marks";
import { Notice, Warnings } from "../../ui/messages";
import { Credits } from "./Credits";
import { Ledger } from "./Ledger";
import { budgetText, Members } from "./Members";
import { quotaFields } from "./Projects";
import { Usage } from "./Usage";

function timeText(seconds: number | null | undefined): string {
  if (!seconds) return "";
  if (seconds % 3600 === 0) return `${seconds / 3600}h`;
  return seconds % 60 === 0 ? `${seconds / 60}m` : `${seconds}s`;
}

function Administration({ project }: { project: Project }) {
  const { name, gpu_hours: budget } = project;
  const path = at({ project: name });
  const before = {
    quota: project.quota_is_set ? String(project.quota) : "",
    limit: project.limit_is_set ? String(project.limit) : "",
    weight: String(project.weight),
    gpu_hours: budget ? `${budget.hours}/${budget.period}` : "",
    idle_time: timeText(project.idle_time_seconds),
    max_instance_time: timeText(project.max_instance_time_seconds),
  };
  // Only what was changed, so that a value which follows others goes on doing so.
  const changesIn = (typed: typeof before) =>
    Object.fromEntries(
      Object.entries(typed)
        .filter(([key, text]) => text !== before[key as keyof typeof before])
        .map(([key, text]) => [key, given(text) ?? null]),
    );
  return (
    <>
      <Ask
        label="Change quota"
        title={`Change ${name}`}
        verb="Save"
        fields={{
          quota: {
            ...quotaFields.quota,
            placeholder: name === "default" ? "what no other project has" : "0",
            value: before.quota,
          },
          limit: { ...quotaFields.limit, value: before.limit },
          weight: {
            label: "Weight",
            hint: "Its part of the idle GPUs, against other borrowers.",
            value: before.weight,
          },
          gpu_hours: {
            label: "GPU-hours",
            placeholder: "no budget",
            hint: "Such as 100/week.",
            value: before.gpu_hours,
          },
          idle_time: {
            label: "Idle time",
            placeholder: "none",
            hint: "Work that holds GPUs and is quiet for this long is warned, and then paused.",
            value: before.idle_time,
          },
          max_instance_time: {
            label: "Longest instance",
            placeholder: "no limit",
            hint: "An instance with GPUs is stopped this long after its start.",
            value: before.max_instance_time,
          },
        }}
        run={(typed) => api.PATCH("/v1/projects/{project}", { ...path, body: changesIn(typed) })}
      />
      <Ask
        label="Cancel its jobs"
        title={`Cancel every job of ${name}?`}
        verb="Cancel them all"
        look="danger"
        run={() => api.POST("/v1/job-cancellations", { body: { project: name, all_users: true } })}
      >
        That is every member’s, whether it runs or waits. Instances go on.
      </Ask>
      {name !== "default" && (
        <Ask
          label="Delete"
          title={`Delete ${name}?`}
          look="danger"
          run={() => api.DELETE("/v1/projects/{project}", path).then(() => go("projects"))}
        >
          Its members and credits go. Its entries stay in the ledger.
        </Ask>
      )}
    </>
  );
}

function Details({ project }: { project: Project }) {
  const { administrator } = useCaller();
  const { name, gpu_hours: budget } = project;
  return (
    <Page
      title={name}
      beside={<span className="quiet">{project.department}</span>}
      actions={
        <>
          <a className="button" href={`${href("jobs")}?project=${name}`}>
            Its jobs
          </a>
          {administrator && <Administration project={project} />}
        </>
      }
    >
      <Warnings of={[project.notice, ...(project.may_manage ? (project.warnings ?? []) : [])]} />
      {budgetText(project.own_budget) !== none && (
        <Notice tone="info">Your budget here: {budgetText(project.own_budget)}.</Notice>
      )}
      <Figures
        of={[
          { name: "GPUs allocated", value: number(project.allocated) },
          { name: "Really used", value: number(project.used) },
          { name: "Borrowed", value: number(project.borrowed) },
          {
            name: "Quota",
            value: number(project.quota),
            note:
              project.guarantee < project.quota
                ? `${number(project.guarantee)} guaranteed`
                : undefined,
          },
          { name: "Limit", value: number(project.limit) },
          ...(budget
            ? [
                {
                  name: `GPU-hours this ${budget.period}`,
                  value: number(budget.spent),
                  note: `of ${number(budget.hours)}`,
                },
              ]
            : []),
        ]}
      />
      <QuotaBar project={project} />
      <div className="pair">
        <Credits project={project} />
        <Members project={project} />
      </div>
      <Usage project={name} />
      <Ledger project={name} />
    </Page>
  );
}

export function ProjectPage({ id }: { id: string }) {
  return <Loaded query={useProject(id)}>{(project) => <Details project={project} />}</Loaded>;
}
