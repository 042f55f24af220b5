// Signing a browser in and out.

#include <algorithm>

#include "api/auth/callers.h"
#include "api/auth/failed_sign_ins.h"
#include "api/views/views.h"
#include "control/auth/access.h"
#include "control/auth/session_commands.h"
#include "control/projects/member_commands.h"
#include "core/text.h"
#include "oidc/provider.h"
#include "os/accounts.h"
#include "os/clock.h"
#include "os/concurrency_limit.h"
#include "os/secrets.h"

namespace tranche::api {
namespace {

using control::Snapshot;

constexpr Duration life_of_a_link = std::chrono::minutes(15);

std::string new_id() {
  return "session-" + os::random_hex(8);
}

/// Where to send a browser that is on this machine, unless the operator has said.
Result<http::Address> console_address(const Backend& backend) {
  if (backend.console->url) return *backend.console->url;
  if (!backend.address) {
    return fail(Code::invalid_state,
                "this server listens only on its socket, which a browser cannot reach.\nServe with "
                "--listen 127.0.0.1:7447.");
  }
  auto address = *backend.address;
  if (address.host == "0.0.0.0" || address.host == "::") {
    address.host = backend.service->read([](const Snapshot& each) {
      return each.node().can(Capability::multi_node) ? "localhost" : each.node().name;
    });
  }
  return address;
}

Result<http::Response> create_link(const Call& call) {
  if (!call.session.empty()) {
    return fail(Code::permission_denied,
                "a session cannot make a link, which would outlast it.\nUse the server's socket, "
                "or a token.");
  }
  const auto address = TRY(call.on_socket || call.backend->console->url
                               ? console_address(*call.backend)
                               : own_origin(call.request, *call.backend->console));
  BrowserSession link{.id = new_id(),
                      .user = call.body.value("user", call.caller.name),
                      .administrator = call.body.value("administrator", false),
                      .token = call.token,
                      .expires_at = os::now() + life_of_a_link};
  const auto secret = link.id + '.' + os::random_hex(24);
  link.hash = os::hash_hex(secret);
  if (const auto account = os::find_account(link.user)) {
    link.user = account->name;
    link.uid = account->uid;
  }
  const auto changes = TRY(call.commit([&](const Snapshot& snapshot, Time now) {
    return control::create_link(call.caller, link, snapshot.state(), now);
  }));
  link = std::get<BrowserSession>(changes.back());
  // After the #, which a browser sends to no server.
  return json_response({{"url", fmt::format("{}/#/link/{}", address.origin(), secret)},
                        {"user", link.user},
                        {"administrator", link.administrator},
                        {"expires_at", to_text(link.expires_at)}},
                       201);
}

Result<http::Response> get_ways(const Call& call) {
  const auto& provider = call.backend->console->provider;
  return json_response({{"provider", or_null(provider, &oidc::Settings::name)}});
}

/// Runs `errand` with the provider's settings and the redirect URI. Anybody may start one and it
/// blocks a worker, so few run at once.
template <typename Errand>
auto ask_provider(const Call& call, Errand errand) -> decltype(errand(oidc::Settings(), "")) {
  static const os::ConcurrencyLimit limit("sign-ins with the provider", 6, 6);
  const auto& provider = call.backend->console->provider;
  if (!provider) {
    return fail(Code::invalid_state,
                "this server has no OpenID Connect provider.\nUse a link from `tranche console`, "
                "or a token.");
  }
  const auto permit = TRY(limit.take(call.request.address));
  return errand(*provider, TRY(console_address(*call.backend)).origin() + '/');
}

Result<http::Response> begin_with_provider(const Call& call) {
  const auto verifier = os::random_hex(32);
  const auto url =
      TRY(ask_provider(call, [&](const oidc::Settings& settings, const std::string& back) {
        return oidc::begin_sign_in(settings, back, verifier);
      }));
  return json_response({{"url", url}, {"verifier", verifier}});
}

// Each `by_` is whom a browser has proved itself to be.

Result<BrowserSession> by_token(const Call& call) {
  const auto token = TRY(token_of(*call.backend, call.body["token"].get<std::string>()));
  return BrowserSession{.user = token.user,
                        .uid = token.uid,
                        .administrator = token.administrator,
                        .token = token.id,
                        .person = token.origin.person};
}

Result<BrowserSession> by_link(const Call& call, const State& state, Time now) {
  const auto secret = call.body["link"].get<std::string>();
  const auto* link = control::live_session(state, id_in(secret), now);
  if (link != nullptr && link->is_link && link->hash == os::hash_hex(secret)) return *link;
  return fail(Code::unauthenticated,
              "this link has been used, or is more than {} old.\nGet another: tranche console",
              to_text(life_of_a_link));
}

BrowserSession session_for(const oidc::Person& person, const oidc::Settings& settings) {
  // As far as their groups make them one, at each request.
  BrowserSession session{.user = person.name, .administrator = true};
  const auto at = person.name.rfind('@');
  if (settings.local_domain != lowercase(person.name.substr(at + 1))) return session;
  const auto name = person.name.substr(0, at);
  // Any number would be found as a uid.
  const auto account = parse_integer<std::uint64_t>(name) ? std::nullopt : os::find_account(name);
  if (account && account->uid >= first_uid_of_people && account->uid != nobody_uid) {
    session.user = account->name;
    session.uid = account->uid;
  }
  return session;
}

/// A provider may vouch for the whole world, and that is no reason to show them the fleet.
Result<> check_belongs(const Caller& caller, const State& state) {
  const auto has_joined = [&](const auto& entry) {
    return entry.second.joined(caller).has_value();
  };
  if (caller.administrator || caller.local || std::ranges::any_of(state.projects, has_joined))
    return {};
  return fail(Code::permission_denied,
              "{0} is in no project here, by name or by group.\nAsk an administrator for: tranche "
              "project add-member PROJECT {0}",
              caller.name);
}

Result<BrowserSession> by_provider(Call call) {
  const oidc::Return back{call.body["code"], call.body.value("state", ""),
                          call.body.value("verifier", "")};
  const auto person =
      TRY(ask_provider(call, [&](const oidc::Settings& settings, const std::string& uri) {
        return oidc::finish_sign_in(settings, uri, back);
      }));
  auto session = session_for(person, call.backend->console->provider.value_or(oidc::Settings()));
  call.audit.user = session.person = session.user;
  // Before any refusal, so that somebody who has lost their last group also loses their projects.
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<std::vector<Change>> {
    std::vector<Change> changes{Person{session.user, session.uid, person.groups, now,
                                       person.subject, person.refresh_token}};
    std::ranges::move(
        control::follow_groups({session.user, session.uid}, person.groups, snapshot.state()),
        std::back_inserter(changes));
    return changes;
  }));
  const auto caller = TRY(caller_of(*call.backend, session));
  TRY(check_belongs(caller, call.snapshot()->state()));
  return session;
}

