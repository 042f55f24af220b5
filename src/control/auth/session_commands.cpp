#include "control/auth/session_commands.h"

#include <algorithm>

#include "control/auth/access.h"

namespace tranche::control {
namespace {

constexpr std::size_t most_sessions_of_a_user = 100;

}  // namespace

const BrowserSession* live_session(const State& state, std::string_view id, Time now) {
  const auto found = state.sessions.find(id);
  if (found == state.sessions.end()) return nullptr;
  const auto& session = found->second;
  const auto token = state.tokens.find(session.token);
  const bool is_revoked =
      !session.token.empty() && (token == state.tokens.end() || token->second.has_expired(now));
  return now < session.expires_at && !is_revoked ? &session : nullptr;
}

std::vector<Change> add_session(BrowserSession session, const State& state, Time now) {
  std::vector<Change> changes;
  std::vector<const BrowserSession*> of_user;
  for (const auto& [id, other] : state.sessions) {
    if (live_session(state, id, now) == nullptr) {
      changes.emplace_back(EndedSession{id});
    } else if (other.user == session.user) {
      of_user.push_back(&other);
    }
  }
  if (of_user.size() >= most_sessions_of_a_user)
    changes.emplace_back(
        EndedSession{std::ranges::min(of_user, {}, &BrowserSession::expires_at)->id});
  changes.emplace_back(std::move(session));
  return changes;
}

Result<std::vector<Change>> create_link(const Caller& caller, BrowserSession link,
                                        const State& state, Time now) {
  TRY(check_account_name(link.user));
  TRY(check_not_removed(caller, state));
  if (link.administrator) TRY(check_administrator(caller, "make an administrator's link"));
  if (link.user == caller.name) {
    link.uid = caller.local ? std::optional(caller.local->uid) : std::nullopt;
    link.administrator = caller.administrator;
  } else {
    TRY(check_administrator(caller, "make a link for somebody else"));
  }
  if (link.uid == 0U) link.uid = nobody_uid;
  link.is_link = true;
  link.person = caller.origin.person;
  return add_session(std::move(link), state, now);
}

Result<std::vector<EndedSession>> sign_out_everywhere(const Caller& caller, const std::string& user,
                                                      const State& state) {
  if (user != caller.name) TRY(check_administrator(caller, "sign somebody else out"));
  std::vector<EndedSession> ended;
  for (const auto& [id, session] : state.sessions) {
    if (session.user == user && owns(caller, Token{.user = session.user, .uid = session.uid}))
      ended.push_back({id});
  }
  return ended;
}

}  // namespace tranche::control
