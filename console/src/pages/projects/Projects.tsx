import { api } from "../../api/client";
import { useCaller, useProjects } from "../../api/queries";
import type { Project } from "../../api/types";
import { number } from "../../format";
import { go } from "../../router";
import { Ask } from "../../ui/actions";
import { given } from "../../ui/Field";
import { Loaded, Page } from "../../ui/layout";
import { ProjectName, QuotaBar } from "../../ui/marks";
import { Table, type Column } from "../../ui/Table";
import { Usage } from "./Usage";

export const quotaFields = {
  quota: { label: "Quota", hint: "GPUs that it is entitled to at once, such as 4 or 0.5." },
  limit: {
    label: "Limit",
    placeholder: "its quota",
    hint: "Over its quota, it borrows idle GPUs up to this.",
  },
};

const columns: Column<Project>[] = [
  { name: "Project", cell: ({ name }) => <ProjectName name={name} /> },
  { name: "Holding", cell: (project) => <QuotaBar project={project} />, isMinor: true },
  { name: "Allocated", kind: "number", cell: ({ allocated }) => number(allocated) },
  { name: "Borrowed", kind: "number", cell: ({ borrowed }) => number(borrowed), isMinor: true },
  { name: "Used", kind: "number", cell: ({ used }) => number(used) },
  { name: "Quota", kind: "number", cell: ({ quota }) => number(quota) },
  { name: "Limit", kind: "number", cell: ({ limit }) => number(limit), isMinor: true },
  {
    name: "Credits",
    kind: "number",
    cell: ({ credits, notice }) => (
      <span className={notice ? "bad" : undefined} title={notice ?? undefined}>
        {number(credits)}
      </span>
    ),
    isMinor: true,
  },
  {
    name: "Members",
    kind: "number",
    cell: ({ open, members }) => (open ? "open" : members.length),
    isMinor: true,
  },
];

export function Projects() {
  const { administrator, user } = useCaller();
  const create = (
    <Ask
      label="New project"
      title="New project"
      verb="Create"
      look="primary"
      fields={{ name: { label: "Name", required: true }, ...quotaFields }}
      run={({ name, quota, limit }) =>
        api
          .POST("/v1/projects", {
            body: { name: name.trim(), quota: given(quota), limit: given(limit) },
          })
          .then(() => go("projects", name.trim()))
      }
    />
  );
  return (
    <Page title="Projects" actions={administrator && create}>
      <div className="panel">
        <Loaded query={useProjects()}>
          {(projects) => (
            <Table
              name="Projects"
              rows={projects}
              columns={columns}
              keyOf={({ name }) => name}
              empty={`You are in no project. Ask an administrator or a project’s manager to add ${user}.`}
            />
          )}
        </Loaded>
      </div>
      <Usage />
    </Page>
  );
}
