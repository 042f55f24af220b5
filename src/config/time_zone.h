#pragma once

#include <optional>
#include <string>

#include "core/calendar.h"

namespace tranche {

/// For a zone such as "Europe/Paris". Absent if the machine's database lacks it.
std::optional<Calendar> calendar_of(const std::string& zone);
/// For the machine's own.
Calendar local_calendar();

}  // namespace tranche
