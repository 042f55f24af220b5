#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/names.h"

namespace tranche::advisor {

inline constexpr std::int64_t usual_lora_rank = 16;

/// How a model is to be used. What is absent follows from the model.
struct Workload {
  /// QLoRA is LoRA on weights of 4 bits, unless they are quantised already or `dtype` says.
  enum Use : std::uint8_t { inference, lora, qlora, adam };

  Use use = inference;
  std::optional<std::string> dtype;
  std::optional<std::int64_t> context;
  std::int64_t batch = 1;

  // Of inference.
  std::optional<std::string> kv_dtype;
  /// The most tokens that pass through the model at once.
  std::optional<std::int64_t> prefill_chunk;

  // Of training.
  std::int64_t lora_rank = usual_lora_rank;
  bool gradient_checkpointing = false;
  bool gradient_accumulation = false;
};

inline constexpr Names<Workload::Use, 4> use_names{{{Workload::inference, "inference"},
                                                    {Workload::lora, "lora"},
                                                    {Workload::qlora, "qlora"},
                                                    {Workload::adam, "adam"}}};

}  // namespace tranche::advisor
