// A proxy in front may reuse a connection for somebody else, so a web port is given one request,
// and the connection is then closed.

#include "api/streams/ports.h"

#include <algorithm>

#include "api/auth/callers.h"
#include "api/auth/tickets.h"
#include "api/streams/visits.h"
#include "control/auth/session_commands.h"
#include "core/text.h"
#include "http/proxy.h"
#include "os/clock.h"
#include "os/concurrency_limit.h"
#include "os/secrets.h"

namespace tranche::api {
namespace {

using control::Snapshot;

constexpr std::size_t length_of_mark = 20;
constexpr std::string_view entrance = "/.tranche/enter?ticket=";
constexpr const char* cookie_name = "tranche_port";

struct Port {
  std::string instance;
  std::uint16_t number = 0;

  static std::optional<Port> of_host(std::string_view host) {
    const auto parts = split(host.substr(0, host.find('.')), '-');
    if (parts.size() != 4 || parts[0] != "i" || parts[3].size() != length_of_mark)
      return std::nullopt;
    const auto number = parse_integer<std::uint16_t>(parts[2]);
    if (!number) return std::nullopt;
    return Port{fmt::format("i-{}", parts[1]), *number};
  }

  [[nodiscard]] std::string signed_by(const BrowserSession& session,
                                      std::string_view purpose) const {
    return os::signature_hex(session.hash, fmt::format("{} {} {}", instance, number, purpose));
  }

  /// Cookies go to every port of a host, so a neighbour must not be able to guess its name.
  [[nodiscard]] std::string label(const BrowserSession& session) const {
    return fmt::format("{}-{}-{}", instance, number,
                       signed_by(session, "host").substr(0, length_of_mark));
  }

