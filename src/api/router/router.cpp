#include "api/router/router.h"

#include <algorithm>

#include "api/auth/callers.h"
#include "api/bodies/orders.h"
#include "api/outscale/endpoint.h"
#include "api/router/description.h"
#include "api/router/pages.h"
#include "api/router/rate_limit.h"
#include "api/router/repeats.h"
#include "api/streams/ports.h"
#include "control/auth/audit.h"
#include "core/text.h"
#include "http/gzip.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

/// What stands in the pattern's braces, if the path fits it.
std::optional<std::vector<std::string>> match(const std::vector<std::string>& pattern,
                                              const std::vector<std::string>& path) {
  if (pattern.size() != path.size()) return std::nullopt;
  std::vector<std::string> names;
  for (std::size_t place = 0; place < path.size(); ++place) {
    if (pattern[place].starts_with('{')) {
      names.push_back(path[place]);
    } else if (pattern[place] != path[place]) {
      return std::nullopt;
    }
  }
  return names;
}

/// Adds to a route's answer what every route shares.
http::Response finished(const Call& call, Result<http::Response> response) {
  if (!response) return http::response_for(response.error());
  if (call.backend->simulated()) response->headers["Tranche-Simulated"] = "true";
  if (response->stream && !call.on_socket)
    response->may_go_on = [call] { return is_still_signed_in(call); };
  // Only a browser's, since other programs have never been sent that.
  if (!call.session.empty() && http::takes_gzip(call.request)) http::gzip(*response);
  return std::move(*response);
}

class Router {
 public:
  explicit Router(const Backend& backend)
      : backend_(&backend),
        operations_(described_operations()),
        rates_(backend.requests_per_second) {
    for (const auto& group :
         {job_routes(),        instance_routes(), gpu_routes(),      size_routes(),
          image_routes(),      vm_routes(),       key_routes(),      project_routes(),
          department_routes(), node_routes(),     pool_routes(),     token_routes(),
          server_routes(),     price_routes(),    log_routes(),      monitoring_routes(),
          submission_routes(), session_routes(),  stream_routes(),   port_routes(),
          estimate_routes(),   file_routes(),     job_list_routes(), reservation_routes(),
          user_routes(),       setup_routes(),    device_routes()}) {
      for (const auto& route : group) routes_[route.operation] = route;
    }
  }

  /// The server's own user could stop it anyway, and is needed when others flood it.
  Result<> admit(const Caller& caller, bool on_socket) {
    if (caller.name.empty() || (on_socket && caller.administrator)) return {};
    return rates_.admit(caller.name, os::uptime());
  }

  Result<> handle(http::Request request, const http::Reply& reply) {
    auto target = TRY(http::Target::parse(request.target));
    const auto method = request.method == "HEAD" ? "get" : lowercase(request.method);
    const auto operation = std::ranges::find_if(operations_, [&](const Operation& each) {
      return each.method == method && match(each.path, target.segments);
    });
    const bool known = operation != operations_.end();
    auto body = std::move(request.body);
    Call call{.backend = backend_,
              .on_socket = request.peer.has_value(),
              .request = std::move(request),
              .query = std::move(target.query)};
    if (known && operation->is_open) {
      TRY(check_origin(call));
    } else if (!(known && operation->is_public && is_from_this_machine(call))) {
      TRY(authenticate(call));
    }
    TRY(admit(call.caller, call.on_socket));
    if (!known) {
      return fail(Code::not_found, "there is no {} {}.\nSee /v1/openapi.json.",
                  printable(call.request.method), printable(call.request.target));
    }
    call.names = match(operation->path, target.segments).value_or(call.names);
    call.body = TRY(operation->read_body(body));
    if (method != "get") {
      auto named = call.names;
      for (const auto& [key, text] : call.query) named.push_back(fmt::format("{}={}", key, text));
      call.audit =
          control::audit_record_of(call.caller, operation->id, join(named, " "), call.body);
      // Bytes may be secrets, which a stored hash of them alone would let somebody guess.
      const auto salt = operation->takes_bytes ? call.request.header("idempotency-key") : "";
      TRY(Repeats::mark(call, salt + body));
    }
    if (operation->takes_bytes) call.bytes = std::move(body);

    const auto& route = routes_.at(operation->id);
    const auto resume = [this, reply, call, &route, path = target.segments] {
      reply([this, call, &route, path] { return finished(call, answer(call, route, path)); });
    };
    if (route.hold == nullptr) {
      resume();
      return {};
    }
    auto held = route.hold(call, resume);
    if (!held) discard_unused_context(call);
    return held;
  }

 private:
  using Path = std::vector<std::string>;

  Result<http::Response> answer(const Call& call, const Route& route, const Path& path) {
    const auto began = os::cpu_time_of_thread();
    auto response = repeats_.once(
        call, [&] { return route.answer(call); },
        [&](const AuditRecord& receipt) { return answer_again(call, path, receipt); });
    if (!response) discard_unused_context(call);
    if (!call.caller.name.empty() && (!call.on_socket || !call.caller.administrator))
      rates_.charge(call.caller.name, os::cpu_time_of_thread() - began);
    return response;
  }

  /// What a request made or changed, as that now stands.
  [[nodiscard]] Result<http::Response> answer_again(Call call, Path path,
                                                    const AuditRecord& receipt) const {
    const bool made_it = call.names.empty() && !receipt.changed.empty();
    if (made_it) {
      const auto& first = receipt.changed.front();
      const auto array = call.body.contains("array") ? parse_job_id(first) : std::nullopt;
      path.push_back(array ? array_id(*array) : first);
    }
    // "v1", the kind of thing, and its name.
    path.resize(3);
    call.names = {path.back()};
    for (const auto& each : operations_) {
      if (each.method != "get" || !each.path.back().starts_with('{') || !match(each.path, path))
        continue;
      auto response = routes_.at(each.id).answer(call);
      if (!response) break;
      if (made_it) response->status = 201;
      return response;
    }
    return fail(Code::invalid_state,
                "this request was carried out at {}, on {}, and its answer is no longer kept.\nIf "
                "that had a secret, revoke it and make another.",
                to_text(receipt.at),
                receipt.changed.empty() ? "the server" : join(receipt.changed, ", "));
  }

  const Backend* backend_;
  std::vector<Operation> operations_;
  std::map<std::string, Route> routes_;
  RateLimit rates_;
  Repeats repeats_;
};

}  // namespace

http::Handler make_handler(const Backend& backend) {
  const auto router = std::make_shared<Router>(backend);
  const outscale::Backend for_outscale{
      backend.service, backend.catalog, backend.sizes, [&backend] { backend.look_at_cards(); },
      [router](const Caller& caller) { return router->admit(caller, false); }};
  return [router, for_outscale, &backend](http::Request request, const http::Reply& reply) {
    if (is_host_of_a_port(request.header("host"))) {
      reply([&backend, request] { return answer_for_port(backend, request); });
      return;
    }
    if (auto page = page_for(request)) {
      reply([page = std::move(*page)] { return page; });
      return;
    }
    if (outscale::is_for_outscale(request)) {
      reply([for_outscale, request] { return outscale::answer(for_outscale, request); });
      return;
    }
    const auto handled = router->handle(std::move(request), reply);
    if (!handled) reply([error = handled.error()] { return http::response_for(error); });
  };
}

}  // namespace tranche::api
