import { useId } from "react";
import type { Size } from "../../api/types";
import { counted, memory, model, number, rate } from "../../format";

/** The catalog also has sizes for cards that this server lacks. */
export function isOffered(size: Size): boolean {
  return size.style === "automatic" || size.available;
}

export function gpusOf(size: Size): string {
  if (size.gpus === 0) return `${counted(size.vcpus, "vCPU")}, ${number(size.memory_gib)} GiB`;
  return `${size.gpus > 1 ? `${size.gpus} × ` : ""}${memory((size.gpu_memory_gib ?? 0) * 1024)}`;
}

export function SizePicker({
  sizes,
  value,
  onChange,
}: {
  sizes: Size[];
  value: string;
  onChange: (name: string) => void;
}) {
  const group = useId();
  const models = [...new Set(sizes.map((size) => size.gpu_model))];
  return models.map((name) => (
    <fieldset key={name} className="sizes">
      <legend>{name ? model(name) : "No GPU"}</legend>
      {sizes
        .filter((size) => size.gpu_model === name)
        .map((size) => (
          <label
            key={size.name}
            title={
              size.why_not ??
              `${counted(size.vcpus, "vCPU")}, ${number(size.memory_gib)} GiB of host memory`
            }
          >
            <input
              type="radio"
              name={group}
              checked={size.name === value}
              onChange={() => onChange(size.name)}
            />
            <b>{gpusOf(size)}</b>
            <small>{size.name}</small>
            <small>{rate(size.credits_per_hour)}</small>
          </label>
        ))}
    </fieldset>
  ));
}
