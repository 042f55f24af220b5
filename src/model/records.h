#pragma once

// What is stored only to be looked at later. No decision reads it.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/quantity.h"

namespace tranche {

/// One line of the audit log: a command that changed something.
struct AuditRecord {
  std::string user;
  /// The operation's name in either API.
  std::string action;
  /// What its path and query named.
  std::string target;
  /// Its body, less what may be secret, and cut short.
  std::string details;
  /// The first few things that it changed.
  std::vector<std::string> changed;
  Time at;
  /// Its place in the log, once it has been read back.
  std::int64_t number = 0;
  /// Hashes of the request's idempotency key, with its caller, and of all else that it had. Empty
  /// if it came with no key.
  std::string key;
  std::string fingerprint;
};

/// For that long, a request with the same key is known for a repeat.
inline constexpr Duration keys_last = std::chrono::days(1);

/// One point of the history of a card or a project, as a mean over a step.
struct Reading {
  /// A card's UUID, or "project:" and a name, or "job:" and an id. A job's figures are parts of
  /// its own slices, which together count as one card.
  std::string subject;
  Time at;
  MilliGpus allocated;
  /// The memory in use, in cards' worth.
  MilliGpus memory;
  /// Absent where the driver does not say.
  std::optional<MilliGpus> busy;
};

inline constexpr std::string_view project_subject = "project:";
inline constexpr std::string_view job_subject = "job:";

struct Resolution {
  Duration step;
  Duration kept;
};

/// Each reading goes into all of these.
inline constexpr std::array<Resolution, 3> resolutions{{
    {std::chrono::seconds(10), std::chrono::hours(1)},
    {std::chrono::minutes(5), std::chrono::days(2)},
    {std::chrono::hours(1), std::chrono::days(92)},
}};

constexpr Time start_of_step(Time time, Duration step) {
  return time - time.time_since_epoch() % step;
}

}  // namespace tranche
