#include <algorithm>

#include "api/router/call.h"
#include "control/auth/access.h"
#include "control/auth/token_commands.h"
#include "os/accounts.h"
#include "os/secrets.h"

namespace tranche::api {
namespace {

using control::Snapshot;

Json key_view(const AccessKey& key) {
  return {{"access_key", key.id},
          {"user", key.user},
          {"project", key.project},
          {"created_at", to_text(key.created_at)}};
}

/// In capitals, as Outscale's are.
std::string random_word(std::size_t length) {
  auto word = os::random_hex(length / 2);
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::toupper(c); });
  return word;
}

Caller holder_in(const Call& call) {
  const auto name = call.body.value("user", call.caller.name);
  if (name == call.caller.name) return call.caller;
  const auto account = os::find_account(name);
  if (!account || account->uid == 0) return {name};
  return {account->name, UnixIdentity{account->uid, account->gid, os::groups_of(*account)}};
}

Result<http::Response> create_key(const Call& call) {
  const auto holder = holder_in(call);
  const auto key = TRY(call.commit([&](const Snapshot& snapshot, Time now) {
    return control::create_key(call.caller,
                               {.id = random_word(20),
                                .secret = random_word(40),
                                .project = call.body.value("project", ""),
                                .created_at = now},
                               holder, snapshot.state());
  }));
  auto view = key_view(key);
  view["secret_key"] = key.secret;
  return json_response(view, 201);
}

Result<http::Response> list_keys(const Call& call) {
  auto views = Json::array();
  call.read([&](const Snapshot& snapshot) {
    for (const auto& [id, key] : snapshot.state().access_keys) {
      if (control::owns(call.caller, key) &&
          call.parameter("project").value_or(key.project) == key.project)
        views.push_back(key_view(key));
    }
  });
  return json_response(views);
}

Result<http::Response> revoke_key(const Call& call) {
  const auto revoked = TRY(call.commit([&](const Snapshot& snapshot, Time /*now*/) {
    return control::revoke_key(call.caller, call.names.at(0), snapshot.state());
  }));
  return json_response({{"id", revoked.id}});
}

}  // namespace

std::vector<Route> key_routes() {
  return {{"createAccessKey", create_key},
          {"listAccessKeys", list_keys},
          {"revokeAccessKey", revoke_key}};
}

}  // namespace tranche::api
