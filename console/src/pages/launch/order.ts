// What the launch form asks for: as the API takes it, and as the CLI does.

import type { Schemas } from "../../api/types";
import { commandLine } from "../../format";
import { given, givenNumber } from "../../ui/Field";

/** What the estimator was told. */
export const noModel = {
  model: "",
  config: "",
  quant_config: "",
  use: "inference",
  dtype: "",
  context: "",
  batch: "",
  kv_dtype: "",
  gradient_checkpointing: "",
  isAsked: false,
};

/** Its fields have the API's keys. */
export interface Order {
  kind: "job" | "instance";
  project: string;
  /** Only a job can ask for an amount. A model leads to a size. */
  by: "size" | "amount" | "model";
  size: string;
  gpus: string;
  gpu_memory: string;
  gpu_model: string;
  name: string;
  command: string;
  image: string;
  time: string;
  begin: string;
  retries: string;
  /** Empty for the caller's default. */
  notify: string;
  /** An instance's home. */
  directory: string;
  usesJobImage: boolean;
  model: typeof noModel;
  /** Of a job that is run again: its command, and what the form has no field for. */
  before?: { words: string[]; rest: Schemas["NewJob"] };
}

function textOf(words: string[]): string {
  const [shell, flag, script, ...more] = words;
  const isScript = ["sh", "bash"].includes(shell ?? "") && flag === "-c" && more.length === 0;
  return (isScript && script) || commandLine(words);
}

/** What fills the form in as that job was submitted. */
export function asBefore(job: Schemas["NewJob"]): Partial<Order> {
  const {
    project,
    name,
    command = [],
    size,
    gpus,
    gpu_memory,
    gpu_model,
    image,
    time,
    retries,
    notify,
    directory,
    ...rest
  } = job;
  const fields = {
    project,
    name,
    size,
    gpus,
    gpu_memory,
    gpu_model,
    image,
    time,
    retries,
    notify,
    directory,
  };
  return {
    ...Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, String(value ?? "")])),
    by: size ? "size" : "amount",
    command: textOf(command),
    before: { words: command, rest: image ? { ...rest, directory } : rest },
  };
}

/** A line that only a shell can read is given to one. `source` takes bash, which an image may lack. */
function wordsOf(order: Order): string[] {
  if (order.before && order.command === textOf(order.before.words)) return order.before.words;
  const typed = order.command.trim();
  const shell = given(order.image) || order.usesJobImage ? "sh" : "bash";
  const isPlain =
    /^[\w@%+=:,./ -]*$/.test(typed) && !/^(\w+=|(cd|exit|exec|export|source|\.) )/.test(typed);
  return isPlain ? typed.split(" ").filter(Boolean) : [shell, "-c", typed];
}

export function jobOf(order: Order): Schemas["NewJob"] {
  const amount = {
    gpus: givenNumber(order.gpus),
    gpu_memory: given(order.gpu_memory),
    gpu_model: given(order.gpu_model),
  };
  return {
    project: order.project,
    name: given(order.name),
    ...(order.by === "amount" ? amount : { size: order.size }),
    image: given(order.image),
    time: given(order.time),
    begin: given(order.begin),
    retries: givenNumber(order.retries),
    notify: given(order.notify),
    ...order.before?.rest,
    directory: given(order.image) ? order.before?.rest.directory : given(order.directory),
    command: wordsOf(order),
  };
}

export function instanceOf(order: Order): Schemas["NewInstance"] {
  return {
    name: order.name.trim(),
    project: order.project,
    size: order.size,
    image: given(order.image),
    home: given(order.image) ? undefined : given(order.directory),
    command: wordsOf(order),
  };
}

export function flagsOf(keys: Record<string, unknown>): string[] {
  return Object.entries(keys).flatMap(([key, value]) => {
    const flag = key === "volumes" ? "volume" : key.replaceAll("_", "-");
    if (typeof value === "boolean") return [value ? `--${flag}` : `--no-${flag}`];
    return [(value ?? []) as string | number].flat().flatMap((each) => [`--${flag}`, String(each)]);
  });
}

export function commandOf(typed: Order): string {
  const order = { ...typed, size: typed.size || "SIZE" };
  if (order.kind === "job") {
    const { command = [], ...keys } = jobOf(order);
    const run = commandLine([
      "tranche",
      "run",
      "--detach",
      ...flagsOf(keys),
      ...(command.length > 0 ? ["--", ...command] : keys.image ? [] : ["--", "COMMAND"]),
    ]);
    // The form's starts at home, and the CLI's wherever it is typed.
    return keys.image || keys.directory || order.usesJobImage ? run : `cd ~ && ${run}`;
  }
  const { name, command = [], ...keys } = instanceOf(order);
  return commandLine([
    "tranche",
    "instance",
    "create",
    name || "NAME",
    ...flagsOf(keys),
    ...(command.length > 0 ? ["--", ...command] : []),
  ]);
}
