#include "advisor/memory.h"

#include <algorithm>
#include <cmath>

#include "advisor/peaks.h"
#include "advisor/weights/quantisation.h"

namespace tranche::advisor {
namespace {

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

double loaded_parameters(const Model& model) {
  return static_cast<double>(model.parameters + model.uncounted);
}

double weights_in(const Dtype& dtype, const Model& model) {
  if (dtype.bits > 0) return loaded_parameters(model) * dtype.bits / 8;
  return static_cast<double>(model.quantised_size.value_or(Bytes{}).value_or(Bytes{}).count);
}

/// With as many scales as any usual quantiser has: bitsandbytes'. That is also the one that
/// training uses, and it does not reach experts, which transformers holds in one tensor.
Result<double> left_by_a_quantiser(const Structure& structure, const Dtype& dtype,
                                   Workload::Use use) {
  const Rule rule{{static_cast<int>(dtype.bits), dtype.bits == 4 ? 64 : 0, 1, 4},
                  use == Workload::inference ? Rule::layers : Rule::linear_layers};
  return TRY(stored_bytes(structure, {.rules = {rule}})) -
         structure.total(&Layer::parameters) * dtype.bits / 8;
}

/// Some kernels turn a whole matrix back into 16 bits before they use it.
double unpacked_at_once(const Structure& structure) {
  double largest = 0;
  for (const auto& matrix : structure.matrices) {
    if (matrix.role == Matrix::linear || matrix.role == Matrix::expert)
      largest = std::max(largest, matrix.inputs * matrix.outputs);
  }
  return 2 * largest;
}

}  // namespace

MemoryCalculator::MemoryCalculator(const Model& model, const Workload& workload,
                                   std::optional<Dtype> cache)
    : model_(&model),
      workload_(&workload),
      cache_(cache),
      context_(workload.context.value_or(
          std::min(usual_context, model.longest_context.value_or(usual_context)))),
      chunk_(context_ * workload.batch) {
  chunk_ =
      std::min(chunk_, workload.prefill_chunk.value_or(model.is_gguf ? chunk_of_gguf : chunk_));
}

/// Engines keep the cache in 16 bits unless the weights have 32.
Dtype MemoryCalculator::cache_for(const Dtype& dtype) const {
  return cache_.value_or(dtype.bits >= 16 ? dtype : Dtype{"bf16", 16});
}

Pass MemoryCalculator::pass_for(const Dtype& dtype, Workload::Use use) const {
  return {.tokens = context_,
          .chunk = use == Workload::inference ? std::min(context_, chunk_) : context_,
          .size = dtype.size(),
          .tunes_all = use == Workload::adam,
          .rank = use == Workload::lora || use == Workload::qlora ? workload_->lora_rank : 0};
}

Result<const Structure*> MemoryCalculator::structure_for(const Dtype& dtype, Workload::Use use) {
  const auto pass = pass_for(dtype, use);
  if (!structures_.contains(pass)) structures_.emplace(pass, TRY(build(*model_->blueprint, pass)));
  return &structures_.at(pass);
}

Result<Memory> MemoryCalculator::memory(const Dtype& dtype, Workload::Use use, int gpus) {
  Memory memory{.weights = TRY(whole_bytes(weights_in(dtype, *model_) / gpus))};
  if (model_->blueprint) {
    const auto& structure = *TRY(structure_for(dtype, use));
    if (dtype.bits > 0 && dtype.bits < 16 && !model_->is_gguf)
      memory.quantiser = TRY(whole_bytes(TRY(left_by_a_quantiser(structure, dtype, use)) / gpus));
    TRY(use == Workload::inference ? add_serving(memory, structure, cache_for(dtype), gpus)
                                   : add_training(memory, structure, pass_for(dtype, use), gpus));
    if (dtype.bits < 16) memory.activations += TRY(whole_bytes(unpacked_at_once(structure)));
  }
  // For workspaces and the allocator's waste.
  memory.margin = memory.total() / 10 + cuda_context;
  return memory;
}

Result<> MemoryCalculator::add_serving(Memory& memory, const Structure& structure,
                                       const Dtype& cache, int gpus) const {
  const auto each =
      structure.total(&Layer::cached) * cache.bits / 8 + structure.total(&Layer::state);
  const auto at_once =
      static_cast<double>(chunk_) / static_cast<double>(std::min(context_, chunk_));
  memory.kv_cache = TRY(whole_bytes(each * static_cast<double>(workload_->batch) / gpus));
  memory.activations = TRY(whole_bytes(prefill_peak(structure, at_once, cache.bits / 8 / gpus)));
  return {};
}

Result<> MemoryCalculator::add_training(Memory& memory, const Structure& structure,
                                        const Pass& pass, int gpus) const {
  const auto loaded = loaded_parameters(*model_);
  const TrainingStep step{
      .pass = pass,
      .sequences = std::ceil(static_cast<double>(workload_->batch) / gpus),
      .gpus = gpus,
      .weight_size = static_cast<double>((memory.weights + memory.quantiser).count) * gpus /
                     std::max(loaded, 1.0),
      .checkpoints = workload_->gradient_checkpointing,
      .accumulates = workload_->gradient_accumulation};
  const auto trained =
      pass.tunes_all ? loaded : structure.total(&Layer::edges) * static_cast<double>(pass.rank);
  memory.kv_cache = Bytes{};
  memory.training = TRY(whole_bytes(to_train_one * trained / gpus));
  if (pass.tunes_all) memory.training -= memory.weights;
  memory.activations = TRY(whole_bytes(training_peak(structure, step)));
  return {};
}

}  // namespace tranche::advisor
