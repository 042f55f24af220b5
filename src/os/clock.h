#pragma once

#include "core/quantity.h"

namespace tranche::os {

inline Time now() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

}  // namespace tranche::os
