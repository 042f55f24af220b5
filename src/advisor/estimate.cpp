#include "advisor/estimate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "advisor/dtypes.h"
#include "advisor/peaks.h"
#include "advisor/weights/quantisation.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

using Use = Workload::Use;

constexpr std::int64_t usual_context = 4096;
/// llama.cpp's.
constexpr std::int64_t chunk_of_gguf = 512;
/// A bare context on an H200.
constexpr Bytes cuda_context = mib(518);

Result<Bytes> whole_bytes(double bytes) {
  if (bytes <= most_parameters * 1000.0) return Bytes{static_cast<std::int64_t>(std::ceil(bytes))};
  return fail(Code::too_large,
              "that needs more than any GPU memory.\nAsk for less --context or --batch.");
}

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
  const auto& why = model.blueprint.error().message;
  return fail(Code::invalid_argument,
              "the activations of training cannot be computed: {}.\nEstimate a known model of like "
              "sizes, or run a few steps and watch: tranche top",
              why.substr(0, why.find(".\n")));
}

/// Works out one model's memory, in any form and for any use, at one context and batch.
class Calculator {
 public:
  Calculator(const Model& model, const Workload& workload, std::optional<Dtype> cache)
      : model_(&model), workload_(&workload), cache_(cache) {}

  [[nodiscard]] std::int64_t context() const {
    return workload_->context.value_or(
        std::min(usual_context, model_->longest_context.value_or(usual_context)));
  }

  [[nodiscard]] std::int64_t chunk() const {
    const auto all = context() * workload_->batch;
    return std::min(all, workload_->prefill_chunk.value_or(model_->is_gguf ? chunk_of_gguf : all));
  }

  /// Engines keep the cache in 16 bits unless the weights have 32.
  [[nodiscard]] Dtype cache_for(const Dtype& dtype) const {
    return cache_.value_or(dtype.bits >= 16 ? dtype : weight_dtypes[1]);
  }

  [[nodiscard]] Pass pass_for(const Dtype& dtype, Use use) const {
    return {.tokens = context(),
            .chunk = use == Use::inference ? std::min(context(), chunk()) : context(),
            .size = dtype.size(),
            .tunes_all = use == Use::adam,
            .rank = use == Use::lora || use == Use::qlora ? workload_->lora_rank : 0};
  }

  /// The model's layers must be known.
  Result<const Structure*> structure_for(const Pass& pass) {
    if (!structures_.contains(pass))
      structures_.emplace(pass, TRY(build(*model_->blueprint, pass)));
    return &structures_.at(pass);
  }

  /// On each of `gpus`. Training shards its state and shares out the batch. Inference gives each
  /// GPU some of the layers, so each meets a whole prefill.
  Result<Memory> memory(const Dtype& dtype, Use use, int gpus = 1) {
    const auto weights =
        dtype.bits == 0 ? static_cast<double>(stored_size().count) : loaded() * dtype.bits / 8;
    Memory memory{.weights = TRY(whole_bytes(weights / gpus))};
    if (model_->blueprint) {
      const auto pass = pass_for(dtype, use);
      const auto& structure = *TRY(structure_for(pass));
      memory.quantiser = TRY(whole_bytes(TRY(quantiser_for(structure, dtype)) / gpus));
      TRY(pass.trains() ? add_training(memory, structure, pass, gpus)
                        : add_serving(memory, structure, cache_for(dtype), gpus));
      if (dtype.bits < 16) memory.activations += TRY(whole_bytes(unpacked_at_once(structure)));
    }
    // For workspaces and the allocator's waste.
    memory.margin = memory.total() / 10 + cuda_context;
    return memory;
  }

  Result<Needs> needs(const Dtype& dtype) {
    const auto to_infer = TRY(memory(dtype, Use::inference));
    Needs needs{std::string(dtype.name), to_infer.weights, to_infer.total()};
    if (!model_->blueprint) return needs;
    // A use that was not asked for must not refuse the one that was.
    if (const auto lora = memory(dtype, Use::lora)) needs.with_lora = lora->total();
    if (dtype.bits < 16) return needs;
    if (const auto adam = memory(dtype, Use::adam)) needs.with_adam = adam->total();
    return needs;
  }

 private:
  [[nodiscard]] double loaded() const {
    return static_cast<double>(model_->parameters + model_->uncounted);
  }

  [[nodiscard]] Bytes stored_size() const {
    return model_->quantised_size.value_or(Bytes{}).value_or(Bytes{});
  }

