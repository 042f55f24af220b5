#pragma once

#include <string>
#include <vector>

#include "model/state.h"

namespace tranche::control {

/// Null unless it is there, has time left, and its token, if it came of one, is still good.
const BrowserSession* live_session(const State& state, std::string_view id, Time now);

/// Adds a session or a link. It also sweeps out those that are dead, and its user's stalest if they
/// have too many.
std::vector<Change> add_session(BrowserSession session, const State& state, Time now);

/// `link` comes with the uid that its user has on this machine, if any. The rules are a token's,
/// except that one's own link has one's own rights.
Result<std::vector<Change>> create_link(const Caller& caller, BrowserSession link,
                                        const State& state, Time now);

/// All that user's sessions and links. Only an administrator may name another.
Result<std::vector<EndedSession>> sign_out_everywhere(const Caller& caller, const std::string& user,
                                                      const State& state);

}  // namespace tranche::control
