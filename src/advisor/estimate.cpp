#include "advisor/estimate.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace tranche::advisor {
namespace {

constexpr std::int64_t usual_context = 4096;
constexpr std::string_view stored = "stored";

/// A bare context on an H200.
constexpr Bytes cuda_context = mib(518);
/// For each trained parameter: a weight, a gradient and Adam's two moments, in 32 bits. With mixed
/// precision the weight and the gradient have 16, and a copy of the weight has the 32.
constexpr Bytes to_train_one{16};

struct Dtype {
  std::string_view name;
  int bits;
  /// With spaces between.
  std::string_view aliases;
};

constexpr std::array<Dtype, 6> dtypes{{{"fp32", 32, "float32 f32 float"},
                                       {"bf16", 16, "bfloat16"},
                                       {"fp16", 16, "float16 f16 half"},
                                       {"fp8", 8, "float8"},
                                       {"int8", 8, "8bit q8"},
                                       {"int4", 4, "4bit q4 nf4 fp4"}}};

/// A `bits` of 0 is for the weights as they are stored.
Result<Dtype> dtype_for(const Model& model, const Workload& workload) {
  const bool is_stored = model.quantised_size && (!workload.trains || workload.lora_rank);
  const auto name =
      lowercase(trim(workload.dtype.value_or(std::string(is_stored ? stored : "bf16"))));
  if (name == stored && model.quantised_size) return Dtype{stored, 0, {}};
  for (const auto& dtype : dtypes) {
    if (dtype.name == name || std::ranges::count(split(dtype.aliases, ' '), name) > 0) return dtype;
  }
  return fail(Code::invalid_argument,
              "\"{}\" is no type for weights.\nChoose from: fp32, bf16, fp16, fp8, int8, int4.",
              printable(name));
}

Bytes weights_in(const Dtype& dtype, const Model& model) {
  if (dtype.bits == 0) return model.quantised_size.value_or(Bytes{});
  return {(model.parameters * dtype.bits + 7) / 8};
}

/// Engines keep the cache in 16 bits unless the weights have 32.
Result<std::optional<Bytes>> cache_in(const Dtype& dtype, const Model& model, std::int64_t tokens) {
  if (!model.cached_per_token) return std::nullopt;
  if (*model.cached_per_token > most_parameters * 100 / tokens)
    return fail(Code::too_large,
                "that KV cache is larger than any GPU memory.\nAsk for less --context or --batch.");
  return Bytes{*model.cached_per_token * tokens * (dtype.bits == 32 ? 4 : 2)};
}

/// What is in use, with the margin for a context, workspaces and the allocator's waste.
Bytes with_margin(Bytes used) {
  return used + used / 10 + cuda_context;
}

std::vector<std::string> left_out_of(const Model& model, const Workload& workload,
                                     const Dtype& dtype) {
  std::vector<std::string> parts{
      workload.trains
          ? "activations, which grow with the batch and the context and can be the largest part"
          : "activations beyond the margin, as for a long prompt or a large batch"};
  if (!workload.trains && !model.cached_per_token)
    parts.emplace_back("the KV cache, since this architecture's is not known here");
  if (dtype.bits != 0 && dtype.bits < 16)
    parts.emplace_back(
        "the scales of quantised weights, and layers that a quantiser leaves in 16 bits");
  parts.insert(parts.end(), model.caveats.begin(), model.caveats.end());
  return parts;
}

}  // namespace

Result<Estimate> estimate(const Model& model, const Workload& workload) {
  const auto dtype = TRY(dtype_for(model, workload));
  if (workload.trains && !workload.lora_rank && dtype.bits < 16) {
    return fail(Code::invalid_argument,
                "quantised weights cannot be trained.\nUse --dtype bf16, or train adapters on them "
                "with --lora.");
  }
  Estimate result{.context = workload.context.value_or(
                      std::min(usual_context, model.longest_context.value_or(usual_context))),
                  .dtype = std::string(dtype.name),
                  .weights = weights_in(dtype, model),
                  .leaves_out = left_out_of(model, workload, dtype)};
  const auto tokens = result.context * workload.batch;
  // No adapter is larger than what it adapts.
  const auto adapted =
      std::min(model.linear_edges, model.parameters / workload.lora_rank.value_or(usual_lora_rank));
  const auto adapters = to_train_one * adapted * workload.lora_rank.value_or(usual_lora_rank);
  const auto all_trained = to_train_one * model.parameters;

  std::vector<Dtype> forms(dtypes.begin(), dtypes.end());
  if (model.quantised_size) forms.push_back({stored, 0, {}});
  for (const auto& form : forms) {
    const auto weights = weights_in(form, model);
    const auto cache = TRY(cache_in(form, model, tokens));
    result.by_dtype.push_back(
        {std::string(form.name), weights, with_margin(weights + cache.value_or(Bytes{})),
         with_margin(weights + adapters),
         form.bits >= 16 ? std::optional(with_margin(all_trained)) : std::nullopt});
  }
  result.kv_cache = workload.trains ? Bytes{} : TRY(cache_in(dtype, model, tokens));
  if (workload.trains)
    result.training = workload.lora_rank ? adapters : all_trained - result.weights;
  result.margin = with_margin(result.total()) - result.total();
  return result;
}

std::vector<Candidate> that_fit(Bytes total, std::span<const Candidate> candidates) {
  std::vector<Candidate> fitting;
  std::ranges::copy_if(candidates, std::back_inserter(fitting), [&](const Candidate& each) {
    return each.gpus > 0 &&
           each.memory_of_each * each.gpus >= total + cuda_context * (each.gpus - 1);
  });
  std::ranges::stable_sort(fitting, {}, [](const Candidate& each) {
    return std::tuple(each.per_hour, each.memory_of_each * each.gpus, each.gpus);
  });
  return fitting;
}

}  // namespace tranche::advisor
