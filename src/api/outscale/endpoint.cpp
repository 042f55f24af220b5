#include "api/outscale/endpoint.h"

#include <algorithm>

#include "api/outscale/exchange.h"
#include "api/outscale/signature.h"
#include "control/auth/access.h"
#include "control/auth/audit.h"
#include "control/auth/rights.h"
#include "core/text.h"
#include "os/accounts.h"
#include "os/clock.h"
#include "os/secrets.h"

namespace tranche::outscale {
namespace {

using control::Snapshot;

/// Null if there is none.
const Action* action_at(const std::string& path) {
  static const auto actions = [] {
    std::vector<Action> all;
    for (const auto& group : {gpu_actions(), vm_actions(), key_pair_actions(), account_actions(),
                              std::vector{consumption_action()}})
      all.insert(all.end(), group.begin(), group.end());
    for (auto& action : all) action.fields.push_back({"DryRun", Type::flag});
    return all;
  }();
  const auto found = std::ranges::find_if(actions, [&](const Action& each) {
    return path == fmt::format("/api/v1/{}", each.name) ||
           path == fmt::format("/api/latest/{}", each.name);
  });
  return found == actions.end() ? nullptr : &*found;
}

Result<Caller> signer_of(const http::Request& request, control::Service& service) {
  const auto signature = TRY(Signature::of(request));
  const auto key = TRY(service.read([&](const Snapshot& snapshot) -> Result<AccessKey> {
    const auto found = snapshot.state().access_keys.find(signature.access_key);
    if (found != snapshot.state().access_keys.end()) return found->second;
    return fail(Code::unauthenticated,
                "this access key is unknown or revoked.\nMake another on the server: tranche "
                "access-key create");
  }));
  TRY(signature.verify(request, key.secret, os::now()));
  const bool administers = TRY(service.read([&](const Snapshot& snapshot) {
    return control::administers_now(key.administrator, key.origin, snapshot.state(),
                                    snapshot.settings(), os::now());
  }));
  Caller caller{key.user, std::nullopt, administers, key.project};
  if (key.uid) {
    const auto account = os::account_of(*key.uid);
    if (account.name != key.user) {
      return fail(Code::unauthenticated,
                  "the account that this key was made for is gone or renamed.\nMake another on the "
                  "server: tranche access-key create");
    }
    caller.local = {account.uid, account.gid, os::groups_of(account)};
  }
  TRY(control::project_for(caller, service.snapshot()->state(), key.project));
  return caller;
}

Result<Json> serve(Exchange& exchange, const http::Request& request) {
  const auto path = path_of(request);
  const auto* action = request.method == "POST" ? action_at(path) : nullptr;
  if (action == nullptr || !action->is_public)
    exchange.caller = TRY(signer_of(request, *exchange.backend->service));
  if (!exchange.caller.name.empty()) TRY(exchange.backend->admit(exchange.caller));
  if (action == nullptr) {
    return exchange.refuse(faults::unsupported,
                           fmt::format("Tranche does not support {} {}.\nIts "
                                       "docs/guides/outscale.md lists the calls that it does.",
                                       printable(request.method), printable(path)));
  }
  exchange.body = parse_shallow_json(trim(request.body).empty() ? "{}" : request.body);
  if (!exchange.body.is_object())
    return exchange.refuse(faults::not_json, "the body is not a JSON object.");
  TRY(exchange.check(exchange.body, action->fields));
  exchange.audit = control::audit_record_of(exchange.caller, action->name, "", exchange.body);
  auto answer = TRY(action->answer(exchange));
  return exchange.is_dry_run() ? Json::object() : answer;
}

std::string new_request_id() {
  const auto hex = os::random_hex(16);
  return fmt::format("{}-{}-4{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(13, 3),
                     hex.substr(17, 3), hex.substr(20));
}

}  // namespace

bool is_for_outscale(const http::Request& request) {
  return path_of(request).starts_with("/api/");
}

http::Response answer(const Backend& backend, const http::Request& request) {
  Exchange exchange(backend, {});
  auto served = serve(exchange, request);
  auto body = served.value_or(Json());
  unsigned status = 200;
  if (!served) {
    const auto fault = exchange.fault_of(served.error());
    auto details = served.error().message;
    std::ranges::replace(details, '\n', ' ');
    if (served.error().code == Code::vm_specs_mismatch) details.insert(0, "vm-specs-mismatch: ");
    body["Errors"].push_back({{"Code", fault.code}, {"Type", fault.type}, {"Details", details}});
    status = fault.status;
  }
  body["ResponseContext"]["RequestId"] = new_request_id();
  return {status, to_text(body)};
}

}  // namespace tranche::outscale
