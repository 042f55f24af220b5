import { api, Refusal } from "../../api/client";
import type { Project } from "../../api/types";
import { number } from "../../format";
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
};

function save(project: string, member: string, typed: { role: string; limit: string }) {
  const query = { role: typed.role, limit: given(typed.limit) ?? "none" };
  return api.PUT(route, { params: { path: { project, member }, query } });
}

function Actions({ project, member }: { project: string; member: Member }) {
  const { name, role, limit, through = [] } = member;
  return (
    <div className="actions">
      <Ask
        label="Change"
        title={`Change ${name}`}
        verb="Save"
        fields={{
          role: { ...terms.role, value: role },
          limit: { ...terms.limit, value: String(limit ?? "") },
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
