import { api, at } from "../../api/client";
import { useGpus, useInstance, useJob, useRights, useSizes } from "../../api/queries";
import type { Instance } from "../../api/types";
import { commandLine, counted, memory, moment, rate } from "../../format";
import { go, href } from "../../router";
import { Action, Ask } from "../../ui/actions";
import { Facts, Loaded, Page, Panel } from "../../ui/layout";
import { ProjectName, State } from "../../ui/marks";
import { Notice, Problem, Warnings } from "../../ui/messages";
import { FlexibleGpu } from "../gpus/FlexibleGpu";
import { gpusOf, isOffered } from "../launch/SizePicker";
import { devicesText } from "./devices";
import { Log } from "./Log";
import { TerminalPanel } from "./TerminalPanel";
import { UseCharts } from "./UseCharts";
import { WebPort } from "./WebPort";

function Resize({ instance }: { instance: Instance }) {
  const sizes = (useSizes(instance.project).data ?? []).filter(
    (size) => isOffered(size) && size.name !== instance.size,
  );
  const options = sizes.map((size): [string, string] => [
    size.name,
    `${size.name} · ${gpusOf(size)} · ${rate(size.credits_per_hour)}`,
  ]);
  const restart = instance.state !== "stopped";
  return (
    <Ask
      label="Resize"
      title={`Resize ${instance.name}`}
      verb={restart ? "Resize and restart" : "Resize"}
      fields={{
        size: {
          label: "New size",
          required: true,
          options: [[instance.size, `${instance.size} (now)`], ...options],
        },
      }}
      run={({ size }) =>
        api.POST("/v1/instances/{instance}/resize", {
          ...at({ instance: instance.id }),
          body: { size, restart },
        })
      }
    >
      Its files are kept.
      {restart &&
        " Its programs are ended. If it could not start on the new size, it goes on as it is."}
    </Ask>
  );
}

function Actions({ instance }: { instance: Instance }) {
  const { mayHalt, mayChange } = useRights(instance);
  const { state, name } = instance;
  const path = at({ instance: instance.id });
  if (!mayHalt || state === "terminated") return null;
  return (
    <>
      {state === "stopped" && mayChange && (
        <Action
          label="Start"
          look="primary"
          run={() => api.POST("/v1/instances/{instance}/start", path)}
        />
      )}
      {instance.can_pause && (
        <Action label="Pause" run={() => api.POST("/v1/instances/{instance}/suspend", path)} />
      )}
      {state === "suspended" && (
        <Action
          label="Resume"
          look="primary"
          run={() => api.POST("/v1/instances/{instance}/resume", path)}
        />
      )}
      {state !== "stopped" && (
        <Ask
          label="Stop"
          title={`Stop ${name}?`}
          run={() => api.POST("/v1/instances/{instance}/stop", path)}
        >
          Its programs are ended. Its files are kept, and its GPUs stay reserved.
        </Ask>
      )}
      {mayChange && <Resize instance={instance} />}
      {mayChange && (
        <Ask
          label="Delete"
          title={`Delete ${name}?`}
          look="danger"
          run={() => api.DELETE("/v1/instances/{instance}", path).then(() => go("instances"))}
        >
          Its own disk and snapshots are erased. Folders of the server’s that it uses are not.
        </Ask>
      )}
    </>
  );
}

/** Why it is paused, or has yet to start. */
function Standing({ job }: { job: string }) {
  const message = useJob(job).data?.message;
  return message && <Notice tone="info">{message}</Notice>;
}

function Details({ instance }: { instance: Instance }) {
  const { mayEnter, mayChange } = useRights(instance);
  const { id, job, state, devices = [] } = instance;
  const gpus = (useGpus().data ?? []).filter((gpu) => gpu.instance === id);
  const canEnter = mayEnter && (state === "running" || instance.pause?.cause === "idle");
  const isVm = instance.runtime === "vm";
  const isWaiting = state === "suspended" || state === "pending";
  return (
    <Page
      title={instance.name}
      beside={<State of={state} />}
      actions={<Actions instance={instance} />}
    >
      <Problem error={instance.error} />
      {isWaiting && job ? <Standing job={job} /> : <Warnings of={instance.warnings} />}
      <div className="split">
        <div className="stack">
          {job && devices.length > 0 && !isVm && (
            <UseCharts job={job} devices={devices} isRunning={state === "running"} />
          )}
          {job && mayEnter && (state === "running" || state === "suspended") && (
            <TerminalPanel
              key={`terminal of ${job}`}
              job={job}
              path={`/v1/instances/${id}/${isVm ? "console" : "terminal"}`}
              isSerial={isVm}
              isPaused={!canEnter}
            />
          )}
          {job && mayChange && (isVm || instance.command.length > 0) && (
            <Log key={job} job={job} isOver={state === "stopped" || state === "terminated"} />
          )}
          <Panel title="Flexible GPUs">
            {gpus.map((gpu) => (
              <FlexibleGpu key={gpu.id} gpu={gpu} />
            ))}
            {gpus.length === 0 && (
              <p className="quiet">
                It has none. Resize it to a size with GPUs, or <a href={href("gpus")}>attach one</a>
                .
              </p>
            )}
          </Panel>
        </div>
        <div className="stack">
          {canEnter && <WebPort instance={instance} />}
          <Panel title="Details">
            <Facts
              of={{
                Id: id,
                Project: <ProjectName name={instance.project} />,
                User: instance.user,
                Size: instance.size,
                Host: `${counted(instance.vcpus, "vCPU")}, ${memory(instance.memory_mib)}`,
                GPUs: devicesText(devices),
                Runtime: instance.runtime,
                Image: instance.image,
                Disk: instance.disk_mib && memory(instance.disk_mib),
                Command: instance.command.length > 0 && (
                  <code>{commandLine(instance.command)}</code>
                ),
                Published: instance.ports
                  .map((it) => `${it.address}:${it.host_port} → ${it.port}`)
                  .join(", "),
                "Cost so far": instance.cost && counted(instance.cost, "credit"),
                Running: rate(instance.credits_per_hour),
                Stopped: rate(instance.reserved_credits_per_hour),
                Created: moment(instance.created_at),
              }}
            />
          </Panel>
        </div>
      </div>
    </Page>
  );
}

export function InstancePage({ id }: { id: string }) {
  return <Loaded query={useInstance(id)}>{(instance) => <Details instance={instance} />}</Loaded>;
}
