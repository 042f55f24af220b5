#include "control/auth/token_commands.h"

#include <algorithm>

#include "control/auth/access.h"
#include "core/text.h"

namespace tranche::control {
namespace {

constexpr int most_tokens_of_a_user = 100;

}  // namespace

Result<Token> create_token(const Caller& caller, Token token, const State& state) {
  TRY(check_account_name(token.user));
  TRY(check_not_removed(caller, state));
  if (token.administrator) TRY(check_administrator(caller, "make an administrator's token"));
  if (token.user != caller.name) {
    TRY(check_administrator(caller, "make a token for somebody else"));
  } else if (!caller.administrator) {
    token.uid = caller.local ? std::optional(caller.local->uid) : std::nullopt;
  }
  if (token.uid == 0U) token.uid.reset();
  token.origin = caller.origin;
  const auto held = std::ranges::count_if(
      state.tokens, [&](const auto& entry) { return entry.second.user == token.user; });
  if (held < most_tokens_of_a_user) return token;
  return fail(Code::quota_exceeded,
              "{} has {} tokens, which is the most.\nRevoke some first: tranche token list",
              token.user, held);
}

Result<AccessKey> create_key(const Caller& caller, AccessKey key, const Caller& holder,
                             const State& state) {
  TRY(check_account_name(holder.name));
  if (holder.name != caller.name)
    TRY(check_administrator(caller, "make an access key for somebody else"));
  key.user = holder.name;
  key.origin = caller.origin;
  if (holder.local) key.uid = holder.local->uid;
  key.administrator = holder.administrator;
  key.project =
      TRY(project_to_work_in(holder, state,
                             key.project.empty() ? first_project_of(holder, state) : key.project))
          ->name;
  const auto held = std::ranges::count_if(
      state.access_keys, [&](const auto& entry) { return entry.second.user == key.user; });
  if (held < most_tokens_of_a_user) return key;
  return fail(
      Code::quota_exceeded,
      "{} has {} access keys, which is the most.\nRevoke some first: tranche access-key list",
      key.user, held);
}

Result<RevokedKey> revoke_key(const Caller& caller, const std::string& id, const State& state) {
  const auto found = state.access_keys.find(id);
  if (found != state.access_keys.end() && owns(caller, found->second)) return RevokedKey{id};
  return fail(Code::not_found, "you have no access key \"{}\".\nSee them: tranche access-key list",
              printable(id));
}

Result<RevokedToken> revoke_token(const Caller& caller, const std::string& id, const State& state) {
  const auto found = state.tokens.find(id);
  if (found != state.tokens.end() && owns(caller, found->second)) return RevokedToken{id};
  return fail(Code::not_found, "you have no token \"{}\".\nSee the ids: tranche token list",
              printable(id));
}

}  // namespace tranche::control
