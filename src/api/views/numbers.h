#pragma once

// How the API writes small values.

#include "core/json.h"
#include "core/quantity.h"

namespace tranche::api {

/// Whole amounts are written as integers.
inline Json thousandths(std::int64_t count) {
  return count % 1000 == 0 ? Json(count / 1000) : Json(static_cast<double>(count) / 1000);
}

inline constexpr auto amount = [](auto quantity) { return thousandths(quantity.count); };
inline constexpr auto seconds = [](Duration duration) { return thousandths(duration.count()); };
/// As text, so that no client rounds it.
inline constexpr auto exact = [](Credits credits) { return Json(to_text(credits)); };
/// To the millionth.
inline constexpr auto gpu_hours = [](GpuTime time) { return parse_json(to_text(time)); };

}  // namespace tranche::api
