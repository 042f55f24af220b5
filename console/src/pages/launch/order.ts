// What the launch form asks for: as the API takes it, and as the CLI does.

import type { Schemas } from "../../api/types";
import { commandLine } from "../../format";
import { given, givenNumber } from "../../ui/Field";

export interface Order {
  kind: "job" | "instance";
  project: string;
  /** Only a job can ask for an amount. A model leads to a size. */
  by: "size" | "amount" | "model";
  size: string;
  gpus: string;
  gpuMemory: string;
  gpuModel: string;
  name: string;
  command: string;
  image: string;
  time: string;
  folder: string;
  usesJobImage: boolean;
}

/** A line that only a shell can read is given to one. `source` takes bash, which an image may lack. */
function wordsOf(order: Order): string[] {
  const typed = order.command.trim();
  const shell = given(order.image) || order.usesJobImage ? "sh" : "bash";
  const isPlain =
    /^[\w@%+=:,./ -]*$/.test(typed) && !/^(\w+=|(cd|exit|exec|export|source|\.) )/.test(typed);
  return isPlain ? typed.split(" ").filter(Boolean) : [shell, "-c", typed];
}

export function jobOf(order: Order): Schemas["NewJob"] {
  const amount = {
    gpus: givenNumber(order.gpus),
    gpu_memory: given(order.gpuMemory),
    gpu_model: given(order.gpuModel),
  };
  return {
    project: order.project,
    name: given(order.name),
    ...(order.by === "amount" ? amount : { size: order.size }),
    image: given(order.image),
    time: given(order.time),
    directory: given(order.image) ? undefined : given(order.folder),
    command: wordsOf(order),
  };
}

export function instanceOf(order: Order): Schemas["NewInstance"] {
  return {
    name: order.name.trim(),
    project: order.project,
    size: order.size,
    image: given(order.image),
    home: given(order.image) ? undefined : given(order.folder),
    command: wordsOf(order),
  };
}

function flagsOf(keys: Record<string, unknown>): string[] {
  return Object.entries(keys).flatMap(([key, value]) =>
    typeof value === "string" || typeof value === "number"
      ? [`--${key.replace("_", "-")}`, String(value)]
      : [],
  );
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
