import { useId } from "react";
import { answer, api, at } from "../../api/client";
import { useCaller, useLive, useProjects, useSizes } from "../../api/queries";
import type { Project, Schemas, Size } from "../../api/types";
import { go, useKept, useRoute } from "../../router";
import { useChange } from "../../ui/actions";
import { Command } from "../../ui/Command";
import { Choice } from "../../ui/Field";
import { Empty, Loaded, Page, Panel } from "../../ui/layout";
import { Notice, Problem } from "../../ui/messages";
import { complaintOf } from "../../ui/wording";
import { Estimator } from "./Estimator";
import { Amount, labelsOf, Work, type Editing } from "./fields";
import { asBefore, commandOf, instanceOf, jobOf, noModel, type Order } from "./order";
import { Outlook, rehearse, usePreview, Verdict } from "./Outlook";
import { isOffered, SizePicker } from "./SizePicker";

function Gpus(props: Editing & { sizes: Size[] }) {
  const { sizes, order, edit } = props;
  if (order.by === "model") return <Estimator {...props} />;
  if (order.by === "amount") return <Amount {...props} />;
  return (
    <SizePicker
      sizes={sizes.filter(isOffered).toSorted((a, b) => Math.sign(b.gpus) - Math.sign(a.gpus))}
      value={order.size}
      onChange={(size) => edit({ size })}
    />
  );
}

/** Returns the path of its page. */
async function launch(order: Order): Promise<[string, string]> {
  await rehearse(order);
  return order.kind === "job"
    ? ["jobs", (await answer(api.POST("/v1/jobs", { body: jobOf(order) }))).id]
    : ["instances", (await answer(api.POST("/v1/instances", { body: instanceOf(order) }))).id];
}

function Form({
  projects,
  first,
  again,
}: {
  projects: Project[];
  first: Project;
  again?: Schemas["NewJob"];
}) {
  const caller = useCaller();
  const kind = useRoute().query.get("kind") === "instance" ? "instance" : "job";
  const [order, setOrder] = useKept<Order>(`order of ${caller.user}`, {
    kind,
    project: first.name,
    by: "size",
    size: kind === "instance" ? "cpu" : "",
    gpus: "",
    gpu_memory: "",
    gpu_model: "",
    name: "",
    command: "",
    image: "",
    time: "",
    begin: "",
    retries: "",
    notify: "",
    // That account has no home of its own.
    directory: caller.account && caller.account !== caller.user ? (caller.home ?? "") : "",
    usesJobImage: !caller.capabilities.local_callers,
    model: noModel,
    ...(again && asBefore(again)),
  });
  const start = useChange("Launch", () => launch(order));
  const isWhole = order.by === "amount" || order.size !== "";
  const preview = usePreview(order, isWhole);
  const complaint = complaintOf(start.error ?? preview.error, labelsOf(order, caller));
  function edit(changes: Partial<Order>) {
    setOrder((before) => ({ ...before, ...changes }));
    start.forgetError();
  }
  const editing: Editing = { order, edit, complaint };
  const sizes = useSizes(order.project);
  const form = useId();
  const ways: [Order["by"], string][] = [
    ["size", "By size"],
    ["model", "By model"],
  ];
  if (order.kind === "job") ways.push(["amount", "By amount"]);
  const canStart = isWhole && !start.isPending;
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
              onChange={(kind) => edit({ kind, by: order.by === "amount" ? "size" : order.by })}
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
              if (canStart) start.start((path) => go(...path));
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
              onChange={(by) => edit({ by, size: by === "model" ? "" : order.size })}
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
            preview={preview.data}
            project={projects.find(({ name }) => name === order.project) ?? first}
          />
          {complaint ? (
            <Problem
              error={
                complaint.at
                  ? { message: `Correct ${labelsOf(order, caller)[complaint.at]} first.` }
                  : complaint
              }
            />
          ) : preview.data ? (
            <Verdict preview={preview.data} />
          ) : (
            <Empty>{isWhole ? "Checking…" : "Choose a size, or estimate a model."}</Empty>
          )}
          <button form={form} className="primary" aria-disabled={!canStart}>
            {start.isPending ? "Starting…" : `Launch ${order.kind}`}
          </button>
          {start.isPending && order.image && (
            <small>An image that is new here is pulled first.</small>
          )}
          <h3>The same from a terminal</h3>
          <Command text={commandOf(order)} />
        </Panel>
      </div>
    </div>
  );
}

function Again({ job, ...rest }: { job: string; projects: Project[]; first: Project }) {
  const query = useLive(["submission", job], [], () =>
    api.GET("/v1/jobs/{job}/submission", at({ job })),
  );
  return <Loaded query={query}>{(again) => <Form {...rest} again={again} />}</Loaded>;
}

export function Launch() {
  const caller = useCaller();
  const again = useRoute().query.get("again");
  return (
    <Page title="Launch">
      <Loaded query={useProjects()}>
        {(projects) => {
          const first = projects.find(({ name }) => name === caller.project) ?? projects[0];
          if (first && again)
            return <Again key={again} job={again} projects={projects} first={first} />;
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
