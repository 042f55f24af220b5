import { api, at } from "../../api/client";
import { holdings, useCaller, useLive } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { counted, memory, number } from "../../format";
import { href } from "../../router";
import { Action, Ask } from "../../ui/actions";
import { given } from "../../ui/Field";
import { Facts, Loaded, Page, Panel } from "../../ui/layout";
import { ProjectName, State } from "../../ui/marks";
import { Table, type Column } from "../../ui/Table";
import { notifyOptions } from "../launch/fields";
import { budgetText } from "../projects/Members";

type User = Schemas["User"];

const route = "/v1/users/{user}";

const columns: Column<Schemas["UserSummary"]>[] = [
  {
    name: "User",
    cell: ({ name, removed }) => (
      <>
        <a href={href("users", encodeURIComponent(name))}>{name}</a>{" "}
        {removed && <State of="removed" />}
      </>
    ),
  },
  { name: "GPUs", kind: "number", cell: ({ allocated }) => number(allocated) },
  { name: "Jobs", kind: "number", cell: (user) => user.job_count },
  { name: "Instances", kind: "number", cell: (user) => user.instance_count },
];

export function Users() {
  const users = useLive(["users"], [...holdings, "users"], () => api.GET("/v1/users"));
  return (
    <Page title="Users">
      <div className="panel">
        <Loaded query={users}>
          {(all) => (
            <Table
              name="Users"
              rows={all}
              columns={columns}
              keyOf={({ name }) => name}
              empty="Nobody has work here, or is a member of a project."
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}

function Actions({ user }: { user: User }) {
  const caller = useCaller();
  const path = at({ user: user.name });
  const events = user.notify.join(",") || "none";
  return (
    <>
      <Ask
        label="Notifications"
        title="What to be told of jobs that do not say"
        verb="Save"
        fields={{
          notify: { label: "Notify", options: notifyOptions(events), value: events },
          notify_to: {
            label: "Send to",
            hint: "A mail address, or a webhook that the operator allows.",
            value: user.notify_to ?? "",
          },
        }}
        run={({ notify, notify_to: to }) =>
          api.PATCH(route, {
            ...path,
            body: {
              notify,
              notify_to: to === (user.notify_to ?? "") ? undefined : (given(to) ?? null),
            },
          })
        }
      />
      {caller.administrator && user.removed && (
        <Action
          label="Readmit"
          run={() => api.PATCH(route, { ...path, body: { readmit: true } })}
        />
      )}
      {caller.administrator && caller.user !== user.name && (
        <Ask
          label="Remove"
          title={`Remove ${user.name}?`}
          look="danger"
          fields={{
            disks: {
              label: "Their instances’ disks",
              options: [
                ["keep", "Keep them"],
                ["delete", "Delete them for good"],
              ],
            },
          }}
          run={({ disks }) =>
            api.DELETE(route, {
              params: { ...path.params, query: { delete_disks: disks === "delete" } },
            })
          }
        >
          Their jobs and instances end, and their GPUs, tokens, keys and memberships go.
        </Ask>
      )}
    </>
  );
}

function Holdings({ user: { jobs, instances, gpus } }: { user: User }) {
  const rows = [
    ...jobs.map((job) => ({ ...job, name: job.id, link: href("jobs", job.id), what: "a job" })),
    ...instances.map((instance) => ({
      ...instance,
      link: href("instances", instance.id),
      what: `an instance, with ${memory(instance.disk_mib)} of disk`,
    })),
    ...gpus.map((gpu) => ({ ...gpu, name: gpu.id, link: href("gpus"), what: "a flexible GPU" })),
  ];
  return (
    <Table
      name="Holdings"
      rows={rows}
      keyOf={({ id }) => id}
      empty="They hold nothing."
      columns={[
        { name: "Name", cell: ({ name, link }) => <a href={link}>{name}</a> },
        { name: "State", cell: ({ state }) => <State of={state} /> },
        { name: "Project", cell: ({ project }) => <ProjectName name={project} />, isMinor: true },
        { name: "What", kind: "text", cell: ({ what }) => what, isMinor: true },
      ]}
    />
  );
}

const memberships: Column<User["projects"][number]>[] = [
  { name: "Project", cell: ({ name }) => <ProjectName name={name} /> },
  { name: "Role", cell: ({ role }) => role, isMinor: true },
  { name: "GPU limit", kind: "number", cell: ({ limit }) => number(limit), isMinor: true },
  { name: "Credits spent", kind: "number", cell: (project) => number(project.credits_spent) },
  { name: "Budget", kind: "text", cell: ({ budget }) => budgetText(budget) },
];

function Details({ user }: { user: User }) {
  return (
    <Page
      title={user.name}
      beside={user.removed && <State of="removed" />}
      actions={<Actions user={user} />}
    >
      <div className="split">
        <div className="stack">
          <Panel title="Holds">
            <Holdings user={user} />
          </Panel>
          <Panel title="Can use">
            <Table
              name="Projects"
              rows={user.projects}
              columns={memberships}
              keyOf={({ name }) => name}
              empty="They are in no project."
            />
          </Panel>
        </div>
        <Panel title="Details">
          <Facts
            of={{
              Uid: user.uid,
              GPUs: number(user.allocated),
              Notify: user.notify.join(", "),
              "Send to": user.notify_to,
              Tokens: user.tokens.join(", "),
              "Access keys": user.access_keys.join(", "),
              "Registry logins": user.registry_logins.join(", "),
              "Signed in": counted(user.sessions, "browser"),
            }}
          />
        </Panel>
      </div>
    </Page>
  );
}

export function UserPage({ id }: { id: string }) {
  const user = useLive(["user", id], [...holdings, "users", "ledger"], () =>
    api.GET(route, at({ user: decodeURIComponent(id) })),
  );
  return <Loaded query={user}>{(found) => <Details user={found} />}</Loaded>;
}