Result<BrowserSession> by_proof(const Call& call) {
  const auto& body = call.body;
  if (body.count("link") + body.count("token") + body.count("code") != 1) {
    return fail(Code::invalid_argument,
                "a sign-in has one proof.\nGive a link, a token, or the provider's code.");
  }
  if (body.contains("token")) return by_token(call);
  if (body.contains("code")) return by_provider(call);
  return by_link(call, call.snapshot()->state(), os::now());
}

std::string cookie_with(const Call& call, const std::string& value, Duration life) {
  const auto origin = own_origin(call.request, *call.backend->console);
  return fmt::format("{}={}; Path=/v1; Max-Age={}; HttpOnly; SameSite=Strict{}",
                     name_of_cookie(call.request), value, life / std::chrono::seconds(1),
                     origin && origin->tls ? "; Secure" : "");
}

Result<http::Response> sign_in(const Call& asked) {
  auto call = asked;
  auto session = TRY(by_proof(call));
  call.audit.user = TRY(caller_of(*call.backend, session)).name;
  // Its cookie is about to be overwritten, after which nobody could sign it out.
  auto before = asked;
  const auto replaced = authenticate(before) ? before.session : "";

  const auto life = call.backend->console->session_time;
  session.id = new_id();
  const auto cookie = session.id + '.' + os::random_hex(24);
  const auto key = os::random_hex(24);
  session.hash = hash_of_session(cookie, key);
  session.is_link = false;
  session.expires_at = os::now() + life;
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<std::vector<Change>> {
    auto changes = control::add_session(session, snapshot.state(), now);
    if (!replaced.empty()) changes.emplace_back(EndedSession{replaced});
    // It is looked for again, since two browsers may have come with it at once.
    if (call.body.contains("link"))
      changes.emplace_back(EndedSession{TRY(by_link(call, snapshot.state(), now)).id});
    return changes;
  }));
  auto response = json_response({{"key", key}, {"expires_at", to_text(session.expires_at)}}, 201);
  response.headers["Set-Cookie"] = cookie_with(call, cookie, life);
  return response;
}

