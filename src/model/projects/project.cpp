#include "model/projects/project.h"

#include <algorithm>
#include <cmath>

namespace tranche {
namespace {

template <typename Amount>
std::optional<Amount> own_or_highest(const std::vector<Member>& members, const Caller& caller,
                                     std::optional<Amount> Member::* amount) {
  std::optional<Amount> of_groups;
  for (const auto& member : members) {
    if (!(member.*amount) || !member.covers(caller)) continue;
    if (!member.is_group()) return member.*amount;
    of_groups = std::max(of_groups, member.*amount);
  }
  return of_groups;
}

double left_after(Duration age, Duration half_life) {
  return std::exp2(-std::chrono::duration<double>(std::max(age, Duration{})) / half_life);
}

}  // namespace

double RecentUse::of(const Attempt& attempt, Time until, Duration half_life) {
  return in_gpus(attempt.grant.counts()) *
         (1 - left_after(until - attempt.held_since(), half_life));
}

double RecentUse::as_of(Time now, Duration half_life) const {
  return gpus * left_after(now - at, half_life);
}

void RecentUse::add(const Attempt& attempt, Time ended, Duration half_life) {
  const auto now = std::max(at, ended);
  *this = {
      as_of(now, half_life) + RecentUse{of(attempt, ended, half_life), ended}.as_of(now, half_life),
      now};
}

bool Member::covers(const Caller& caller) const {
  if (!id) return caller.name == name;
  if (!caller.local) return false;
  if (!is_group()) return caller.local->uid == *id;
  return caller.local->gid == *id || std::ranges::count(caller.local->groups, *id) > 0;
}

std::optional<MilliGpus> Project::member_limit(const Caller& caller) const {
  return own_or_highest(members, caller, &Member::limit);
}

std::optional<Credits> Project::member_credits(const Caller& caller) const {
  return own_or_highest(members, caller, &Member::credits);
}

std::optional<Budget> Project::member_budget(const Caller& caller) const {
  return own_or_highest(members, caller, &Member::budget);
}

std::optional<std::int64_t> Project::joined(const Caller& caller) const {
  const auto member =
      std::ranges::find_if(members, [&](const Member& each) { return each.covers(caller); });
  if (member == members.end()) return std::nullopt;
  return member->joined;
}

bool Project::has_removed_owner_of(const Job& job) const {
  if (former.empty() || job.is_pod() || job.spec.identity.uid == 0 || is_open()) return false;
  const Caller owner{job.spec.user, job.spec.identity};
  return !joined(owner) && std::ranges::any_of(former, [&](const FormerMember& each) {
    return job.id <= each.last_job && (each.member.name.empty() || each.member.covers(owner));
  });
}

}  // namespace tranche