  /// The cookie: SESSION.UNTIL.SIGNATURE.
  [[nodiscard]] std::string pass(const BrowserSession& session, Time until) const {
    const auto end = std::to_string(until.time_since_epoch().count());
    return fmt::format("{}.{}.{}", session.id, end, signed_by(session, end));
  }
};

/// A port's host is not sent the console's cookie. So a link leads first to the console, which is,
/// and which sends that browser on with a second ticket.
struct Visit {
  std::string session;
  /// Its hash.
  std::string cookie;
  http::Address address;
};

Tickets<Visit>& links() {
  static Tickets<Visit> tickets(std::chrono::seconds(60));
  return tickets;
}

Tickets<Visit>& entrances() {
  static Tickets<Visit> tickets(std::chrono::seconds(10));
  return tickets;
}

Failure link_is_spent() {
  return fail(Code::permission_denied,
              "this link works once, for a minute, in the browser that asked for it.\nOpen the "
              "port from the instance's page in the console.");
}

/// It is shown in place of a page.
http::Response for_a_person(Result<http::Response> response) {
  if (response) return *response;
  return {http::response_for(response.error()).status,
          fmt::format("Tranche: {}\n", response.error().message),
          {{"Content-Type", "text/plain; charset=utf-8"}}};
}

std::optional<BrowserSession> session_named(const Backend& backend, std::string_view id) {
  const auto snapshot = backend.service->snapshot();
  const auto* session = control::live_session(snapshot->state(), id, os::now());
  return session != nullptr ? std::optional(*session) : std::nullopt;
}

/// A store that cannot be read for a moment signs nobody out.
bool lasts(const Backend& backend, const BrowserSession& session) {
  const bool has_ended = backend.service->read([&](const Snapshot& snapshot) {
    return snapshot.is_loaded() &&
           control::live_session(snapshot.state(), session.id, os::now()) == nullptr;
  });
  const auto caller = caller_of(backend, session);
  return !has_ended && (caller || caller.error().code != Code::unauthenticated);
}

Result<BrowserSession> holder_of(const Backend& backend, const Port& port,
                                 const std::vector<std::string>& passes) {
  for (const auto& pass : passes) {
    const auto parts = split(pass, '.');
    if (parts.size() != 3) continue;
    const Time until(Duration(parse_integer<std::int64_t>(parts[1]).value_or(0)));
    const auto session = session_named(backend, parts[0]);
    if (session && os::now() < until && os::are_same_secret(pass, port.pass(*session, until)))
      return *session;
  }
  return fail(
      Code::permission_denied,
      "you are not signed in to this port.\nOpen it from the instance's page in the console.");
}

Result<os::Fd> connect_to(const Backend& backend, const Caller& caller, const Port& port) {
  const auto run = TRY(run_to_visit(backend, caller, port.instance));
  // The kernel takes the connection in even while its listener is frozen.
  TRY(visit(backend, run));
  if (auto socket = backend.platform->sessions().streams().dial(run, port.number)) return socket;
  return fail(Code::unavailable,
              "nothing answers on port {0} of {1}.\nStart it there, listening on {2}:{0}.",
              port.number, run.known_as(), run.is_vm() ? "0.0.0.0" : "127.0.0.1");
}

/// Another page may link to the port, and do nothing else with it.
Result<> check_is_own_request(const http::Request& request, const std::string& own_origin) {
  const auto site = request.header("sec-fetch-site");
  const bool is_link = request.method == "GET" && request.header("sec-fetch-dest") == "document";
  if (request.headers.contains("origin") ? request.header("origin") == own_origin
                                         : is_link || (site != "cross-site" && site != "same-site"))
    return {};
  return fail(Code::permission_denied,
              "this came from another site's page.\nOpen the port from the console.");
}

Result<http::Response> pass_through(const Backend& backend, const http::Request& request) {
  const auto host = request.header("host");
  const auto port = Port::of_host(host).value_or(Port{});
  const auto& settings = *backend.console;
  const bool is_tls = request.over_tls || (settings.url && settings.url->tls &&
                                           host.find(".localhost") == std::string::npos);
  if (request.target.starts_with(entrance)) {
    const auto visit =
        entrances().redeem(request.target.substr(entrance.size()),
                           [&](const Visit& each) { return host.starts_with(each.address.host); });
    const auto session = visit ? session_named(backend, visit->session) : std::nullopt;
    if (!session) return link_is_spent();
    // Lax, or the browser would keep it back from the redirect, which began at the console.
    const auto cookie =
        fmt::format("{}={}; Path=/; HttpOnly; SameSite=Lax{}", cookie_name,
                    port.pass(*session, session->expires_at), is_tls ? "; Secure" : "");
    return http::Response{303, "", {{"Location", "/"}, {"Set-Cookie", cookie}}};
  }
  const auto session = TRY(holder_of(backend, port, request.cookies(cookie_name)));
  TRY(check_is_own_request(request, (is_tls ? "https://" : "http://") + host));
  if (request.headers.contains("transfer-encoding"))
    return fail(Code::invalid_argument, "a body must have a length.\nSend Content-Length.");
  const auto caller = TRY(caller_of(backend, session));
  const http::Proxy proxy{port.number, is_tls, "tranche_"};
  auto socket = TRY(connect_to(backend, caller, port));
  static const os::ConcurrencyLimit limit("requests to web ports", 256, 2048);
  auto rewrite = [proxy, permit = TRY(limit.take(caller.name))](std::string_view head) {
    return proxy.rewritten(head);
  };
  http::Relay relay{std::move(socket), proxy.head_of(request), std::move(rewrite)};
  return http::Response{.relay = std::make_shared<http::Relay>(std::move(relay)),
                        .may_go_on = [&backend, session] { return lasts(backend, session); }};
}

Result<http::Response> link_to_port(const Call& call) {
  const auto number = parse_integer<std::uint16_t>(call.names.at(1)).value_or(0);
  if (number == 0) {
    return fail(Code::invalid_argument, "\"{}\" is no port.\nWrite a number from 1 to 65535.",
                printable(call.names.at(1)));
  }
  const auto run = TRY(run_to_visit(*call.backend, call.caller, call.names.at(0)));
  const Port port{std::string(run.instance()), number};
  const auto session = session_named(*call.backend, call.session);
  if (!session) {
    return fail(Code::invalid_state,
                "a port's link is for a browser that is signed in.\nSign in to the console, or "
                "reach the port through: tranche port-forward");
  }
  TRY(connect_to(*call.backend, call.caller, port));
  auto address = TRY(own_origin(call.request, *call.backend->console));
  const auto console = address.origin();
  const auto domain = address.is_loopback() ? "localhost" : call.backend->console->ports_domain;
  if (!domain) {
    return fail(Code::invalid_state,
                "this server has no domain for instances' ports.\nAsk an administrator to set "
                "console.ports_domain, or reach the console through ssh -L.");
  }
  address.host = port.label(*session) + '.' + *domain;
  const auto cookies = call.request.cookies(name_of_cookie(call.request));
  const auto own = std::ranges::find(cookies, session->id, id_in);
  const auto ticket =
      links().issue({session->id, os::hash_hex(own != cookies.end() ? *own : ""), address});
  return json_response({{"url", fmt::format("{}/v1/port-links/{}", console, ticket)}});
}

Result<http::Response> follow_link_to_port(const Call& call) {
  const auto visit = links().redeem(call.names.at(0), [&](const Visit& each) {
    return std::ranges::count(call.request.cookies(name_of_cookie(call.request)), each.cookie,
                              os::hash_hex) > 0;
  });
  if (!visit) return for_a_person(link_is_spent());
  return http::Response{303,
                        "",
                        {{"Location", fmt::format("{}{}{}", visit->address.origin(), entrance,
                                                  entrances().issue(*visit))}}};
}

}  // namespace

bool is_host_of_a_port(std::string_view host) {
  return Port::of_host(host).has_value();
}

http::Response answer_for_port(const Backend& backend, const http::Request& request) {
  return for_a_person(pass_through(backend, request));
}

std::vector<Route> port_routes() {
  return {{"linkToPort", link_to_port}, {"followLinkToPort", follow_link_to_port}};
}

}  // namespace tranche::api
