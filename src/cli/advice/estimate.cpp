#include <algorithm>

#include "advisor/view.h"
#include "cli/advice/offers.h"
#include "cli/output/print.h"
#include "cli/parser/verbs.h"
#include "core/text.h"
#include "hub/find_model.h"

namespace tranche::cli {
namespace {

using advisor::Estimate;
using advisor::Workload;

/// "8192", "8,192" or "8k".
Result<std::optional<std::int64_t>> count_in(const Arguments& typed, const std::string& key,
                                             std::int64_t most) {
  if (!typed.fields.contains(key)) return std::nullopt;
  auto text = lowercase(trim(typed.fields.at(key)));
  if (text.size() > 4 && text[text.size() - 4] == ',') std::erase(text, ',');
  const std::int64_t unit = text.ends_with('k') ? 1024 : 1;
  const auto count =
      parse_integer<int>(text.substr(0, text.size() - (unit > 1 ? 1 : 0))).value_or(0) * unit;
  if (count >= 1 && count <= most) return count;
  return fail(Code::invalid_argument,
              "{}: \"{}\" is no count from 1 to {}.\nWrite a whole number, such as 8192 or 8k.",
              key, printable(typed.fields.at(key)), most);
}

Workload::Use use_in(const Arguments& typed) {
  if (typed.has("qlora")) return Workload::qlora;
  if (typed.has("lora") || typed.fields.contains("lora_rank")) return Workload::lora;
  return typed.has("train") ? Workload::adam : Workload::inference;
}

Result<Workload> workload_in(const Arguments& typed) {
  return Workload{
      .use = use_in(typed),
      .dtype = typed.field("dtype"),
      .context = TRY(count_in(typed, "context", 100'000'000)),
      .batch = TRY(count_in(typed, "batch", 1'000'000)).value_or(1),
      .kv_dtype = typed.field("kv_dtype"),
      .prefill_chunk = TRY(count_in(typed, "prefill_chunk", 100'000'000)),
      .lora_rank = TRY(count_in(typed, "lora_rank", 4096)).value_or(advisor::usual_lora_rank),
      .gradient_checkpointing = typed.has("gradient_checkpointing"),
      .gradient_accumulation = typed.has("gradient_accumulation")};
}

/// Rounded up, so that a share of that size holds it.
std::string shown_need(Bytes bytes) {
  if (bytes < gib(1)) return fmt::format("{} MiB", in_mib(bytes + mib(1) - Bytes{1}));
  const auto tenths = (bytes.count * 10 + gib(1).count - 1) / gib(1).count;
  return fmt::format("{}.{} GiB", tenths / 10, tenths % 10);
}

std::string with_commas(std::int64_t number) {
  auto text = std::to_string(number);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3)
    text.insert(static_cast<std::size_t>(at), ",");
  return text;
}

/// The cache and the prefill, or what training adds.
std::vector<Row> rows_of_use(const advisor::Model& model, const Workload& workload,
                             const Estimate& estimate) {
  const auto& memory = estimate.memory;
  const bool is_too_long = estimate.context > model.longest_context.value_or(estimate.context);
  const auto tokens = fmt::format("{} x {} tokens{}", workload.batch, estimate.context,
                                  is_too_long ? ", which is more than it was made for" : "");
  if (workload.use != Workload::inference) {
    const auto adapters =
        fmt::format("LoRA of rank {} on every linear layer, with Adam", workload.lora_rank);
    const auto* checkpointing = workload.gradient_checkpointing
                                    ? "with gradient checkpointing"
                                    : "less with --gradient-checkpointing";
    return {{"training", shown_need(memory.training),
             workload.use == Workload::adam ? "gradients and Adam's state" : adapters},
            {"activations", shown_need(memory.activations),
             fmt::format("what {} add at a step's peak; {}", tokens, checkpointing)}};
  }
  if (!memory.kv_cache) return {{"KV cache", "unknown"}, {"prefill", "unknown"}};
  if (memory.kv_cache == Bytes{})
    return {{"activations", shown_need(memory.activations), "for " + tokens}};
  const bool is_whole = estimate.prefill_chunk == workload.batch * estimate.context;
  return {{"KV cache", shown_need(*memory.kv_cache),
           fmt::format("in {}, for {}", estimate.kv_dtype, tokens)},
          {"prefill", shown_need(memory.activations),
           is_whole ? "for the whole batch at once; less with --prefill-chunk"
                    : fmt::format("for {} tokens at a time", estimate.prefill_chunk)}};
}

std::string needs_screen(const advisor::Model& model, const Workload& workload,
                         const Estimate& estimate) {
  const auto& memory = estimate.memory;
  const auto stored = model.quantisation.empty() ? "" : ", in " + printable(model.quantisation);
  std::vector<Row> parts{
      {"weights", shown_need(memory.weights),
       estimate.dtype == "stored" ? "as stored" + stored : "in " + estimate.dtype}};
  if (memory.quantiser > Bytes{})
    parts.push_back(
        {"quantiser", shown_need(memory.quantiser), "scales, and layers that stay in 16 bits"});
  std::ranges::move(rows_of_use(model, workload, estimate), std::back_inserter(parts));
  parts.push_back({"margin", shown_need(memory.margin), "a tenth more, and a CUDA context"});
  parts.push_back({"total", shown_need(memory.total()), model.blueprint ? "" : "at the least"});
  const auto if_any = [](std::optional<Bytes> bytes) { return bytes ? shown_need(*bytes) : "-"; };
  std::vector<Row> forms{{"DTYPE", "WEIGHTS", "INFERENCE", "LORA", "ADAM"}};
  for (const auto& each : estimate.by_dtype) {
    forms.push_back({each.dtype, shown_need(each.weights), shown_need(each.to_infer),
                     if_any(each.with_lora), if_any(each.with_adam)});
  }
  auto text =
      fmt::format("{}{} parameters, counted from its {}.\n\n{}\n{}",
                  model.architecture.empty() ? "" : model.architecture + ": ",
                  with_commas(model.parameters), model.counted_from, table(parts), table(forms));
  if (!estimate.leaves_out.empty()) text += "\nThis leaves out:\n";
  for (const auto& part : estimate.leaves_out) text += fmt::format("  - {}\n", part);
  return text;
}

std::string fits_screen(std::span<const advisor::Fit> fits, const Workload& workload,
                        bool are_of_a_server) {
  constexpr std::size_t most_shown = 5;
  const auto* where =
      are_of_a_server ? "that your project may run" : "in the catalog (no server answers)";
  if (fits.empty()) {
    const auto* saving = workload.use == Workload::inference ? "--prefill-chunk, --kv-dtype"
                                                             : "--gradient-checkpointing, --qlora";
    return fmt::format(
        "\nNo size {} holds it.\nTry {}, or a smaller --dtype, --context or --batch.\n{}", where,
        saving, are_of_a_server ? "To see why a size is left out: tranche sizes --json\n" : "");
  }
  std::vector<Row> rows;
  for (const auto& [size, needed] : fits.first(std::min(fits.size(), most_shown))) {
    const auto* split = workload.use == Workload::inference ? "with its layers split" : "with FSDP";
    rows.push_back({"  " + printable(size.name),
                    fmt::format("{} x {}", size.gpus, to_text(size.memory_of_each)),
                    shown_rate(to_text(size.per_hour)),
                    size.gpus > 1 ? fmt::format("{} of each, {}", shown_need(needed), split) : ""});
  }
  return fmt::format("\nOf the sizes {}, the {} that hold it:\n{}", where,
                     fits.back().size.per_hour > Credits{} ? "cheapest" : "smallest", table(rows));
}

Result<int> estimate_model(Session& session, const Arguments& typed) {
  const auto workload = TRY(workload_in(typed));
  const auto model = TRY(hub::find_model(typed.name()));
  const auto offers = TRY(offers_for(session, typed.field("project")));
  std::vector<advisor::Candidate> candidates;
  for (const auto& offer : offers.sizes) {
    if (offer.may_run) candidates.push_back(offer.size);
  }
  const auto estimate = TRY(advisor::estimate(model, workload, candidates));
  if (!session.wants_json()) {
    print(needs_screen(model, workload, estimate) +
          fits_screen(estimate.fits, workload, offers.are_of_a_server) +
          (session.simulated() ? "\nThe cards are simulated.\n" : ""));
    return 0;
  }
  auto view = view_of(model, workload, estimate);
  view["sizes_from"] = offers.are_of_a_server ? "server" : "catalog";
  print_json(view);
  return 0;
}

}  // namespace

