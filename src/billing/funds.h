#pragma once

// How long a project or one of its members can go on, by credits and by GPU-hours.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "billing/bookkeeper.h"

namespace tranche::billing {

/// With what its open charges have run up.
struct Funds {
  /// Absent with no account.
  std::optional<Credits> balance;
  /// What it holds now.
  Credits per_hour;
  MilliGpus active;

  std::optional<Budget> budget;
  /// In the budget's period, which ends at `turns_at`.
  GpuTime spent;
  Time turns_at = never;

  /// At the present rate. Zero once they are spent, and absent if they are not running out.
  std::optional<Duration> credits_last;
  std::optional<Duration> hours_last;
  /// Empty for a project's. A member's `balance` is what is left of their `allowance`.
  std::string member;
  Credits allowance;
  /// `turns_at`, as people read it.
  std::string turns_when;
};

using FundsByProject = std::map<std::string, Funds, std::less<>>;

/// Of every project.
FundsByProject funds_in(const Books& books);

using FundsByMember = std::map<MemberKey, Funds>;

/// Of those who have a budget, and are members by name or have used the project.
FundsByMember members_funds_in(const Books& books);

/// How long its credits would last if it spent that much more an hour. Absent if they would not
/// run out.
std::optional<Duration> credits_last_with(const Funds& funds, Credits more_per_hour);

/// Why it may do no GPU work, if it may not.
std::optional<Error> halt_of(const std::string& project, const Funds& funds);

/// What its people should be told, if it is within one of `warn_at` of running out, or has. The
/// first line changes only as each of those is passed. Empty otherwise.
std::string warning_about(const std::string& project, const Funds& funds,
                          std::span<const Duration> warn_at);

/// A notice for each of `warn_at` that a project has just passed, and for its running out.
std::vector<Change> notices_due(const State& state, const FundsByProject& funds,
                                std::span<const Duration> warn_at, Time now);

/// When one of those, or the turn of a period, is next due.
Time next_event(const Funds& funds, std::span<const Duration> warn_at, Time now);

/// "100/week".
Result<Budget> parse_budget(std::string_view text);

}  // namespace tranche::billing
