import { useId, useState } from "react";
import { answer, api } from "../../api/client";
import { useCaller, useProjects, useSizes } from "../../api/queries";
import type { Project, Size } from "../../api/types";
import { model } from "../../format";
import { go, useRoute } from "../../router";
import { useChange } from "../../ui/actions";
import { Command } from "../../ui/Command";
import { Choice, Field } from "../../ui/Field";
import { Empty, Loaded, Page, Panel } from "../../ui/layout";
import { Notice, Problem } from "../../ui/messages";
import { Estimator } from "./Estimator";
import { commandOf, instanceOf, jobOf, type Order } from "./order";
import { Outlook } from "./Outlook";
import { isOffered, SizePicker } from "./SizePicker";

interface Editing {
  order: Order;
  edit: (changes: Partial<Order>) => void;
}

function bound({ order, edit }: Editing, key: Exclude<keyof Order, "usesJobImage">) {
  return { value: order[key], onChange: (value: string) => edit({ [key]: value }) };
}

function Work({ projects, ...editing }: Editing & { projects: Project[] }) {
  const { account, home, capabilities } = useCaller();
  const isJob = editing.order.kind === "job";
  const needsImage = !account || (!capabilities.sandbox_instances && !isJob);
  return (
    <>
      <Field
        label="Command"
        isCode
        required={isJob && !editing.order.image.trim()}
        placeholder={isJob ? "python train.py" : "/path/to/jupyter lab --port 8888"}
        hint={
          isJob
            ? "It runs in a plain environment, without your shell’s start-up files. With an image, leave it empty to run the image’s own."
            : "Optional. It is run at each start, without your shell’s start-up files."
        }
        {...bound(editing, "command")}
      />
      <div className="fields">
        <Field
          label="Name"
          required={!isJob}
          placeholder={isJob ? "optional" : "dev"}
          {...bound(editing, "name")}
        />
        <Field
          label="Project"
          options={projects.map(({ name }) => name)}
          {...bound(editing, "project")}
        />
        <Field
          label="Image"
          required={needsImage}
          placeholder={
            needsImage
              ? "debian:12"
              : capabilities.local_callers
                ? "none: the server’s files"
                : "the cluster’s own"
          }
          {...bound(editing, "image")}
        />
        {!needsImage && !editing.order.image && (
          <Field
            label={isJob ? "Folder" : "Home"}
            placeholder={home ?? ""}
            {...bound(editing, "folder")}
          />
        )}
        {isJob && <Field label="Time limit" placeholder="such as 4h" {...bound(editing, "time")} />}
      </div>
    </>
  );
}

function Gpus({ sizes, ...editing }: Editing & { sizes: Size[] }) {
  const { by } = editing.order;
  const offered = sizes.filter(isOffered);
  if (by === "model")
    return <Estimator sizes={sizes} project={editing.order.project} {...bound(editing, "size")} />;
  if (by === "size")
    return (
      <SizePicker
        sizes={offered.toSorted((a, b) => Math.sign(b.gpus) - Math.sign(a.gpus))}
        {...bound(editing, "size")}
      />
    );
  const models = [...new Set(offered.flatMap((size) => size.gpu_model ?? []))];
  return (
    <div className="fields">
      <Field label="GPUs" type="number" placeholder="1" {...bound(editing, "gpus")} />
      <Field
        label="Memory of each"
        placeholder="all, or such as 10GiB"
        {...bound(editing, "gpuMemory")}
      />
      <Field
        label="Model"
        options={[["", "Any"], ...models.map((name): [string, string] => [name, model(name)])]}
        {...bound(editing, "gpuModel")}
      />
    </div>
  );
}

/** Returns the path of its page. */
async function launch(order: Order): Promise<[string, string]> {
  return order.kind === "job"
    ? ["jobs", (await answer(api.POST("/v1/jobs", { body: jobOf(order) }))).id]
    : ["instances", (await answer(api.POST("/v1/instances", { body: instanceOf(order) }))).id];
}

