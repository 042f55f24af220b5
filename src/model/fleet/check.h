#pragma once

#include <cstdint>
#include <string>

#include "core/names.h"

namespace tranche {

/// One finding of `tranche doctor`.
struct Check {
  enum class Status : std::uint8_t { ok, warning, failed };

  std::string name;
  Status status = Status::ok;
  /// Unless all is well, its second line says what to do.
  std::string message;
};

inline constexpr Names<Check::Status, 3> check_status_names{{
    {Check::Status::ok, "ok"},
    {Check::Status::warning, "warning"},
    {Check::Status::failed, "failed"},
}};

}  // namespace tranche