Verb estimate_verb() {
  return {
      "estimate",
      "Say how much GPU memory a model needs, and which sizes hold it",
      estimate_model,
      {operand("MODEL", "A folder, config.json, .safetensors or .gguf file, or a Hugging Face id"),
       value("--dtype", "TYPE",
             "fp32, bf16, fp16, fp8, int8 or int4 (default: bf16, or as it is quantised)"),
       value("--context", "TOKENS", "In each sequence (default 4096, or the model's most)"),
       value("--batch", "N", "Sequences at once, on all GPUs together (default 1)"),
       value("--kv-dtype", "TYPE", "Of the KV cache, such as fp8 or q8_0 (default: 16 bits)"),
       value("--prefill-chunk", "TOKENS",
             "The most that the engine takes at once (default: the whole batch)"),
       {"--train", "To train all of its weights with Adam"},
       {"--lora", "To train adapters on its frozen weights"},
       {"--qlora", "To train adapters on weights of 4 bits, or as they are quantised"},
       value("--lora-rank", "N", "The adapters' rank (default 16)"),
       {"--gradient-checkpointing", "Training recomputes each layer's activations"},
       {"--gradient-accumulation", "Training adds up the gradients of several batches"},
       value("--project", "NAME", "Whose sizes to suggest (default: your first)")}};
}

}  // namespace tranche::cli
