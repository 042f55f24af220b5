#include "model/project.h"

#include <algorithm>

namespace tranche {

bool Member::covers(const Caller& caller) const {
  if (!id) return caller.name == name;
  if (!caller.local) return false;
  if (!is_group()) return caller.local->uid == *id;
  return caller.local->gid == *id || std::ranges::count(caller.local->groups, *id) > 0;
}

std::optional<std::int64_t> Project::joined(const Caller& caller) const {
  const auto member =
      std::ranges::find_if(members, [&](const Member& each) { return each.covers(caller); });
  if (member == members.end()) return std::nullopt;
  return member->joined;
}

}  // namespace tranche
