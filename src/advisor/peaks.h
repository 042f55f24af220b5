#pragma once

// What a model takes beyond its weights and its cache, at the worst moment. In bytes.

#include "advisor/architecture/structure.h"

namespace tranche::advisor {

/// For each trained parameter: a weight, a gradient and Adam's two moments, in 32 bits.
inline constexpr double to_train_one = 16;

/// One step of training, on one of the GPUs that share it.
struct TrainingStep {
  Pass pass;
  /// On this GPU.
  double sequences = 1;
  /// The weights, the gradients and Adam's state are sharded over them, as by FSDP.
  int gpus = 1;
  /// The bytes of a frozen weight.
  double weight_size = 2;
  bool checkpoints = false;
  bool accumulates = false;
};

/// Beyond `to_train_one` for each trained parameter. Gradients are made as activations are freed,
/// so this is less than all the activations, unless the last batch's gradients are still there.
double training_peak(const Structure& structure, const TrainingStep& step);

/// `number_size` is the bytes of a number in the KV cache.
double prefill_peak(const Structure& structure, double sequences, double number_size);

}  // namespace tranche::advisor