function Form({ projects, first }: { projects: Project[]; first: Project }) {
  const caller = useCaller();
  const kind = useRoute().query.get("kind") === "instance" ? "instance" : "job";
  const [order, setOrder] = useState<Order>({
    kind,
    project: first.name,
    by: "size",
    size: kind === "instance" ? "cpu" : "",
    gpus: "",
    gpuMemory: "",
    gpuModel: "",
    name: "",
    command: "",
    image: "",
    time: "",
    // That account has no home of its own.
    folder: caller.account && caller.account !== caller.user ? (caller.home ?? "") : "",
    usesJobImage: !caller.capabilities.local_callers,
  });
  const start = useChange("Launch", () => launch(order));
  const editing: Editing = {
    order,
    edit: (changes) => setOrder((before) => ({ ...before, ...changes })),
  };
  const sizes = useSizes(order.project);
  const form = useId();
  const ways: [Order["by"], string][] = [
    ["size", "By size"],
    ["model", "By model"],
  ];
  if (order.kind === "job") ways.push(["amount", "By amount"]);
  const canStart = (order.by === "amount" || order.size !== "") && !start.isPending;
  return (
    <div className="split wide">
      <div className="stack">
        <Panel
          title="Work"
          actions={
            <Choice
              label="Kind"
              options={[
                ["job", "Job"],
                ["instance", "Instance"],
              ]}
              value={order.kind}
              onChange={(kind) =>
                editing.edit({ kind, by: order.by === "amount" ? "size" : order.by })
              }
            />
          }
        >
          <p className="quiet">
            {order.kind === "job"
              ? "A job runs one command, and gives its GPUs back when that ends."
              : "An instance stays until you stop it, and keeps its files when it is resized."}
          </p>
          <form
            id={form}
            className="stack"
            onSubmit={(event) => {
              event.preventDefault();
              // Given here, it is not called once the reader has gone elsewhere.
              if (canStart) start.mutate(undefined, { onSuccess: (path) => go(...path) });
            }}
          >
            <Work projects={projects} {...editing} />
          </form>
        </Panel>
        <Panel
          title="GPUs"
          actions={
            <Choice
              label="How to choose"
              options={ways}
              value={order.by}
              onChange={(by) => editing.edit({ by, size: by === "model" ? "" : order.size })}
            />
          }
        >
          {caller.capabilities.pools &&
            sizes.data?.every((size) => size.gpus === 0 || !isOffered(size)) && (
              <Notice tone="info">
                No GPU is in a pool yet. An administrator makes one under Pools.
              </Notice>
            )}
          <Loaded query={sizes}>{(listed) => <Gpus sizes={listed} {...editing} />}</Loaded>
        </Panel>
      </div>
      <div className="sticky">
        <Panel title="Before you start">
          <Outlook
            order={order}
            project={projects.find(({ name }) => name === order.project) ?? first}
          />
          <button form={form} className="primary" aria-disabled={!canStart}>
            {start.isPending ? "Starting…" : `Launch ${order.kind}`}
          </button>
          {start.isPending && order.image && (
            <small>An image that is new here is pulled first.</small>
          )}
          <Problem error={start.error} />
          <h3>The same from a terminal</h3>
          <Command text={commandOf(order)} />
        </Panel>
      </div>
    </div>
  );
}

export function Launch() {
  const caller = useCaller();
  return (
    <Page title="Launch">
      <Loaded query={useProjects()}>
        {(projects) => {
          const first = projects.find(({ name }) => name === caller.project) ?? projects[0];
          return first ? (
            <Form projects={projects} first={first} />
          ) : (
            <Empty>
              You are in no project. Ask an administrator or a project’s manager to add{" "}
              {caller.user}.
            </Empty>
          );
        }}
      </Loaded>
    </Page>
  );
}
