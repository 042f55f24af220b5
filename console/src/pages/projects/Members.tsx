import { api, Refusal } from "../../api/client";
import type { Project, Schemas } from "../../api/types";
import { none, number } from "../../format";
import { Ask } from "../../ui/actions";
import { given } from "../../ui/Field";
import { Panel } from "../../ui/layout";
import { Table, type Column } from "../../ui/Table";

type Member = Project["members"][number];

const route = "/v1/projects/{project}/members/{member}";
const terms = {
  role: {
    label: "Role",
    options: ["member", "manager"],
    hint: "A manager changes the members, and may halt others’ work.",
  },
  limit: { label: "Limit", placeholder: "none", hint: "GPUs that each may hold in the project." },
  credits: {
    label: "Credits",
    placeholder: "no budget",
    hint: "What each may spend there, in all.",
  },
  gpu_hours: { label: "GPU-hours", placeholder: "no budget", hint: "For each, such as 20/week." },
};

export function budgetText(budget: Schemas["MemberBudget"] | null | undefined): string {
  const { credits, credits_left: left, gpu_hours: hours } = budget ?? {};
  const parts = [
    credits && `${left?.startsWith("-") ? 0 : number(left)} of ${number(credits)} credits left`,
    hours &&
      `${number(hours.spent)} of ${number(hours.hours)} GPU-hours spent this ${hours.period}`,
  ];
  return parts.filter(Boolean).join(", ") || none;
}

function save(project: string, member: string, typed: Record<keyof typeof terms, string>) {
  const query = {
    role: typed.role,
    limit: given(typed.limit) ?? "none",
    credits: given(typed.credits) ?? "none",
    gpu_hours: given(typed.gpu_hours) ?? "none",
  };
  return api.PUT(route, { params: { path: { project, member }, query } });
}

function Actions({ project, member }: { project: string; member: Member }) {
  const { name, role, limit, budget, through = [] } = member;
  const hours = budget?.gpu_hours;
  return (
    <div className="actions">
      <Ask
        label="Change"
        title={`Change ${name}`}
        verb="Save"
        fields={{
          role: { ...terms.role, value: role },
          limit: { ...terms.limit, value: String(limit ?? "") },
          credits: { ...terms.credits, value: budget?.credits ?? "" },
          gpu_hours: { ...terms.gpu_hours, value: hours ? `${hours.hours}/${hours.period}` : "" },
        }}
        run={(typed) => save(project, name, typed)}
      >
        {through.length > 0 && "They become a member by name, and stay when they leave the group."}
      </Ask>
      <Ask
        label="Remove"
        title={`Remove ${name}?`}
        look="danger"
        run={() => api.DELETE(route, { params: { path: { project, member: name } } })}
      >
        Their work goes on.
        {through.length > 0 &&
          " They join again at their next sign-in, if they are still in the group."}
      </Ask>
    </div>
  );
}

export function Members({ project }: { project: Project }) {
  const columns: Column<Member>[] = [
    {
      name: "Member",
      kind: "text",
      cell: ({ name, through = [] }) => (
        <>
          {name} {through.length > 0 && <small>through {through.join(", ")}</small>}
        </>
      ),
    },
    { name: "Role", cell: ({ role }) => role },
    { name: "Limit", kind: "number", cell: ({ limit }) => number(limit), isMinor: true },
  ];
  if (project.members.some(({ budget }) => budgetText(budget) !== none))
    columns.push({
      name: "Budget",
      kind: "text",
      cell: ({ budget }) => budgetText(budget),
      isMinor: true,
    });
  if (project.may_manage)
    columns.push({
      name: "Actions",
      kind: "actions",
      cell: (member) => <Actions project={project.name} member={member} />,
    });
  const add = (
    <Ask
      label="Add a member"
      title={`Add to ${project.name}`}
      verb="Add"
      fields={{
        member: {
          label: "Who",
          required: true,
          hint: "A user, @GROUP for a group of the server’s, or @oidc:GROUP for one of the sign-in provider’s.",
        },
        ...terms,
      }}
      run={async ({ member, ...typed }) => {
        const present = project.members.find(({ name }) => name === member.trim());
        if (!present) return save(project.name, member.trim(), typed);
        const message = `${present.name} is a ${present.role} already.\nUse Change in their row.`;
        throw new Refusal("invalid-state", message, "member");
      }}
    />
  );
  return (
    <Panel title="Members" actions={project.may_manage && add}>
      <Table
        name="Members"
        rows={project.members}
        columns={columns}
        keyOf={({ name }) => name}
        empty={project.open ? "It is open to every user of the server." : "It has none yet."}
      />
    </Panel>
  );
}
