#include "advisor/estimate.h"

#include <algorithm>

#include "core/text.h"

namespace tranche::advisor {
namespace {

using Use = Workload::Use;

Result<Dtype> dtype_for(const Model& model, const Workload& workload) {
  const bool is_stored = workload.dtype ? lowercase(trim(*workload.dtype)) == as_stored.name
                                        : workload.use != Use::adam;
  if (is_stored && model.quantised_size) {
    TRY(Result<Bytes>(*model.quantised_size));
    return as_stored;
  }
  const auto dtype = TRY(
      weight_dtype_named(workload.dtype.value_or(workload.use == Use::qlora ? "int4" : "bf16")));
  if (workload.use == Use::adam && dtype.bits < 16) {
    return fail(Code::invalid_argument,
                "quantised weights cannot be trained.\nUse --dtype bf16, or train adapters on them "
                "with --qlora.");
  }
  if (workload.use != Use::qlora || dtype.bits < 16) return dtype;
  return fail(Code::invalid_argument,
              "QLoRA is for quantised weights, and {} is not.\nUse --lora, or leave --dtype out.",
              dtype.name);
}

/// Without its next step.
std::string why_layers_are_unknown(const Model& model) {
  const auto& message = model.blueprint.error().message;
  return message.substr(0, message.find(".\n"));
}

Result<> check_use(const Model& model, const Workload& workload) {
  if (workload.use == Use::inference) {
    if (!workload.gradient_checkpointing && !workload.gradient_accumulation) return {};
    return fail(Code::invalid_argument,
                "only training has gradients.\nAdd --train, --lora or --qlora.");
  }
  if (workload.kv_dtype || workload.prefill_chunk) {
    return fail(Code::invalid_argument,
                "training has no KV cache and no prefill.\nLeave out --kv-dtype and "
                "--prefill-chunk.");
  }
  if (model.blueprint) return {};
  return fail(Code::invalid_argument,
              "the activations of training cannot be computed: {}.\nEstimate a known model of like "
              "sizes, or run a few steps and watch: tranche top",
              why_layers_are_unknown(model));
}

Result<Needs> needs_in(const Dtype& dtype, const Model& model, MemoryCalculator& calculator) {
  const auto to_infer = TRY(calculator.memory(dtype, Use::inference));
  Needs needs{std::string(dtype.name), to_infer.weights, to_infer.total()};
  if (!model.blueprint) return needs;
  // A use that was not asked for must not refuse the one that was.
  if (const auto lora = calculator.memory(dtype, Use::lora)) needs.with_lora = lora->total();
  if (dtype.bits < 16) return needs;
  if (const auto adam = calculator.memory(dtype, Use::adam)) needs.with_adam = adam->total();
  return needs;
}

/// What holds for training that is done another way than the one that is counted.
std::vector<std::string> left_out_of_training(const Structure& structure, const Model& model,
                                              const Workload& workload, const Dtype& dtype) {
  std::vector<std::string> parts;
  if (workload.use == Use::adam) {
    parts.emplace_back(
        "the 4 bytes a parameter that PyTorch's AdamW takes for a moment unless it has fused=True");
    if (!workload.gradient_accumulation)
      parts.emplace_back("gradients that are kept between batches: add --gradient-accumulation");
  }
  if (dtype.bits >= 16) return parts;
  if (dtype.bits == 0 && model.quantisation != "bitsandbytes")
    parts.emplace_back("weights in 16 bits, for a trainer that unpacks these: add --dtype bf16");
  if (dtype.bits > 0 && std::ranges::count(structure.matrices, Matrix::expert, &Matrix::role) > 0)
    parts.emplace_back(
        "what a trainer saves that quantises experts, which bitsandbytes leaves in 16 bits");
  return parts;
}

Result<std::vector<std::string>> left_out_of(MemoryCalculator& calculator, const Model& model,
                                             const Workload& workload, const Dtype& dtype) {
  auto parts = model.caveats;
  if (dtype.bits != 0 && dtype.bits < 16 && (!model.blueprint || model.is_gguf))
    parts.emplace_back("a quantiser's scales, and the layers that it leaves in 16 bits");
  if (!model.blueprint) {
    parts.push_back("the KV cache and the activations, since " + why_layers_are_unknown(model));
    return parts;
  }
  const auto& structure = *TRY(calculator.structure_for(dtype, workload.use));
  parts.insert(parts.end(), structure.notes.begin(), structure.notes.end());
  if (workload.use == Use::inference) {
    if (model.has_cache_scales && !workload.kv_dtype)
      parts.emplace_back("what --kv-dtype fp8 saves, which its checkpoint has scales for");
    if (structure.total(&Layer::cached) > 0)
      parts.emplace_back("what an engine sets aside for more sequences: vLLM takes most of a GPU");
    return parts;
  }
  std::ranges::move(left_out_of_training(structure, model, workload, dtype),
                    std::back_inserter(parts));
  return parts;
}

Result<std::vector<Fit>> fits_of(MemoryCalculator& calculator, const Dtype& dtype, Use use,
                                 std::span<const Candidate> candidates) {
  std::map<int, Bytes> needed;
  std::vector<Fit> fits;
  for (const auto& size : candidates) {
    if (size.gpus <= 0) continue;
    if (!needed.contains(size.gpus))
      needed[size.gpus] = TRY(calculator.memory(dtype, use, size.gpus)).total();
    if (needed[size.gpus] <= size.memory_of_each) fits.push_back({size, needed[size.gpus]});
  }
  std::ranges::stable_sort(fits, {}, [](const Fit& each) {
    return std::tuple(each.size.per_hour, each.size.memory_of_each * each.size.gpus,
                      each.size.gpus);
  });
  return fits;
}

}  // namespace

Result<Estimate> estimate(const Model& model, const Workload& workload,
                          std::span<const Candidate> candidates) {
  TRY(check_use(model, workload));
  const auto dtype = TRY(dtype_for(model, workload));
  std::optional<Dtype> cache;
  if (workload.kv_dtype && lowercase(trim(*workload.kv_dtype)) != "auto")
    cache = TRY(cache_dtype_named(*workload.kv_dtype));
  MemoryCalculator calculator(model, workload, cache);
  Estimate result{.context = calculator.context(),
                  .dtype = std::string(dtype.name),
                  .kv_dtype = std::string(calculator.cache_for(dtype).name),
                  .prefill_chunk = calculator.chunk(),
                  .memory = TRY(calculator.memory(dtype, workload.use)),
                  .leaves_out = TRY(left_out_of(calculator, model, workload, dtype)),
                  .fits = TRY(fits_of(calculator, dtype, workload.use, candidates))};
  for (const auto& form : weight_dtypes)
    result.by_dtype.push_back(TRY(needs_in(form, model, calculator)));
  if (model.quantised_size && model.quantised_size->has_value())
    result.by_dtype.push_back(TRY(needs_in(as_stored, model, calculator)));
  return result;
}

}  // namespace tranche::advisor
