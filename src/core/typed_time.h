#pragma once

// Times as people type them: "2027-01-15 09:00", "tomorrow 9am", "friday 14:00 Europe/Paris",
// "+2h".

#include "core/calendar.h"

namespace tranche {

/// Which "monday" or "9:00" is meant, and which way a bare "2h" goes.
enum class Tense : std::uint8_t { past, future };

struct TypedTime {
  Time time;
  /// The zone that was named. Empty if none was, and then it is the calendar's.
  std::string zone;
  /// Whether it has a date with its year, and so means the same whenever it is read.
  bool is_absolute = false;
};

/// Refuses a time that the clocks skip or read twice.
Result<TypedTime> parse_time(std::string_view text, Tense tense, const Calendar& calendar,
                             Time now);

}  // namespace tranche
