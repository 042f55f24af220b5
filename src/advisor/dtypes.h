#pragma once

// The types that weights and the KV cache can be asked for in.

#include <array>
#include <string_view>

#include "core/result.h"

namespace tranche::advisor {

struct Dtype {
  std::string_view name;
  /// With any scales of a KV cache. 0 is for weights as they are stored.
  double bits = 0;
  /// With spaces between.
  std::string_view aliases;

  /// The bytes of a number in a product with such weights.
  [[nodiscard]] int size() const { return bits == 32 ? 4 : 2; }
};

inline constexpr Dtype as_stored{"stored"};
inline constexpr std::array<Dtype, 6> weight_dtypes{{{"fp32", 32, "float32 f32 float"},
                                                     {"bf16", 16, "bfloat16"},
                                                     {"fp16", 16, "float16 f16 half"},
                                                     {"fp8", 8, "float8 fp8_e4m3 fp8_e5m2"},
                                                     {"int8", 8, "8bit q8"},
                                                     {"int4", 4, "4bit q4 nf4 fp4"}}};

Result<Dtype> weight_dtype_named(std::string_view typed);
/// Also by the names that vLLM and llama.cpp use.
Result<Dtype> cache_dtype_named(std::string_view typed);

}  // namespace tranche::advisor
