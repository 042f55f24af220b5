#pragma once

// Each is for administrators, and yields the project as it is to be.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/text.h"
#include "scheduler/scheduler.h"

namespace tranche::control {

/// A value to set, or nothing to go back to the default. Where an edit lacks one, that stays as it
/// is.
template <typename Value>
using Setter = std::optional<std::optional<Value>>;

Result<> check_limit_over_quota(std::optional<MilliGpus> quota, std::optional<MilliGpus> limit);

/// For a project or a department.
struct QuotaEdit {
  Setter<MilliGpus> quota;
  Setter<MilliGpus> limit;
  /// In thousandths.
  Setter<std::int64_t> weight;

  template <typename Holder>
  Result<Holder> applied_to(Holder holder) const {
    holder.quota = quota.value_or(holder.quota);
    holder.limit = limit.value_or(holder.limit);
    if (weight) holder.weight = weight->value_or(Holder{}.weight);
    TRY(check_limit_over_quota(holder.quota, holder.limit));
    return holder;
  }
};

struct ProjectEdit {
  QuotaEdit amounts;
  std::map<std::string, std::optional<MilliGpus>> model_limits;
  std::optional<int> priority;
  Setter<std::string> department;
  Setter<Duration> default_time;
  Setter<Duration> max_time;
  Setter<Duration> idle_time;
  std::optional<bool> closed;
  Setter<Budget> budget;
  Setter<Bytes> disk_quota;
  Setter<Duration> max_instance_time;
};

/// `kind` is "project" or "department".
Result<> check_good_name(std::string_view kind, const std::string& name);

/// Names that differ only in letter case would be mistaken for each other.
template <typename ByName>
Result<> check_new_name(std::string_view kind, const std::string& name, const ByName& existing) {
  for (const auto& [other, holder] : existing) {
    if (lowercase(other) != lowercase(name)) continue;
    return at_field("name",
                    fail(Code::invalid_state,
                         "{0} \"{1}\" exists.\nChange it with: tranche {0} set {1}", kind, other));
  }
  return check_good_name(kind, name);
}

Result<Project> create_project(const Caller& caller, const std::string& name,
                               const ProjectEdit& edit, const State& state, const Node& node,
                               Time now);
Result<Project> edit_project(const Caller& caller, const std::string& name, const ProjectEdit& edit,
                             const State& state, const Node& node);
/// The project, with a note of each member whom it has in `state` and is about to lose.
Project with_leavers_noted(Project project, const State& state);

Result<DeletedProject> delete_project(const Caller& caller, const std::string& name,
                                      const State& state);

/// What an administrator would want to know of a project as it now stands.
std::vector<std::string> warnings_about(const Project& project, const SchedulerInput& input);
std::vector<std::string> warnings_about(const Department& department, const SchedulerInput& input);

}  // namespace tranche::control
