import { useMutation } from "@tanstack/react-query";
import { useId, useState } from "react";
import { answer, api } from "../../api/client";
import { useCaller } from "../../api/queries";
import type { Schemas, Size } from "../../api/types";
import { memory, number } from "../../format";
import { Field, given, givenNumber } from "../../ui/Field";
import { Notice, Problem } from "../../ui/messages";
import { SizePicker } from "./SizePicker";

const mostSizes = 6;
const bytes = (count: number) => memory(count / 2 ** 20);

function Needs({ estimate }: { estimate: Schemas["Estimate"] }) {
  const parts = {
    weights: estimate.weights_bytes,
    "scales and unquantised layers": estimate.quantiser_bytes,
    "KV cache": estimate.kv_cache_bytes,
    training: estimate.training_bytes,
    [estimate.use === "inference" ? "prefill" : "activations"]: estimate.activations_bytes,
    margin: estimate.margin_bytes,
  };
  const sum = Object.entries(parts).flatMap(([name, count]) =>
    count ? [`${name} ${bytes(count)}`] : [],
  );
  const type = estimate.dtype === "stored" ? estimate.quantisation : estimate.dtype;
  const form = type ? `in ${type}` : "as they are stored";
  return (
    <Notice tone={estimate.fits.length > 0 ? "info" : "warning"}>
      <strong>It needs {bytes(estimate.total_bytes)}</strong> for{" "}
      {number(estimate.parameters / 1e9)} billion parameters {form}: {sum.join(", ")}.
      {estimate.fits.length === 0 &&
        " No size that this project may run holds that. Try a smaller type or context."}
      {"\n"}
      {estimate.leaves_out.length > 0 && (
        <small>This leaves out: {estimate.leaves_out.join("; ")}.</small>
      )}
    </Notice>
  );
}

/** The server refuses a longer text, with no need to read all of it. */
async function configsIn(files: File[]) {
  const text = (isOfQuantiser: boolean) =>
    files
      .find(({ name }) => name.includes("hf_quant_config") === isOfQuantiser)
      ?.slice(0, 2 ** 20)
      .text();
  return { config: await text(false), quant_config: await text(true) };
}

/** It chooses the cheapest size that holds the model, and offers the next few. */
export function Estimator({
  sizes,
  project,
  value,
  onChange,
}: {
  sizes: Size[];
  project: string;
  value: string;
  onChange: (size: string) => void;
}) {
  const { has_hub: hasHub } = useCaller();
  const [asked, setAsked] = useState({
    model: "",
    use: "inference",
    dtype: "",
    context: "",
    batch: "",
    kvDtype: "",
    checkpointing: "",
  });
  const [files, setFiles] = useState<File[]>([]);
  const serves = asked.use === "inference";
  const fileId = useId();
  const estimate = useMutation({
    mutationFn: async () => {
      const source =
        given(asked.model) || files.length === 0 ? { model: asked.model } : await configsIn(files);
      const use = asked.use as Schemas["NewEstimate"]["use"];
      return answer(
        api.POST("/v1/estimates", {
          body: {
            ...source,
            project,
            use,
            dtype: given(asked.dtype),
            context: givenNumber(asked.context),
            batch: givenNumber(asked.batch),
            ...(serves
              ? { kv_dtype: given(asked.kvDtype) }
              : { gradient_checkpointing: asked.checkpointing === "on" }),
          },
        }),
      );
    },
  });
  const bound = (key: keyof typeof asked) => ({
    value: asked[key],
    onChange: (text: string) => setAsked({ ...asked, [key]: text }),
  });
  const fitting = (estimate.data?.fits ?? [])
    .slice(0, mostSizes)
    .flatMap((name) => sizes.filter((size) => size.name === name));
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        // Given here, it does not undo a choice that has since been made another way.
        estimate.mutate(undefined, { onSettled: (found) => onChange(found?.fits[0] ?? "") });
      }}
    >
      <div className="fields">
        {hasHub && (
          <Field label="Model on Hugging Face" placeholder="Qwen/Qwen2.5-7B" {...bound("model")} />
        )}
        <div className="field">
          <label htmlFor={fileId}>{hasHub ? "Or its" : "The model’s"} config.json</label>
          <input
            id={fileId}
            type="file"
            accept=".json"
            multiple
            aria-describedby={`${fileId}-hint`}
            onChange={({ target }) => {
              setFiles([...(target.files ?? [])]);
              setAsked({ ...asked, model: "" });
            }}
          />
          <small id={`${fileId}-hint`}>Choose its hf_quant_config.json too, if it has one.</small>
        </div>
      </div>
      <div className="fields narrow">
        <Field
          label="Use"
          options={[
            ["inference", "Inference"],
            ["lora", "LoRA"],
            ["qlora", "QLoRA"],
            ["adam", "Full training"],
          ]}
          {...bound("use")}
        />
        <Field
          label="Weights"
          options={[["", "As published"], "fp32", "bf16", "fp8", "int8", "int4"]}
          {...bound("dtype")}
        />
        <Field label="Context" type="number" placeholder="4096" {...bound("context")} />
        <Field label="Batch" type="number" placeholder="1" {...bound("batch")} />
        {serves ? (
          <Field label="KV cache" options={[["", "16 bits"], "fp8"]} {...bound("kvDtype")} />
        ) : (
          <Field
            label="Gradient checkpointing"
            options={[
              ["", "Off"],
              ["on", "On"],
            ]}
            {...bound("checkpointing")}
          />
        )}
      </div>
      <div>
        <button aria-disabled={estimate.isPending}>
          {estimate.isPending ? "Estimating…" : "Estimate"}
        </button>
      </div>
      <Problem error={estimate.error} />
      {estimate.data && <Needs estimate={estimate.data} />}
      <SizePicker sizes={fitting} value={value} onChange={onChange} />
    </form>
  );
}
