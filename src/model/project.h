#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/quantity.h"
#include "model/people.h"

namespace tranche {

/// Exists from the start, and is open to every local user.
inline constexpr std::string_view default_project = "default";

struct Member {
  /// A user's name, or `@` and a group's.
  std::string name;
  /// The uid or gid. Absent for a name that the machine did not know when it was added.
  std::optional<std::uint32_t> id;
  /// Grows with each member added to any project, so that a user has a first project.
  std::int64_t joined = 0;

  [[nodiscard]] bool is_group() const { return name.starts_with('@'); }
  [[nodiscard]] bool covers(const Caller& caller) const;
};

struct Project {
  std::string name;
  /// Absent only in the default project, where it means whatever no other project is entitled to.
  std::optional<MilliGpus> quota;
  /// Absent means the quota.
  std::optional<MilliGpus> limit;
  std::map<std::string, MilliGpus> model_limits;
  std::vector<Member> members;

  /// When the caller first became a member, if they are one.
  [[nodiscard]] std::optional<std::int64_t> joined(const Caller& caller) const;
};

}  // namespace tranche
