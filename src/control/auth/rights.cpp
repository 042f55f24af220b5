#include "control/auth/rights.h"

#include <algorithm>

namespace tranche::control {

Result<bool> administers_now(bool was_made_so, const Origin& origin, const State& state,
                             const Settings& settings, Time now) {
  bool administers = was_made_so;
  if (!origin.person.empty()) {
    const auto person = state.people.find(origin.person);
    if (person == state.people.end() || now - person->second.confirmed_at >= confirmations_last) {
      return fail(
          Code::unauthenticated,
          "this came of a sign-in by {}, whom the provider has not confirmed for a day.\nIt "
          "works again once they have signed in to the console.",
          origin.person);
    }
    auto groups = person->second.groups;
    // Whoever can name a group at the provider must not thereby pass for a person.
    std::erase_if(groups, [](const std::string& group) { return group.starts_with("user:"); });
    groups.push_back("user:" + origin.person);
    administers =
        administers && std::ranges::find_first_of(groups, settings.administrators) != groups.end();
  }
  // Each is older than the last, so this ends.
  for (const auto* id = &origin.token; administers && !id->empty();) {
    const auto maker = state.tokens.find(*id);
    if (maker == state.tokens.end() || maker->second.has_expired(now)) return false;
    id = &maker->second.origin.token;
  }
  return administers;
}

bool has_credentials(const Person& person, const State& state, Time now) {
  const auto is_theirs = [&](const auto& entry) {
    return entry.second.origin.person == person.name;
  };
  return std::ranges::any_of(state.tokens, is_theirs) ||
         std::ranges::any_of(state.access_keys, is_theirs) ||
         std::ranges::any_of(state.sessions, [&](const auto& entry) {
           return entry.second.person == person.name && now < entry.second.expires_at;
         });
}

}  // namespace tranche::control
