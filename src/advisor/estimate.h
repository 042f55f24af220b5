#pragma once

#include <span>

#include "advisor/memory.h"

namespace tranche::advisor {

/// What a model needs with its weights in one form.
struct Needs {
  /// "bf16", or "stored" for weights that are quantised already.
  std::string dtype;
  Bytes weights;
  /// Each total has the margin in it.
  Bytes to_infer;
  /// Absent where the model's layers are not known.
  std::optional<Bytes> with_lora;
  /// And where weights are too coarse to be trained.
  std::optional<Bytes> with_adam;
};

/// A size of instance, as far as its GPUs go.
struct Candidate {
  std::string name;
  int gpus = 0;
  Bytes memory_of_each;
  Credits per_hour;
};

struct Fit {
  Candidate size;
  Bytes needed_of_each;
};

struct Estimate {
  std::int64_t context = 0;
  std::string dtype;
  std::string kv_dtype;
  /// The tokens that a prefill takes at once.
  std::int64_t prefill_chunk = 0;
  /// On a single GPU.
  Memory memory;
  /// From the finest.
  std::vector<Needs> by_dtype;
  std::vector<std::string> leaves_out;
  /// From the cheapest, and at one price from the least GPU memory.
  std::vector<Fit> fits;
};

Result<Estimate> estimate(const Model& model, const Workload& workload,
                          std::span<const Candidate> candidates = {});

}  // namespace tranche::advisor
