#include "api/routes/tokens.h"
#include "api/views/views.h"
#include "control/auth/access.h"
#include "control/auth/rights.h"
#include "control/auth/token_commands.h"
#include "core/text.h"
#include "os/accounts.h"
#include "os/clock.h"
#include "os/secrets.h"

namespace tranche::api {
namespace {

using control::Snapshot;

/// Absent for one that never expires.
Result<std::optional<Duration>> life_in(const Json& body) {
  const auto text = lowercase(body.value("expires", "90d"));
  if (text == "never" || text == "none") return std::nullopt;
  const auto life = TRY(about("expires", parse_duration(text)));
  if (life > Duration{}) return life;
  return fail(Code::invalid_argument,
              "expires: it would expire at once.\nWrite it like 30d, or never.");
}

}  // namespace

Result<Json> issue_token(const Call& call) {
  const auto secret = "tranche_" + os::random_hex(32);
  Token wanted{.id = "token-" + os::random_hex(6),
               .hash = os::hash_hex(secret),
               .user = call.body.value("user", call.caller.name),
               .administrator = call.body.value("administrator", false)};
  const auto life = TRY(life_in(call.body));
  if (const auto account = os::find_account(wanted.user)) {
    wanted.user = account->name;
    wanted.uid = account->uid;
  }
  auto view = token_view(TRY(call.commit([&](const Snapshot& snapshot, Time now) {
    wanted.created_at = now;
    if (life) wanted.expires_at = now + *life;
    return control::create_token(call.caller, wanted, snapshot.state());
  })));
  view["token"] = secret;
  return view;
}

namespace {

Result<http::Response> create_token(const Call& call) {
  return json_response(TRY(issue_token(call)), 201);
}

Result<http::Response> list_tokens(const Call& call) {
  auto views = Json::array();
  call.read([&](const Snapshot& snapshot) {
    for (const auto& [id, token] : snapshot.state().tokens) {
      if (!control::owns(call.caller, token)) continue;
      views.emplace_back(token_view(token))["administrator"] =
          control::administers_now(token.administrator, token.origin, snapshot.state(),
                                   snapshot.settings(), os::now())
              .value_or(false);
    }
  });
  return json_response(views);
}

Result<http::Response> revoke_token(const Call& call) {
  const auto revoked = TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
    return control::revoke_token(call.caller, call.names.at(0), snapshot.state());
  }));
  return json_response({{"id", revoked.id}});
}

}  // namespace

std::vector<Route> token_routes() {
  return {
      {"createToken", create_token}, {"listTokens", list_tokens}, {"revokeToken", revoke_token}};
}

}  // namespace tranche::api
