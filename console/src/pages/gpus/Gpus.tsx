import { api } from "../../api/client";
import { useCaller, useGpuCatalog, useGpus, useProjects } from "../../api/queries";
import { counted, model } from "../../format";
import { Ask } from "../../ui/actions";
import { given } from "../../ui/Field";
import { Empty, Loaded, Page } from "../../ui/layout";
import { FlexibleGpu } from "./FlexibleGpu";

function Allocate() {
  const caller = useCaller();
  const offers = (useGpuCatalog().data ?? []).filter(({ cards }) => cards > 0);
  const projects = (useProjects().data ?? []).map(({ name }) => name);
  if (offers.length === 0 || projects.length === 0) return null;
  return (
    <Ask
      label="Allocate"
      title="Allocate a flexible GPU"
      look="primary"
      fields={{
        model: {
          label: "Model",
          required: true,
          options: offers.map((it): [string, string] => [
            it.model,
            `${model(it.model)} (${counted(it.cards, "card")})`,
          ]),
        },
        gpu_memory: {
          label: "Memory",
          placeholder: "a whole card",
          hint: "Such as 10GiB for a share or a partition, or a MIG profile such as 1g.10gb.",
        },
        project: {
          label: "Project",
          required: true,
          options: projects,
          value: projects.find((name) => name === caller.project),
        },
      }}
      run={({ model, gpu_memory: memory, project }) =>
        api.POST("/v1/gpus", {
          body: {
            model,
            project,
            [/^\s*\d+g\./i.test(memory) ? "mig" : "gpu_memory"]: given(memory),
          },
        })
      }
    >
      It counts against the project’s quota, and is charged for, until it is released.
    </Ask>
  );
}

export function Gpus() {
  return (
    <Page title="Flexible GPUs" actions={<Allocate />}>
      <div className="panel">
        <Loaded query={useGpus()}>
          {(gpus) =>
            gpus.length > 0 ? (
              gpus.map((gpu) => <FlexibleGpu key={gpu.id} gpu={gpu} />)
            ) : (
              <Empty>
                A flexible GPU is reserved for a project, and can move between its instances. Your
                projects have none.
              </Empty>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}
