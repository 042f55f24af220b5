#pragma once

// Why a job waits or is evicted, as data and in words.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/result.h"
#include "core/time_zone.h"
#include "model/jobs/job.h"

namespace tranche {

/// Whose limit. `firm` is on a project's jobs that cannot be preempted, and is its guarantee.
enum class Scope : std::uint8_t { member, firm, model, project, department };

/// That much more may not be held.
struct OverLimit {
  Scope scope = Scope::project;
  /// Of the model or the department.
  std::string name;
  MilliGpus held;
  /// Kept for jobs that are ahead in the queue.
  MilliGpus promised;
  MilliGpus needed;
  MilliGpus limit;
};

/// Other jobs are on the cards.
struct CardsBusy {
  /// Cards that suit the request, and how many in one node have room for it.
  int suitable = 0;
  int with_room = 0;
  Bytes most_free;
  /// The job for which room is being kept, if that is what stands in the way.
  std::optional<JobId> kept_for;
  std::optional<Time> kept_until;
  /// In thousandths, of the cards that have the memory for a share.
  std::optional<int> most_time_free;
};

/// It would not fit even if every job ended.
struct CardsUnusable {
  /// Suitable cards that cannot serve, with their indexes and conditions. Only the first few.
  std::vector<std::pair<std::size_t, CardCondition>> cards;
};

/// Who took the node out of service, and why.
struct NodeDrained {
  std::string drained;
};

struct CpusBusy {
  MilliCpus needed;
  MilliCpus free;
  /// It is the part of the node for jobs with no GPU that is short.
  bool crowded = false;
};

struct MemoryBusy {
  Bytes needed;
  Bytes free;
  bool crowded = false;
};

/// Jobs in its way are leaving, and it has first call on their room.
struct Clearing {};

/// It is paused, and other jobs are on the cards that it must go back to.
struct OwnCardsBusy {
  std::vector<std::size_t> cards;
  /// One of those jobs.
  std::string holder = "another job";
  /// That job has no time limit, and other cards would serve or it can never be preempted.
  bool is_stranded = false;
  /// Whether it could resume on others of its node, if they had room.
  bool can_move = false;
};

/// It cannot be preempted, and would leave no place for flexible GPUs that are unused.
struct Reserved {};

struct AfterOthers {
  Dependency dependency;
};

/// As many of its array's tasks as may run at once are running or ahead of it.
struct ArrayFull {
  int running = 0;
  int most = 0;
};

/// It has room, and the guard is still to be proved on this driver.
struct GuardUnproved {};

/// Its project or its owner has run out of credits or of GPU-hours.
struct Unfunded {
  Error why;
  /// If not, it is its owner's own budget that is spent.
  bool is_projects = true;
};

/// The server has changed since the job was accepted, and can no longer run it.
struct Impossible {
  Error why;
};

/// Its owner has been taken out of its project.
struct OwnerRemoved {};

/// It is one of a group that cannot start yet.
struct Withheld {
  std::string what;
  std::string starts_when;

  bool operator==(const Withheld&) const = default;
};

/// Its container needs a disk, and its project may put no more on the server's.
struct OutOfDisk {
  Error why;
};

struct OnHold {
  Hold hold;
};

struct NotBefore {
  Time begin;
};

/// What would serve it is kept for a reservation or a planned drain.
struct WindowInWay {
  std::string name;
  /// Empty for a drain.
  std::string project;
  /// "from … until …", in the window's own zone.
  std::string when;
  /// Of a drain. May be empty.
  std::string reason;
  // Only a wait has these two.
  /// The longest time limit with which the job could still start.
  std::optional<Duration> time_left;
  /// Whether the next week's will be in its way as well, and each after that.
  bool is_for_good = false;

  bool operator==(const WindowInWay&) const = default;
};

/// It was paused for being idle or for overrunning, and comes after all other work.
struct BehindAll {
  /// The job that it had been backfilled ahead of.
  std::optional<JobId> overran;
};

using WaitCause =
    std::variant<OverLimit, OutOfDisk, CardsBusy, CardsUnusable, NodeDrained, CpusBusy, MemoryBusy,
                 Clearing, OwnCardsBusy, Reserved, AfterOthers, ArrayFull, GuardUnproved, Unfunded,
                 Impossible, Withheld, OwnerRemoved, OnHold, NotBefore, WindowInWay, BehindAll>;

/// The ground on which a job may take GPUs back: it fits its project's guarantee, or its fair
/// share.
enum class Right : std::uint8_t { quota, share, none };

/// Where a project stands among the others.
struct Stake {
  /// Less what its jobs that are ending hold.
  MilliGpus held;
  /// Kept for its jobs that are ahead in the queue.
  MilliGpus promised;
  MilliGpus guarantee;
  MilliGpus share;

  [[nodiscard]] Right right_to(MilliGpus more) const {
    if (held + promised + more <= guarantee) return Right::quota;
    return held + promised + more <= share ? Right::share : Right::none;
  }
};

/// Why nothing is taken back for a job, while other projects hold more than their quotas.
struct Lending {
  Stake stake;
  MilliGpus needed;
  MilliGpus lent;
  /// When the next borrower over its share will have had its minimum run time.
  std::optional<Time> protected_until;
};

struct Wait {
  JobId job{};
  WaitCause cause;
  /// Among the jobs that wait, from 1.
  int position = 0;
  /// When the time limits of the jobs in its way run out, if they all have one.
  std::optional<Time> due;
  std::optional<Lending> lending;
};

/// A running job that must give its GPUs back, or a paused one what it still has.
struct Eviction {
  JobId job{};
  Stake stake;
  JobId for_job{};
  std::string for_project;
  Stake claimants_stake;
  MilliGpus needed;
  /// Whether `for_job` is the run of an instance.
  bool for_instance = false;
  /// If this is present, it makes way for no job.
  std::optional<WindowInWay> for_window;
  /// Whether it was backfilled ahead of `for_job`, and has run longer than was expected.
  bool has_overrun = false;
};

/// A wait in words.
struct Explanation {
  Code code = Code::insufficient_capacity;
  /// The code's name, unless there is a better one.
  std::string reason;
  std::string what;
  /// What would make it start.
  std::string starts_when;
  std::string next_step;
};

/// "kept for project "course" by reservation "lab", from … until …".
std::string to_text(const WindowInWay& window);

Explanation explain(const Job& job, const Wait& wait, Time now, const TimeZone& zone = {});
std::string explain(const Job& job, const Eviction& eviction);
/// That, with why the job is ended rather than paused.
std::string not_paused(const std::string& eviction, const std::string& why);

}  // namespace tranche
