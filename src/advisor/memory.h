#pragma once

#include <map>

#include "advisor/dtypes.h"
#include "advisor/model.h"
#include "advisor/workload.h"

namespace tranche::advisor {

/// What one GPU holds.
struct Memory {
  Bytes weights;
  /// For weights that are yet to be quantised: the scales, and the layers that stay in 16 bits.
  Bytes quantiser;
  /// With the states of recurrent layers. Absent if it is not known. Training keeps none.
  std::optional<Bytes> kv_cache;
  /// Gradients, the optimiser's state and adapters.
  Bytes training;
  /// What a step of training or a prefill adds at its peak.
  Bytes activations;
  Bytes margin;

  [[nodiscard]] Bytes total() const {
    return weights + quantiser + kv_cache.value_or(Bytes{}) + training + activations + margin;
  }
};

/// Works out one model's memory, in any form and for any use, at one context and batch.
class MemoryCalculator {
 public:
  /// Both must outlive it. With no `cache`, its type follows the weights'.
  MemoryCalculator(const Model& model, const Workload& workload, std::optional<Dtype> cache);

  [[nodiscard]] std::int64_t context() const { return context_; }
  /// The tokens that a prefill takes at once.
  [[nodiscard]] std::int64_t chunk() const { return chunk_; }
  [[nodiscard]] Dtype cache_for(const Dtype& dtype) const;

  /// The model's layers must be known.
  Result<const Structure*> structure_for(const Dtype& dtype, Workload::Use use);

  /// On each of `gpus`. Training shards its state and shares out the batch. Inference gives each
  /// GPU some of the layers, so each meets a whole prefill.
  Result<Memory> memory(const Dtype& dtype, Workload::Use use, int gpus = 1);

 private:
  [[nodiscard]] Pass pass_for(const Dtype& dtype, Workload::Use use) const;
  Result<> add_serving(Memory& memory, const Structure& structure, const Dtype& cache,
                       int gpus) const;
  Result<> add_training(Memory& memory, const Structure& structure, const Pass& pass,
                        int gpus) const;

  const Model* model_;
  const Workload* workload_;
  std::optional<Dtype> cache_;
  std::int64_t context_;
  std::int64_t chunk_;
  std::map<Pass, Structure> structures_;
};

}  // namespace tranche::advisor
