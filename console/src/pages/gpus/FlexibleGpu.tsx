import { answer, api, at, Refusal } from "../../api/client";
import { useCaller, useInstances } from "../../api/queries";
import type { Gpu } from "../../api/types";
import { model, rate, slice } from "../../format";
import { href } from "../../router";
import { Action, Ask } from "../../ui/actions";
import { ProjectName } from "../../ui/marks";
import { showRefusal } from "../../ui/refusals";

const steps: Gpu["state"][] = ["allocated", "attaching", "attached", "detaching"];

/** A reboot completes no step: only a stop does. */
async function stopAndStart(instance: string): Promise<void> {
  const path = at({ instance });
  let now = await answer(api.POST("/v1/instances/{instance}/stop", path));
  while (!now.settled) now = await answer(api.GET("/v1/instances/{instance}/wait", path));
  if (now.error) throw new Refusal(now.error.code, now.error.message);
  // The stop has completed the step, so the dialog that asked is about to go.
  await api
    .POST("/v1/instances/{instance}/start", path)
    .catch((error: Error) => showRefusal("Start", error));
}

function InWords({ gpu }: { gpu: Gpu }) {
  const instance = gpu.instance && (
    <a href={href("instances", gpu.instance)}>{gpu.instance_name}</a>
  );
  switch (gpu.state) {
    case "allocated":
      return <>It is reserved for the project. Until it is attached, jobs may borrow it.</>;
    case "attaching":
      return (
        <>
          <strong>It waits for {instance} to stop</strong>, and is its device from the next start.
        </>
      );
    case "attached":
      return gpu.in_use ? (
        <>{instance} is using it.</>
      ) : (
        <>It is a device of {instance}, which will have it when it runs.</>
      );
    case "detaching":
      return (
        <>
          <strong>It waits for {instance} to stop</strong>, and then goes back to the project.
        </>
      );
  }
}

function Attach({ gpu }: { gpu: Gpu }) {
  const caller = useCaller();
  const instances = (useInstances().data ?? []).filter(
    (it) => it.project === gpu.project && (caller.administrator || it.user === caller.user),
  );
  if (instances.length === 0)
    return <small>To attach it, launch an instance in {gpu.project}.</small>;
  return (
    <Ask
      label="Attach"
      title={`Attach ${gpu.id}`}
      look="primary"
      fields={{
        instance: {
          label: "Instance",
          required: true,
          options: instances.map((it): [string, string] => [it.id, `${it.name} (${it.state})`]),
        },
      }}
      run={(body) => api.POST("/v1/gpus/{gpu}/attach", { ...at({ gpu: gpu.id }), body })}
    >
      A stopped instance has it at once. One that runs has it once it has stopped.
    </Ask>
  );
}

function Actions({ gpu }: { gpu: Gpu }) {
  const path = at({ gpu: gpu.id });
  const detach = () => api.POST("/v1/gpus/{gpu}/detach", path);
  const { instance, state } = gpu;
  const { administrator, user } = useCaller();
  const holder = useInstances().data?.find(({ id }) => id === instance);
  if (!gpu.may_change) return null;
  if (!instance) {
    return (
      <>
        <Attach gpu={gpu} />
        <Ask
          label="Release"
          title={`Release ${gpu.id}?`}
          look="danger"
          run={() => api.DELETE("/v1/gpus/{gpu}", path)}
        >
          The project stops paying for it, and others may reserve it.
        </Ask>
      </>
    );
  }
  if (!administrator && holder?.user !== user) return null;
  if (state === "attached") return <Action label="Detach" run={detach} />;
  return (
    <>
      <Ask
        label={`Restart ${gpu.instance_name}`}
        title={`Stop and start ${gpu.instance_name}?`}
        verb="Stop and start"
        look="primary"
        run={() => stopAndStart(instance)}
      >
        Its programs are ended. Its files are kept.
      </Ask>
      <Action
        label="Undo"
        run={
          state === "attaching"
            ? detach
            : () => api.POST("/v1/gpus/{gpu}/attach", { ...path, body: { instance } })
        }
      />
    </>
  );
}

export function FlexibleGpu({ gpu }: { gpu: Gpu }) {
  return (
    <article className="flexible" aria-label={gpu.id}>
      <div>
        <strong>
          {model(gpu.model)}, {slice(gpu)}
        </strong>
        <small>
          {gpu.id} · <ProjectName name={gpu.project} />
        </small>
        <small>
          {gpu.in_use
            ? rate(gpu.credits_per_hour)
            : `${rate(gpu.reserved_credits_per_hour)} while unused`}
        </small>
      </div>
      <div>
        <ol className="life" aria-label="Life cycle">
          {steps.map((step) => (
            <li
              key={step}
              className={step.endsWith("ing") ? "passing" : undefined}
              aria-current={step === gpu.state ? "step" : undefined}
            >
              {step}
            </li>
          ))}
        </ol>
        <p role="status">
          <InWords gpu={gpu} />
        </p>
      </div>
      <div className="actions">
        <Actions gpu={gpu} />
      </div>
    </article>
  );
}
