// `tranche login`: a terminal shows a short code, and somebody who is signed in to the console
// types it there. Only the terminal has the secret with which the token is then collected. Nothing
// is stored, so a login that a restart cuts short is begun again.

#include <algorithm>

#include "api/auth/callers.h"
#include "api/routes/tokens.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/concurrency_limit.h"
#include "os/secrets.h"

namespace tranche::api {
namespace {

constexpr std::chrono::minutes life_of_a_code{10};

struct DeviceLogin {
  /// As `letters_of` has it.
  std::string code;
  std::string machine;
  std::string address;
  Duration ends_at;
  os::ConcurrencyLimit::Permit permit;
  bool is_approved = false;
  /// Null until it has been made.
  Json token;
};

/// By their secrets.
struct DeviceLogins {
  std::mutex mutex;
  std::map<std::string, DeviceLogin> waiting;
  os::ConcurrencyLimit limit{"logins that wait for approval", 100, 2000};

  std::unique_lock<std::mutex> lock() {
    std::unique_lock locked(mutex);
    std::erase_if(waiting, [](const auto& each) { return each.second.ends_at <= os::uptime(); });
    return locked;
  }

  /// The lock must be held.
  Result<std::string> secret_of(const std::string& typed) {
    for (const auto& [secret, login] : waiting) {
      if (login.code == letters_of(typed) && !login.is_approved) return secret;
    }
    return fail(Code::not_found,
                "no terminal is waiting with that code.\nCheck it, or run `tranche login` again: a "
                "code lasts {}.",
                to_text(Duration(life_of_a_code)));
  }
};

DeviceLogins& device_logins() {
  static DeviceLogins all;
  return all;
}

/// Consonants, so that it spells nothing and has no O or I to mistake.
std::string new_code() {
  constexpr std::string_view letters = "BCDFGHJKLMNPQRSTVWXZ";
  std::string code;
  for (int place = 0; place < 8; ++place)
    code += letters[parse_integer<std::size_t>(os::random_hex(4), 16).value_or(0) % letters.size()];
  return code.insert(4, "-");
}

Result<http::Response> begin_device_login(const Call& call) {
  const auto& settings = *call.backend->console;
  const auto console = settings.url ? *settings.url : TRY(own_origin(call.request, settings));
  const auto secret = os::random_hex(24);
  const auto code = new_code();
  auto& all = device_logins();
  const auto locked = all.lock();
  all.waiting[secret] = {letters_of(code), printable(call.body.value("machine", "")),
                         call.request.address, os::uptime() + life_of_a_code,
                         TRY(all.limit.take(call.request.address))};
  return json_response({{"code", code}, {"secret", secret}, {"url", console.origin() + "/#/login"}},
                       201);
}

Result<http::Response> collect_device_token(const Call& call) {
  auto& all = device_logins();
  const auto locked = all.lock();
  const auto found = all.waiting.find(call.body["secret"]);
  if (found == all.waiting.end()) {
    return fail(Code::not_found,
                "that code was not approved within {}, or the server has restarted.\nRun `tranche "
                "login` again.",
                to_text(Duration(life_of_a_code)));
  }
  const Json answer{{"token", found->second.token}};
  if (!found->second.token.is_null()) all.waiting.erase(found);
  return json_response(answer);
}

Result<http::Response> get_device_login(const Call& call) {
  auto& all = device_logins();
  const auto locked = all.lock();
  const auto& login = all.waiting.at(TRY(all.secret_of(call.names.at(0))));
  return json_response({{"machine", login.machine}, {"address", login.address}});
}

Result<http::Response> approve_device_login(const Call& call) {
  auto& all = device_logins();
  auto locked = all.lock();
  const auto secret = TRY(all.secret_of(call.names.at(0)));
  all.waiting.at(secret).is_approved = true;
  locked.unlock();
  auto own = call;
  own.body = {{"administrator", call.caller.administrator}};
  const auto token = issue_token(own);
  locked.lock();
  if (const auto found = all.waiting.find(secret); found != all.waiting.end()) {
    found->second.is_approved = token.has_value();
    found->second.token = token.value_or(Json());
  }
  return json_response({{"id", TRY(token).at("id")}});
}

}  // namespace

std::vector<Route> device_routes() {
  return {{"beginDeviceLogin", begin_device_login},
          {"collectDeviceToken", collect_device_token},
          {"getDeviceLogin", get_device_login},
          {"approveDeviceLogin", approve_device_login}};
}

}  // namespace tranche::api
