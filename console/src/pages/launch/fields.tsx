// The launch form's fields, and which of them each kind of order has.

import { useCaller } from "../../api/queries";
import type { Caller, Project, Size } from "../../api/types";
import { commandLine, model } from "../../format";
import { Field, given, type Option } from "../../ui/Field";
import { flagsOf, type Order } from "./order";
import { isOffered } from "./SizePicker";

export interface Editing {
  order: Order;
  edit: (changes: Partial<Order>) => void;
  complaint?: { at?: string; message: string };
}

const needsImage = ({ account, capabilities }: Caller, order: Order) =>
  !account || (!capabilities.sandbox_instances && order.kind !== "job");

/** Of the fields that are shown, by their keys in the API. */
export function labelsOf(order: Order, caller: Caller): Record<string, string> {
  const isJob = order.kind === "job";
  const hasFolder = !needsImage(caller, order) && !given(order.image);
  return {
    command: "Command",
    name: "Name",
    project: "Project",
    image: "Image",
    ...(hasFolder && (isJob ? { directory: "Folder" } : { home: "Home" })),
    ...(isJob && { time: "Time limit", begin: "Begin", retries: "Retries", notify: "Notify" }),
    ...(order.by === "amount" && {
      gpus: "GPUs",
      gpu_memory: "Memory of each",
      gpu_model: "Model",
    }),
  };
}

/** The usual choices, and the present one if it is none of those. */
export function notifyOptions(present: string): Option[] {
  const usual: Record<string, string> = {
    none: "Never",
    end: "When it ends",
    fail: "If it fails",
    "fail,preempt": "If it fails or is preempted",
    "end,preempt": "When it ends or is preempted",
  };
  return [...Object.entries(usual), ...(present && !(present in usual) ? [present] : [])];
}

type Key = Exclude<keyof Order, "usesJobImage" | "model" | "before">;

function useBinding({ order, edit, complaint }: Editing) {
  const labels = labelsOf(order, useCaller());
  const bound = (key: Key, inApi: string = key) => ({
    label: labels[inApi] ?? "",
    value: order[key],
    error: complaint?.at === inApi ? complaint.message : undefined,
    onChange: (value: string) => edit({ [key]: value }),
  });
  return { labels, bound };
}

/** What a job that is run again had, and the form has no field for. */
function Rest({ order: { kind, before }, edit }: Editing) {
  const flags = flagsOf(before?.rest ?? {});
  if (!before || kind !== "job" || flags.length === 0) return null;
  return (
    <p>
      Also as before: <code>{commandLine(flags)}</code>{" "}
      <button type="button" onClick={() => edit({ before: { ...before, rest: {} } })}>
        Leave these out
      </button>
    </p>
  );
}

export function Work({ projects, ...editing }: Editing & { projects: Project[] }) {
  const caller = useCaller();
  const { labels, bound } = useBinding(editing);
  const { order } = editing;
  const isJob = order.kind === "job";
  const noImage = caller.capabilities.local_callers
    ? "none: the server’s files"
    : "the cluster’s own";
  return (
    <>
      <Field
        isCode
        required={isJob && !given(order.image)}
        placeholder={isJob ? "python train.py" : "/path/to/jupyter lab --port 8888"}
        hint={
          isJob
            ? "One line or several. It runs in a plain environment, without your shell’s variables or start-up files. With an image, leave it empty to run the image’s own."
            : "Optional. It is run at each start, without your shell’s start-up files."
        }
        {...bound("command")}
      />
      <div className="fields">
        <Field required={!isJob} placeholder={isJob ? "optional" : "dev"} {...bound("name")} />
        <Field options={projects.map(({ name }) => name)} {...bound("project")} />
        <Field
          required={needsImage(caller, order)}
          placeholder={needsImage(caller, order) ? "debian:12" : noImage}
          {...bound("image")}
        />
        {(labels.directory ?? labels.home) && (
          <Field
            placeholder={caller.home ?? ""}
            {...bound("directory", isJob ? "directory" : "home")}
          />
        )}
        {isJob && <Field placeholder="such as 4h" {...bound("time")} />}
      </div>
      {isJob && (
        <div className="fields">
          <Field placeholder="now, or such as 22:00" {...bound("begin")} />
          <Field type="number" placeholder="0" {...bound("retries")} />
          <Field
            options={[["", "As I have set"], ...notifyOptions(order.notify)]}
            {...bound("notify")}
          />
        </div>
      )}
      <Rest {...editing} />
    </>
  );
}

export function Amount({ sizes, ...editing }: Editing & { sizes: Size[] }) {
  const { bound } = useBinding(editing);
  // A job that is run again may have named several.
  const models = new Set([
    ...sizes.filter(isOffered).map((size) => size.gpu_model),
    editing.order.gpu_model,
  ]);
  const options = [...models].flatMap((name): [string, string][] =>
    name ? [[name, name.split(",").map(model).join(" or ")]] : [],
  );
  return (
    <div className="fields">
      <Field type="number" placeholder="1" {...bound("gpus")} />
      <Field placeholder="all, or such as 10GiB" {...bound("gpu_memory")} />
      <Field options={[["", "Any"], ...options]} {...bound("gpu_model")} />
    </div>
  );
}
