#pragma once

#include <span>

#include "advisor/model.h"

namespace tranche::advisor {

/// How a model is to be used. What is absent follows from the model.
struct Workload {
  std::optional<std::string> dtype;
  std::optional<std::int64_t> context;
  std::int64_t batch = 1;
  bool trains = false;
  /// Present for training with LoRA, in place of all the weights.
  std::optional<std::int64_t> lora_rank;
};

inline constexpr std::int64_t usual_lora_rank = 16;

/// What a model needs with its weights in one form.
struct Needs {
  /// "bf16", or "stored" for weights that are quantised already.
  std::string dtype;
  Bytes weights;
  /// Each total has the margin in it.
  Bytes to_infer;
  Bytes with_lora;
  /// Absent where weights are too coarse to be trained.
  std::optional<Bytes> with_adam;
};

struct Estimate {
  std::int64_t context = 0;
  /// From the finest.
  std::vector<Needs> by_dtype;

  // Of the workload.
  std::string dtype;
  Bytes weights;
  /// Absent if it is not known. Training keeps none.
  std::optional<Bytes> kv_cache;
  /// Gradients, the optimiser's state and adapters.
  Bytes training;
  Bytes margin;
  std::vector<std::string> leaves_out;

  [[nodiscard]] Bytes total() const {
    return weights + kv_cache.value_or(Bytes{}) + training + margin;
  }
};

Result<Estimate> estimate(const Model& model, const Workload& workload);

/// A size of instance, as far as its GPUs go.
struct Candidate {
  std::string name;
  int gpus = 0;
  Bytes memory_of_each;
  Credits per_hour;
};

/// Those that hold that much, from the cheapest, and at one price from the least GPU memory.
std::vector<Candidate> that_fit(Bytes total, std::span<const Candidate> candidates);

}  // namespace tranche::advisor
