import { api, at } from "../../api/client";
import { holdings, useCaller, useLive, useProjects } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { counted, timeHint } from "../../format";
import { Ask } from "../../ui/actions";
import { given, givenNumber, type FieldSpec } from "../../ui/Field";
import { Loaded, Page } from "../../ui/layout";
import { ProjectName, State } from "../../ui/marks";
import { Warnings } from "../../ui/messages";
import { Table, type Column } from "../../ui/Table";

type Window = Schemas["Reservation"];

export const windowFields = {
  start: { label: "Start", hint: timeHint },
  duration: { label: "Duration", hint: "Such as 2h." },
  repeat: {
    label: "Repeat",
    options: [
      ["", "Never"],
      ["weekly", "Weekly"],
    ],
  },
} satisfies Record<string, FieldSpec>;

function Purpose({ of: { project, node, reason } }: { of: Window }) {
  if (project) return <ProjectName name={project} isLink={false} />;
  return (
    <>
      a drain of {node} {reason && <q>{reason}</q>}
    </>
  );
}

function Delete({ name }: { name: string }) {
  if (!useCaller().administrator) return null;
  return (
    <Ask
      label="Delete"
      title={`Delete ${name}?`}
      look="danger"
      run={() => api.DELETE("/v1/reservations/{reservation}", at({ reservation: name }))}
    >
      Its cards are open to everybody again.
    </Ask>
  );
}

const columns: Column<Window>[] = [
  { name: "Name", cell: ({ name }) => <strong>{name}</strong> },
  { name: "For", kind: "text", cell: (window) => <Purpose of={window} /> },
  { name: "Keeps", cell: ({ gpus }) => counted(gpus, "card"), isMinor: true },
  { name: "State", cell: ({ state }) => <State of={state} />, isMinor: true },
  {
    name: "When",
    kind: "text",
    cell: ({ when, repeat }) => (repeat ? `${when}, and ${repeat}` : when),
  },
  { name: "Actions", kind: "actions", cell: ({ name }) => <Delete name={name} /> },
];

function Create() {
  const projects = useProjects().data ?? [];
  return (
    <Ask
      label="New reservation"
      title="New reservation"
      verb="Reserve"
      look="primary"
      fields={{
        name: { label: "Name", required: true },
        project: { label: "Project", options: projects.map(({ name }) => name) },
        gpus: { label: "GPUs", type: "number", placeholder: "1" },
        gpu_model: { label: "Model", placeholder: "any" },
        start: { ...windowFields.start, required: true },
        duration: { ...windowFields.duration, required: true },
        repeat: windowFields.repeat,
      }}
      run={({ name, gpus, gpu_model, repeat, ...rest }) =>
        api.POST("/v1/reservations", {
          body: {
            ...rest,
            name: name.trim(),
            gpus: givenNumber(gpus) ?? 1,
            gpu_model: given(gpu_model),
            repeat: given(repeat),
          },
        })
      }
    >
      Until then, other jobs use the cards if they will end in time or can be paused.
    </Ask>
  );
}

/** Reservations and planned drains. */
export function Windows() {
  const { administrator } = useCaller();
  const windows = useLive(["reservations"], [...holdings, "reservations", "samples"], () =>
    api.GET("/v1/reservations"),
  );
  return (
    <Page title="Reservations" actions={administrator && <Create />}>
      <Warnings
        of={(windows.data ?? []).flatMap(({ name, warnings }) =>
          (warnings ?? []).map((warning) => `${name}: ${warning}`),
        )}
      />
      <div className="panel">
        <Loaded query={windows}>
          {(all) => (
            <Table
              name="Reservations"
              rows={all}
              columns={columns}
              keyOf={({ name }) => name}
              empty="No cards are kept for a class or a deadline, and no drain is planned."
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}
