#pragma once

// Where a user's notifications go, and where they may.

#include "control/round/settings.h"
#include "model/state.h"

namespace tranche::control {

/// "end,fail", or "none".
Result<std::vector<NotifyEvent>> parse_notify_events(std::string_view text);

/// One plain address, with nothing in it that a header or a command line would read otherwise.
bool is_mail_address(std::string_view text);

/// Refuses what is no address, and a webhook that the operator has not allowed.
Result<> check_destination(const std::string& to, const Destinations& allowed);

/// `asked` if that is given, or else the user's own setting, or else their name as an address.
Result<std::string> destination_for(const Caller& user, const std::string& asked,
                                    const State& state, const Destinations& allowed);

/// For a new job. What it does not ask for is as its owner's default has it.
Result<Subscription> subscription_for(const Caller& user,
                                      const std::optional<std::vector<NotifyEvent>>& events,
                                      const std::string& to, const State& state,
                                      const Destinations& allowed);

}  // namespace tranche::control