/// A good link or token always works, since everybody behind a proxy has one address, and neither
/// can be guessed. The provider is not asked on behalf of an address that keeps failing.
Result<http::Response> sign_in_within_limit(const Call& call) {
  static FailedSignIns failures;
  const bool is_over = failures.are_too_many(call.request.address, os::uptime());
  if (!is_over || !call.body.contains("code")) {
    auto response = sign_in(call);
    if (response || response.error().code != Code::unauthenticated) return response;
    failures.note(call.request.address, os::uptime());
    if (!is_over) return response;
  }
  auto refusal = http::response_for(
      {Code::unavailable, fmt::format("{} sign-ins from your address have failed within a "
                                      "minute.\nWait for one, and try again.",
                                      FailedSignIns::most)});
  refusal.status = 429;
  refusal.headers["Retry-After"] = "60";
  return refusal;
}

Result<http::Response> describe_caller(const Call& call) {
  const auto& caller = call.caller;
  Json view{{"user", caller.name},
            {"administrator", caller.administrator},
            {"account", nullptr},
            {"home", nullptr},
            {"cluster", call.backend->capabilities().has(Capability::multi_node)},
            {"capabilities", capabilities_view(call.backend->capabilities())},
            {"simulated", call.backend->simulated()},
            {"has_hub", call.backend->console->hub.has_value()}};
  if (caller.local) {
    const auto account = os::account_of(caller.local->uid);
    view.update(
        {{"account", account.name}, {"home", account.uid == nobody_uid ? "/tmp" : account.home}});
  }
  view["token"] = text_or_null(call.session.empty() ? call.token : "");
  view["project"] = control::first_project_of(caller, call.snapshot()->state());
  return json_response(view);
}

Result<http::Response> sign_out(const Call& call) {
  const auto user = call.parameter("user");
  const auto ended = TRY(
      call.commit([&](const Snapshot& snapshot, Time /*now*/) -> Result<std::vector<EndedSession>> {
        if (user || call.session.empty())
          return control::sign_out_everywhere(call.caller, user.value_or(call.caller.name),
                                              snapshot.state());
        return std::vector<EndedSession>{{call.session}};
      }));
  auto response = json_response({{"ended", ended.size()}});
  if (std::ranges::count(ended, call.session, &EndedSession::id) > 0)
    response.headers["Set-Cookie"] = cookie_with(call, "", {});
  return response;
}

}  // namespace

std::vector<Route> session_routes() {
  return {{"createSignInLink", create_link},    {"getWaysToSignIn", get_ways},
          {"beginSignIn", begin_with_provider}, {"signIn", sign_in_within_limit},
          {"getCaller", describe_caller},       {"signOut", sign_out}};
}

}  // namespace tranche::api
