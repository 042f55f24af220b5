#pragma once

// What a token, a key or a session may do now, which is not what it could when it was made.

#include "control/round/settings.h"
#include "model/state.h"

namespace tranche::control {

/// From when the provider last confirmed somebody until what they made stops working.
inline constexpr Duration confirmations_last = std::chrono::days(1);

/// Whether one that was made with that right and that origin is an administrator's. It fails if it
/// does not work at all.
Result<bool> administers_now(bool was_made_so, const Origin& origin, const State& state,
                             const Settings& settings, Time now);

/// Whether anything that their sign-ins made is left.
bool has_credentials(const Person& person, const State& state, Time now);

}  // namespace tranche::control
