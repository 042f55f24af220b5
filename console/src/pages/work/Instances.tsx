import { useInstances } from "../../api/queries";
import type { Instance } from "../../api/types";
import { counted, matches, number, rate } from "../../format";
import { href } from "../../router";
import { Loaded, Page } from "../../ui/layout";
import { ProjectName, State } from "../../ui/marks";
import { Table, type Column } from "../../ui/Table";
import { devicesText } from "./devices";
import { useFilters } from "./Filters";

const launch = `${href("launch")}?kind=instance`;

const columns: Column<Instance>[] = [
  {
    name: "Instance",
    cell: ({ id, name }) => (
      <>
        <a href={href("instances", id)}>{name}</a> <small className="minor">{id}</small>
      </>
    ),
  },
  { name: "State", cell: ({ state }) => <State of={state} /> },
  { name: "Project", cell: ({ project }) => <ProjectName name={project} /> },
  { name: "User", cell: ({ user }) => user, isMinor: true },
  { name: "Size", cell: ({ size }) => size, isMinor: true },
  {
    name: "GPUs",
    cell: ({ devices = [], gpus }) =>
      devicesText(devices) ||
      (gpus.length > 0 ? `${counted(gpus.length, "GPU")} reserved` : "none"),
    isMinor: true,
  },
  { name: "Runtime", cell: ({ runtime }) => runtime, isMinor: true },
  {
    name: "Costs now",
    kind: "number",
    cell: (it) => rate(it.present_credits_per_hour),
    isMinor: true,
  },
  { name: "Cost so far", kind: "number", cell: ({ cost }) => number(cost) },
];

export function Instances() {
  const { fields, search, state, project, user, isNarrowed } = useFilters([
    ["", "Any but terminated"],
    "running",
    "suspended",
    "stopped",
    "terminated",
  ]);
  const isWanted = (it: Instance) =>
    (state || it.state) === it.state &&
    (project ?? it.project) === it.project &&
    (user ?? it.user) === it.user &&
    matches(search, [it.id, it.name, it.user, it.size, ...it.command]);
  return (
    <Page
      title="Instances"
      actions={
        <a className="button primary" href={launch}>
          Launch an instance
        </a>
      }
    >
      <div className="panel">
        {fields}
        <Loaded query={useInstances(state === "terminated")}>
          {(instances) => (
            <Table
              name="Instances"
              rows={instances.filter(isWanted)}
              columns={columns}
              keyOf={({ id }) => id}
              empty={
                isNarrowed ? (
                  "No instance matches."
                ) : (
                  <>
                    An instance is a workspace that stays, with or without GPUs.{" "}
                    <a href={launch}>Launch one</a>.
                  </>
                )
              }
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}