  /// With as many scales as any usual quantiser has: bitsandbytes'.
  [[nodiscard]] Result<double> quantiser_for(const Structure& structure, const Dtype& dtype) const {
    if (dtype.bits == 0 || dtype.bits >= 16 || model_->is_gguf) return 0;
    const Scheme scheme{static_cast<int>(dtype.bits), dtype.bits == 4 ? 64 : 0, 1, 4};
    return TRY(stored_bytes(structure, {.rules = {{scheme}}})) -
           structure.total(&Layer::parameters) * dtype.bits / 8;
  }

  /// Some kernels turn a whole matrix back into 16 bits before they use it.
  static double unpacked_at_once(const Structure& structure) {
    double largest = 0;
    for (const auto& matrix : structure.matrices) {
      if (matrix.role <= Matrix::expert)
        largest = std::max(largest, matrix.inputs * matrix.outputs);
    }
    return 2 * largest;
  }

  Result<> add_serving(Memory& memory, const Structure& structure, const Dtype& cache,
                       int gpus) const {
    const auto each =
        structure.total(&Layer::cached) * cache.bits / 8 + structure.total(&Layer::state);
    const auto at_once =
        static_cast<double>(chunk()) / static_cast<double>(std::min(context(), chunk()));
    memory.kv_cache = TRY(whole_bytes(each * static_cast<double>(workload_->batch) / gpus));
    memory.activations = TRY(whole_bytes(prefill_peak(structure, at_once, cache.bits / 8 / gpus)));
    return {};
  }

  Result<> add_training(Memory& memory, const Structure& structure, const Pass& pass,
                        int gpus) const {
    const TrainingStep step{
        .pass = pass,
        .sequences = std::ceil(static_cast<double>(workload_->batch) / gpus),
        .gpus = gpus,
        .weight_size = static_cast<double>(memory.weights.count) * gpus / std::max(loaded(), 1.0),
        .checkpoints = workload_->gradient_checkpointing,
        .accumulates = workload_->gradient_accumulation};
    const auto trained =
        pass.tunes_all ? loaded() : structure.total(&Layer::edges) * static_cast<double>(pass.rank);
    memory.training = TRY(whole_bytes(to_train_one * trained / gpus));
    if (pass.tunes_all) memory.training -= memory.weights;
    memory.activations = TRY(whole_bytes(training_peak(structure, step)));
    return {};
  }

  const Model* model_;
  const Workload* workload_;
  std::optional<Dtype> cache_;
  std::map<Pass, Structure> structures_;
};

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
  if (std::ranges::count(structure.matrices, Matrix::expert, &Matrix::role) > 0)
    parts.emplace_back("experts in 16 bits, as bitsandbytes leaves those that are one tensor");
  return parts;
}

Result<std::vector<std::string>> left_out_of(Calculator& calculator, const Model& model,
                                             const Workload& workload, const Dtype& dtype) {
  auto parts = model.caveats;
  if (workload.use != Use::inference || workload.kv_dtype)
    std::erase_if(parts, [](const auto& part) { return part.find("--kv-dtype") != part.npos; });
  if (dtype.bits != 0 && dtype.bits < 16 && (!model.blueprint || model.is_gguf))
    parts.emplace_back("a quantiser's scales, and the layers that it leaves in 16 bits");
  if (!model.blueprint) {
    const auto& why = model.blueprint.error().message;
    parts.push_back("the KV cache and the activations, since " + why.substr(0, why.find(".\n")));
    return parts;
  }
  const auto& structure = *TRY(calculator.structure_for(calculator.pass_for(dtype, workload.use)));
  parts.insert(parts.end(), structure.notes.begin(), structure.notes.end());
  if (workload.use == Use::inference) {
    if (structure.total(&Layer::cached) > 0)
      parts.emplace_back("what an engine sets aside for more sequences: vLLM takes most of a GPU");
    return parts;
  }
  std::ranges::move(left_out_of_training(structure, model, workload, dtype),
                    std::back_inserter(parts));
  return parts;
}

Result<std::vector<Fit>> fits_of(Calculator& calculator, const Dtype& dtype, Use use,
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
  Calculator calculator(model, workload, cache);
  Estimate result{.context = calculator.context(),
                  .dtype = std::string(dtype.name),
                  .kv_dtype = std::string(calculator.cache_for(dtype).name),
                  .prefill_chunk = calculator.chunk(),
                  .memory = TRY(calculator.memory(dtype, workload.use)),
                  .leaves_out = TRY(left_out_of(calculator, model, workload, dtype)),
                  .fits = TRY(fits_of(calculator, dtype, workload.use, candidates))};
  if (workload.use != Use::inference) result.memory.kv_cache = Bytes{};
  for (const auto& form : weight_dtypes) result.by_dtype.push_back(TRY(calculator.needs(form)));
  if (model.quantised_size && model.quantised_size->has_value())
    result.by_dtype.push_back(TRY(calculator.needs(as_stored)));
  return result;
}

}  // namespace tranche::advisor
