#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/quantity.h"
#include "model/jobs/job.h"
#include "model/projects/books.h"
#include "model/projects/people.h"

namespace tranche {

/// Exists from the start, and is open to every local user.
inline constexpr std::string_view default_project = "default";

/// Before the name of a group of the OpenID provider's. No Unix group has a colon.
inline constexpr std::string_view provider_group_mark = "@oidc:";

struct Member {
  /// A user's name, or `@` and a group's.
  std::string name;
  /// The uid or gid. Absent for a name that the machine did not know when it was added.
  std::optional<std::uint32_t> id;
  /// Grows with each member added to any project, so that a user has a first project.
  std::int64_t joined = 0;
  /// What they may hold in the project. A group's is for each of its users alone.
  std::optional<MilliGpus> limit;
  /// They may change its members, and halt others' work in it.
  bool manages = false;
  /// The provider's groups that they were in when they last signed in, as members are named. Empty
  /// for one who was added by name. Otherwise their limit and role are those groups'.
  std::vector<std::string> through;
  /// What they may spend in the project: in all, and in each period. A group's are as its limit is.
  std::optional<Credits> credits;
  std::optional<Budget> budget;

  [[nodiscard]] bool is_group() const { return name.starts_with('@'); }
  [[nodiscard]] bool is_providers_group() const { return name.starts_with(provider_group_mark); }
  [[nodiscard]] bool covers(const Caller& caller) const;
};

/// Somebody who was taken out of a project while they may have had work in it.
struct FormerMember {
  /// With no name, it is everybody to whom the default project was open.
  Member member;
  /// The server's newest job at that time.
  JobId last_job{};
};

/// A mean of the GPUs held, in which the past fades by half in each half-life.
struct RecentUse {
  double gpus = 0;
  Time at;

  /// Counts an attempt that has given its slices up, from when it last got them.
  void add(const Attempt& attempt, Time ended, Duration half_life);
  /// Of those that have ended.
  [[nodiscard]] double as_of(Time now, Duration half_life) const;
  /// What an attempt comes to at the moment `until`, having run up to it.
  static double of(const Attempt& attempt, Time until, Duration half_life);
};

/// Projects that have a quota and a limit together.
struct Department {
  std::string name;
  /// Absent means the sum of its projects' quotas.
  std::optional<MilliGpus> quota;
  /// Absent means the quota, or none if that is absent too.
  std::optional<MilliGpus> limit;
  /// In thousandths.
  std::int64_t weight = 1000;
  Time created_at;
};

struct Project {
  std::string name;
  /// Absent only in the default project, where it means whatever no other project is entitled to.
  std::optional<MilliGpus> quota;
  /// Absent means the quota.
  std::optional<MilliGpus> limit;
  std::map<std::string, MilliGpus> model_limits;
  std::vector<Member> members;
  /// In thousandths. The GPUs that no quota claims are divided in proportion to it.
  std::int64_t weight = 1000;
  /// A higher one gets all that it wants of those GPUs before weights count.
  int priority = 0;
  std::optional<std::string> department;
  /// The time limit of a job that asks for none, and the most that one may ask for.
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
  /// How long work with GPUs may be quiet before it is warned, and then paused.
  std::optional<Duration> idle_time;
  /// Only for the default project: whether it too is for its members alone.
  bool closed = false;
  /// Of two with the same claim, the older gets the odd GPU.
  Time created_at;
  RecentUse recent_use;
  std::optional<Budget> budget;
  std::vector<FormerMember> former;
  /// What it may take of the state folder. Absent means half of that file system.
  std::optional<Bytes> disk_quota;
  /// How long after its start an instance with GPUs is stopped, and gives those up.
  std::optional<Duration> max_instance_time;

  [[nodiscard]] bool is_open() const { return name == default_project && !closed; }
  /// Whether its owner has been taken out since the job was made. It then neither starts, resumes
  /// nor is entered.
  [[nodiscard]] bool has_removed_owner_of(const Job& job) const;

  /// Their own, or else the highest of their groups'.
  [[nodiscard]] std::optional<MilliGpus> member_limit(const Caller& caller) const;
  [[nodiscard]] std::optional<Credits> member_credits(const Caller& caller) const;
  [[nodiscard]] std::optional<Budget> member_budget(const Caller& caller) const;
  [[nodiscard]] bool has_member_budgets() const {
    return std::ranges::any_of(members, [](const Member& it) { return it.credits || it.budget; });
  }
  /// When the caller first became a member, if they are one.
  [[nodiscard]] std::optional<std::int64_t> joined(const Caller& caller) const;
};

}  // namespace tranche
