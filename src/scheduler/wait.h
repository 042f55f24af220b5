#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/result.h"
#include "model/job.h"

namespace tranche {

/// The project may not hold that much more, in all or of one model.
struct OverLimit {
  std::optional<std::string> model;
  MilliGpus held;
  /// Kept for the project's earlier jobs.
  MilliGpus promised;
  MilliGpus needed;
  MilliGpus limit;
};

/// Other jobs are on the cards.
struct CardsBusy {
  /// Cards that suit the request, and how many of them have room for it.
  int suitable = 0;
  int with_room = 0;
  Bytes most_free;
  /// The earlier job for which room is being kept, if that is what stands in the way.
  std::optional<JobId> kept_for;
};

/// It would not fit even if every job ended.
struct CardsUnusable {
  /// For each suitable card that cannot serve, its index and its condition.
  std::vector<std::pair<std::size_t, CardCondition>> cards;
};

struct CpusBusy {
  MilliCpus needed;
  MilliCpus free;
};

struct MemoryBusy {
  Bytes needed;
  Bytes free;
};

/// It has room, and the guard is still to be proved on this driver.
struct GuardUnproved {};

/// The server has changed since the job was accepted, and can no longer run it.
struct Impossible {
  Error why;
};

using WaitCause = std::variant<OverLimit, CardsBusy, CardsUnusable, CpusBusy, MemoryBusy,
                               GuardUnproved, Impossible>;

struct Wait {
  WaitCause cause;
  /// Among the jobs that wait, from 1.
  int position = 0;
};

/// A wait in words.
struct Explanation {
  Code code = Code::insufficient_capacity;
  std::string what;
  std::string next_step;
};

Explanation explain(const Job& job, const WaitCause& cause);

}  // namespace tranche
