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

Result<Workload> workload_in(const Arguments& typed) {
  Workload workload{.context = TRY(count_in(typed, "context", 100'000'000)),
                    .batch = TRY(count_in(typed, "batch", 1'000'000)).value_or(1),
                    .lora_rank = TRY(count_in(typed, "lora_rank", 4096))};
  if (typed.fields.contains("dtype")) workload.dtype = typed.fields.at("dtype");
  if (typed.has("lora") && !workload.lora_rank) workload.lora_rank = advisor::usual_lora_rank;
  workload.trains = typed.has("train") || workload.lora_rank;
  return workload;
}

/// Rounded up, so that a share of that size holds it.
std::string shown_need(Bytes bytes) {
  if (bytes < gib(1)) return fmt::format("{} MiB", in_mib(bytes + mib(1) - Bytes{1}));
  const auto tenths = (in_mib(bytes) * 10 + 1033) / 1024;
  return fmt::format("{}.{} GiB", tenths / 10, tenths % 10);
}

std::string with_commas(std::int64_t number) {
  auto text = std::to_string(number);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3)
    text.insert(static_cast<std::size_t>(at), ",");
  return text;
}

std::string needs_screen(const advisor::Model& model, const Workload& workload,
                         const Estimate& estimate) {
  std::vector<Row> parts{{"weights", shown_need(estimate.weights), "in " + estimate.dtype}};
  if (workload.trains) {
    parts.push_back(
        {"training", shown_need(estimate.training),
         workload.lora_rank
             ? fmt::format("LoRA of rank {} on every linear layer, with Adam", *workload.lora_rank)
             : "gradients and Adam's state"});
  } else {
    const bool is_too_long = estimate.context > model.longest_context.value_or(estimate.context);
    parts.push_back({"KV cache", estimate.kv_cache ? shown_need(*estimate.kv_cache) : "unknown",
                     fmt::format("for {} x {} tokens{}", workload.batch, estimate.context,
                                 is_too_long ? ", which is more than it was made for" : "")});
  }
  parts.push_back({"margin", shown_need(estimate.margin), "a tenth more, and a CUDA context"});
  parts.push_back({"total", shown_need(estimate.total())});
  std::vector<Row> forms{{"DTYPE", "WEIGHTS", "INFERENCE", "LORA", "ADAM"}};
  for (const auto& each : estimate.by_dtype) {
    forms.push_back({each.dtype, shown_need(each.weights), shown_need(each.to_infer),
                     shown_need(each.with_lora),
                     each.with_adam ? shown_need(*each.with_adam) : "-"});
  }
  auto text =
      fmt::format("{}{} parameters, counted from its {}.\n\n{}\n{}\nThis leaves out:\n",
                  model.architecture.empty() ? "" : model.architecture + ": ",
                  with_commas(model.parameters), model.counted_from, table(parts), table(forms));
  for (const auto& part : estimate.leaves_out) text += fmt::format("  - {}\n", part);
  return text;
}

std::string fits_screen(const std::vector<advisor::Candidate>& fitting, bool are_of_a_server) {
  constexpr std::size_t most_shown = 5;
  const auto* where = are_of_a_server ? "here" : "in the catalog (no server answers)";
  if (fitting.empty()) return fmt::format("\nNo size {} holds it.\n", where);
  std::vector<Row> rows;
  for (const auto& each : std::span(fitting).first(std::min(fitting.size(), most_shown))) {
    rows.push_back({"  " + printable(each.name),
                    fmt::format("{} x {}", each.gpus, to_text(each.memory_of_each)),
                    shown_rate(to_text(each.per_hour)),
                    each.gpus > 1 ? "if the program splits the model" : ""});
  }
  return fmt::format("\nThe {} sizes {} that hold it:\n{}",
                     fitting.back().per_hour > Credits{} ? "cheapest" : "smallest", where,
                     table(rows));
}

Result<int> estimate_model(Session& session, const Arguments& typed) {
  const auto workload = TRY(workload_in(typed));
  const auto model = TRY(hub::find_model(typed.name()));
  const auto estimate = TRY(advisor::estimate(model, workload));
  const auto offers = TRY(offers_for(session));
  std::vector<advisor::Candidate> candidates;
  for (const auto& offer : offers.sizes) {
    if (offer.is_here || !offers.are_of_a_server) candidates.push_back(offer.size);
  }
  const auto fitting = advisor::that_fit(estimate.total(), candidates);
  if (!session.wants_json()) {
    print(needs_screen(model, workload, estimate) + fits_screen(fitting, offers.are_of_a_server) +
          (session.simulated() ? "\nThe cards are simulated.\n" : ""));
    return 0;
  }
  auto view = view_of(model, workload, estimate, fitting);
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
       value("--batch", "N", "Sequences at once (default 1)"),
       {"--train", "To train all of its weights with Adam"},
       {"--lora", "To train adapters on its frozen weights"},
       value("--lora-rank", "N", "Of those (default 16)")}};
}

}  // namespace tranche::cli
