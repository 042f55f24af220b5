#include "advisor/dtypes.h"

#include <algorithm>
#include <span>

#include "core/text.h"

namespace tranche::advisor {
namespace {

/// These have a scale for each block of 32 or 16 numbers.
constexpr std::array<Dtype, 3> scaled_cache_dtypes{{{"q8_0", 8.5}, {"q4_0", 4.5}, {"nvfp4", 4.5}}};

std::optional<Dtype> dtype_among(std::span<const Dtype> all, std::string_view typed) {
  const auto name = lowercase(trim(typed));
  const auto found = std::ranges::find_if(all, [&](const Dtype& each) {
    return each.name == name || std::ranges::count(split(each.aliases, ' '), name) > 0;
  });
  return found == all.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

Result<Dtype> weight_dtype_named(std::string_view typed) {
  if (const auto found = dtype_among(weight_dtypes, typed)) return *found;
  return fail(Code::invalid_argument,
              "\"{}\" is no type for weights.\nChoose from: fp32, bf16, fp16, fp8, int8, int4.",
              printable(typed));
}

Result<Dtype> cache_dtype_named(std::string_view typed) {
  if (const auto found = dtype_among(weight_dtypes, typed)) return *found;
  if (const auto found = dtype_among(scaled_cache_dtypes, typed)) return *found;
  return fail(Code::invalid_argument,
              "\"{}\" is no type for a KV cache.\nChoose from: fp32, bf16, fp16, fp8, int8, int4, "
              "q8_0, q4_0, nvfp4.",
              printable(typed));
}

}  // namespace tranche::advisor
