import type { Device, Job } from "../../api/types";
import { counted, memory, model, slice } from "../../format";

export function devicesText(devices: Device[]): string {
  const [first] = devices;
  if (!first) return "";
  const part = first.kind === "whole" ? "" : `, ${slice(first)}`;
  return `${devices.length > 1 ? `${devices.length} × ` : ""}${model(first.model)}${part}`;
}

/** What it has, or else what it asks for. */
export function gpusText({ devices, request }: Job): string {
  if (devices.length > 0) return devicesText(devices);
  if (request.gpus === 0) return "none";
  const part = request.mig
    ? `MIG ${request.mig}`
    : request.gpu_memory_mib && `${memory(request.gpu_memory_mib)} share`;
  const each = (request.nodes ?? 1) > 1 && `on each of ${request.nodes} nodes`;
  return [
    counted(request.gpus, "GPU"),
    request.gpu_model?.split(",").map(model).join(" or "),
    part,
    each,
  ]
    .filter(Boolean)
    .join(", ");
}
