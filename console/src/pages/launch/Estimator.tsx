import { useQuery } from "@tanstack/react-query";
import { useEffect, useId } from "react";
import { answer, api } from "../../api/client";
import { useCaller } from "../../api/queries";
import type { Schemas, Size } from "../../api/types";
import { memory, number } from "../../format";
import { Field, given, givenNumber } from "../../ui/Field";
import { Notice, Problem } from "../../ui/messages";
import { complaintOf } from "../../ui/wording";
import type { Editing } from "./fields";
import type { Order } from "./order";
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

const labels = {
  model: "Model on Hugging Face",
  config: "Or paste its text",
  use: "Use",
  dtype: "Weights",
  context: "Context",
  batch: "Batch",
  kv_dtype: "KV cache",
  gradient_checkpointing: "Gradient checkpointing",
};

/** The server refuses a longer text, with no need to read all of it. */
async function configsIn(files: File[]) {
  const text = async (isOfQuantiser: boolean) =>
    (await files
      .find(({ name }) => name.includes("hf_quant_config") === isOfQuantiser)
      ?.slice(0, 2 ** 20)
      .text()) ?? "";
  return { model: "", config: await text(false), quant_config: await text(true) };
}

function questionOf({ model: asked, project }: Order): Schemas["NewEstimate"] {
  return {
    ...(given(asked.config)
      ? { config: asked.config, quant_config: given(asked.quant_config) }
      : { model: asked.model }),
    project,
    use: asked.use as Schemas["NewEstimate"]["use"],
    dtype: given(asked.dtype),
    context: givenNumber(asked.context),
    batch: givenNumber(asked.batch),
    ...(asked.use === "inference"
      ? { kv_dtype: given(asked.kv_dtype) }
      : { gradient_checkpointing: asked.gradient_checkpointing === "on" }),
  };
}

/** It chooses the cheapest size that holds the model. Any change takes its answer and that size away. */
export function Estimator({ sizes, order, edit }: Editing & { sizes: Size[] }) {
  const { has_hub: hasHub } = useCaller();
  const { model: asked, size } = order;
  const fileId = useId();
  const body = questionOf(order);
  const query = useQuery({
    queryKey: ["estimate", asked.isAsked && body],
    queryFn: () => answer(api.POST("/v1/estimates", { body })),
    enabled: asked.isAsked,
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  const estimate = query.error ? undefined : query.data;
  const fits = estimate?.fits.slice(0, mostSizes) ?? [];
  const chosen = fits.includes(size) ? size : (fits[0] ?? "");
  const isAnswering = query.isLoading;
  useEffect(() => {
    if (chosen !== size && !isAnswering) edit({ size: chosen });
  }, [chosen, size, isAnswering, edit]);
  const change = (changes: Partial<Order["model"]>) =>
    edit({ size: "", model: { ...asked, isAsked: false, ...changes } });
  const complaint = complaintOf(query.error, labels);
  const bound = (key: keyof typeof labels, others: Partial<Order["model"]> = {}) => ({
    label: labels[key],
    value: asked[key],
    error: complaint?.at === key ? complaint.message : undefined,
    onChange: (text: string) => change({ ...others, [key]: text }),
  });
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (asked.isAsked) void query.refetch();
        else change({ isAsked: true });
      }}
    >
      <div className="fields">
        {hasHub && (
          <Field
            placeholder="Qwen/Qwen2.5-7B"
            {...bound("model", { config: "", quant_config: "" })}
          />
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
              void configsIn([...(target.files ?? [])]).then(change);
              // Its text is shown below, and may be changed there.
              target.value = "";
            }}
          />
          <small id={`${fileId}-hint`}>
            {asked.quant_config
              ? "An hf_quant_config.json goes with it."
              : "Choose its hf_quant_config.json too, if it has one."}
          </small>
        </div>
      </div>
      <Field
        isCode
        placeholder='{"model_type": "llama", …}'
        required={!given(asked.model)}
        {...bound("config", { model: "", quant_config: "" })}
      />
      <div className="fields narrow">
        <Field
          options={[
            ["inference", "Inference"],
            ["lora", "LoRA"],
            ["qlora", "QLoRA"],
            ["adam", "Full training"],
          ]}
          {...bound("use")}
        />
        <Field
          options={[["", "As published"], "fp32", "bf16", "fp8", "int8", "int4"]}
          {...bound("dtype")}
        />
        <Field type="number" placeholder="4096" {...bound("context")} />
        <Field type="number" placeholder="1" {...bound("batch")} />
        {asked.use === "inference" ? (
          <Field options={[["", "16 bits"], "fp8"]} {...bound("kv_dtype")} />
        ) : (
          <Field
            options={[
              ["", "Off"],
              ["on", "On"],
            ]}
            {...bound("gradient_checkpointing")}
          />
        )}
      </div>
      <div>
        <button aria-disabled={isAnswering}>{isAnswering ? "Estimating…" : "Estimate"}</button>
      </div>
      {!complaint?.at && <Problem error={complaint} />}
      {estimate && <Needs estimate={estimate} />}
      <SizePicker
        sizes={fits.flatMap((name) => sizes.filter((each) => each.name === name))}
        value={size}
        onChange={(size) => edit({ size })}
      />
    </form>
  );
}
