import { api, at } from "../../api/client";
import { useCaller, useProject } from "../../api/queries";
import type { Project } from "../../api/types";
import { number } from "../../format";
import { go, href } from "../../router";
import { Ask } from "../../ui/actions";
import { given } from "../../ui/Field";
import { Figures, Loaded, Page } from "../../ui/layout";
import { QuotaBar } from "../../ui/marks";
import { Warnings } from "../../ui/messages";
import { Credits } from "./Credits";
import { Ledger } from "./Ledger";
import { Members } from "./Members";
import { quotaFields } from "./Projects";
import { Usage } from "./Usage";

function Administration({ project }: { project: Project }) {
  const { name, gpu_hours: budget } = project;
  const path = at({ project: name });
  const before = {
    quota: project.quota_is_set ? String(project.quota) : "",
    limit: project.limit_is_set ? String(project.limit) : "",
    weight: String(project.weight),
    gpu_hours: budget ? `${budget.hours}/${budget.period}` : "",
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
        }}
        run={(typed) => api.PATCH("/v1/projects/{project}", { ...path, body: changesIn(typed) })}
      />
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
