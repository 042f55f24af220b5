#include "api/auth/callers.h"

#include "control/auth/rights.h"
#include "control/auth/session_commands.h"
#include "control/instances/container_specs.h"
#include "core/text.h"
#include "os/accounts.h"
#include "os/clock.h"
#include "os/secrets.h"

namespace tranche::api {
namespace {

using control::Snapshot;

Result<> check_loaded(const Snapshot& snapshot) {
  const auto& trouble = snapshot.store_trouble();
  if (trouble && !snapshot.is_loaded()) return Failure(*trouble);
  return {};
}

struct KnownAccount {
  std::string name;
  UnixIdentity identity;
  std::string home;
};

/// It is kept for a second, since NSS may ask a directory each time.
KnownAccount account_with(std::uint32_t uid) {
  static std::mutex mutex;
  static std::map<std::uint32_t, KnownAccount> known;
  static Duration stale_at{};
  std::unique_lock locked(mutex);
  if (const auto now = os::uptime(); now >= stale_at) {
    known.clear();
    stale_at = now + std::chrono::seconds(1);
  }
  if (known.contains(uid)) return known.at(uid);
  locked.unlock();
  const auto account = os::account_of(uid);
  const UnixIdentity identity{account.uid, account.gid, os::groups_of(account)};
  locked.lock();
  return known[uid] = {account.name, identity, account.home};
}

/// `made` is as its token or session was when it was made.
Result<Caller> with_rights(const Backend& backend, Caller made, std::optional<std::uint32_t> uid) {
  made.administrator = TRY(backend.service->read([&](const Snapshot& snapshot) -> Result<bool> {
    TRY(check_loaded(snapshot));
    return control::administers_now(made.administrator, made.origin, snapshot.state(),
                                    snapshot.settings(), os::now());
  }));
  if (!uid) return made;
  const auto account = account_with(*uid);
  if (account.name != made.name && (*uid != nobody_uid || made.name != account_with(0).name)) {
    return fail(Code::unauthenticated,
                "the account that this token was made for is gone or renamed.\nMake another on the "
                "server: tranche token create");
  }
  made.local = account.identity;
  return made;
}

void note_use(const Backend& backend, const Token& token) {
  if (token.last_used_at && os::now() - *token.last_used_at < std::chrono::minutes(1)) return;
  if (backend.service->read([](const Snapshot& each) { return each.store_trouble().has_value(); }))
    return;
  (void)backend.service->change([&](const Snapshot& snapshot, Time now) -> std::vector<Change> {
    const auto found = snapshot.state().tokens.find(token.id);
    if (found == snapshot.state().tokens.end()) return {};
    auto used = found->second;
    used.last_used_at = now;
    return {used};
  });
}

Result<> by_peer(Call& call, const UnixIdentity& peer) {
  const auto uid = peer.uid;
  if (uid >= ids_of_an_owner && call.read([&](const Snapshot& snapshot) {
        return control::is_of_a_container(uid, snapshot.state());
      })) {
    return fail(Code::permission_denied,
                "uid {} is a container's own, and no user of the server.\nUse a token, or run this "
                "outside the container.",
                uid);
  }
  call.caller = {os::account_of(uid).name, peer, uid == 0 || uid == geteuid()};
  return {};
}

Result<> by_session(Call& call, const std::string& key) {
  TRY(check_origin(call));
  const auto session = TRY(call.read([&](const Snapshot& snapshot) -> Result<BrowserSession> {
    TRY(check_loaded(snapshot));
    for (const auto& cookie : call.request.cookies(name_of_cookie(call.request))) {
      const auto* found = control::live_session(snapshot.state(), id_in(cookie), os::now());
      if (found != nullptr && !found->is_link && found->hash == hash_of_session(cookie, key))
        return *found;
    }
    return fail(Code::unauthenticated, "your session has ended.\nSign in again.");
  }));
  call.caller = TRY(caller_of(*call.backend, session));
  call.session = session.id;
  call.token = session.token;
  return {};
}

Result<> identify(Call& call) {
  const auto& request = call.request;
  if (request.peer) return by_peer(call, *request.peer);
  constexpr std::string_view scheme = "bearer ";
  if (lowercase(request.authorization).starts_with(scheme)) {
    const auto token = TRY(token_of(*call.backend, request.authorization.substr(scheme.size())));
    call.caller = TRY(with_rights(
        *call.backend, {token.user, {}, token.administrator, {}, token.origin}, token.uid));
    call.caller.origin.token = token.id;
    note_use(*call.backend, token);
    call.token = token.id;
    return {};
  }
  // A page cannot give a WebSocket a header.
  const auto key = request.headers.contains("upgrade") ? call.parameter("key").value_or("")
                                                       : request.header("tranche-key");
  if (!key.empty()) return by_session(call, key);
  return fail(Code::unauthenticated,
              "this needs a token.\nRun `tranche login URL`. Or make one on the server with "
              "`tranche token create`, and set "
              "TRANCHE_TOKEN or send Authorization: Bearer TOKEN.");
}

}  // namespace

Result<> authenticate(Call& call) {
  TRY(identify(call));
  call.caller.is_removed = !call.caller.administrator && call.read([&](const Snapshot& snapshot) {
    return snapshot.state().record_of(call.caller).is_removed;
  });
  return {};
}

bool is_still_signed_in(Call call) {
  const auto still = authenticate(call);
  return still || still.error().code != Code::unauthenticated;
}

Result<Token> token_of(const Backend& backend, std::string_view secret) {
  const auto hash = os::hash_hex(trim(secret));
  const auto snapshot = backend.service->snapshot();
  TRY(check_loaded(*snapshot));
  for (const auto& [id, token] : snapshot->state().tokens) {
    if (token.hash != hash) continue;
    if (!token.has_expired(os::now())) return token;
    return fail(Code::unauthenticated,
                "this token expired at {}.\nLog in again with `tranche login`, or make another on "
                "the server: tranche token create",
                to_text(token.expires_at.value_or(Time{})));
  }
  return fail(Code::unauthenticated,
              "this token is unknown or revoked.\nLog in again with `tranche login`, or make "
              "another on the server: tranche token create");
}

Result<Caller> caller_of(const Backend& backend, const BrowserSession& session) {
  return with_rights(backend,
                     {session.user, {}, session.administrator, {}, {session.person, session.token}},
                     session.uid);
}

std::string home_of(const Caller& caller) {
  return caller.local ? account_with(caller.local->uid).home : "/";
}

Result<http::Address> own_origin(const http::Request& request, const ConsoleSettings& settings) {
  const auto host = lowercase(request.header("host"));
  // A proxy may have ended TLS, or rewritten the host.
  if (const auto& url = settings.url;
      url && (url->authority() == host || url->origin() == request.header("origin")))
    return *url;
  return about("Host", http::Address::parse((request.over_tls ? "https://" : "http://") + host));
}

bool is_from_this_machine(const Call& call) {
  const auto& request = call.request;
  const auto& url = call.backend->console->url;
  const bool is_proxied =
      url && !url->is_loopback() &&
      (url->authority() == lowercase(request.header("host")) ||
       request.headers.contains("x-forwarded-for") || request.headers.contains("forwarded"));
  return request.from_loopback && !is_proxied;
}

Result<> check_origin(const Call& call) {
  const auto& request = call.request;
  const auto origin = request.header("origin");
  // A browser leaves it out only of a read by a page of the same origin, or of a navigation.
  const auto site = request.header("sec-fetch-site");
  if (origin.empty() ? site != "cross-site" && site != "same-site"
                     : origin == TRY(own_origin(request, *call.backend->console)).origin())
    return {};
  return fail(Code::permission_denied,
              "this came from {}, and not from the console's own pages.\nIf the console is behind "
              "a proxy, set console.url to where browsers find it.",
              origin.empty() ? "another site" : printable(origin));
}

std::string hash_of_session(std::string_view cookie, std::string_view key) {
  return os::hash_hex(fmt::format("{} {}", cookie, key));
}

std::string name_of_cookie(const http::Request& request) {
  return "tranche_session_" + os::hash_hex(request.header("host")).substr(0, 8);
}

std::string_view id_in(std::string_view secret) {
  return secret.substr(0, secret.find('.'));
}

Result<std::optional<Caller>> person_on_loopback(Call call) {
  if (!call.request.authorization.empty() && authenticate(call)) return call.caller;
  // Where nobody logs in, only the likes of `kubectl port-forward` reach it.
  if (!call.needs(Capability::local_callers)) return std::nullopt;
  const auto uid = os::TcpTables().owner_of_peer(call.request.ends);
  if (!uid) return Caller{"unknown"};
  if (*uid < first_uid_of_people || *uid == nobody_uid || *uid == geteuid()) return std::nullopt;
  const auto account = account_with(*uid);
  return Caller{account.name, account.identity};
}

}  // namespace tranche::api
