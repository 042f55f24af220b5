#include "api/api.h"

#include <algorithm>

#include "api/call.h"
#include "api/description.h"
#include "control/audit.h"
#include "control/enclosures.h"
#include "core/text.h"
#include "os/accounts.h"
#include "os/secrets.h"
#include "outscale/door.h"

namespace tranche::api {
namespace {

Result<Caller> bearer_of(const http::Request& request, control::Service& service) {
  constexpr std::string_view scheme = "bearer ";
  if (!lowercase(request.authorization).starts_with(scheme)) {
    return fail(Code::unauthenticated,
                "this needs a token.\nMake one on the server with `tranche token create`, and set "
                "TRANCHE_TOKEN or send Authorization: Bearer TOKEN.");
  }
  const auto hash =
      os::hash_hex(trim(std::string_view(request.authorization).substr(scheme.size())));
  const auto token =
      TRY(service.read([&](const control::Controller& controller) -> Result<std::optional<Token>> {
        if (const auto& trouble = controller.store_trouble(); trouble && !controller.is_loaded())
          return Failure(*trouble);
        for (const auto& [id, each] : controller.state().tokens) {
          if (each.hash == hash) return each;
        }
        return std::nullopt;
      }));
  if (!token) {
    return fail(
        Code::unauthenticated,
        "this token is unknown or revoked.\nMake another on the server: tranche token create");
  }
  Caller caller{token->user, std::nullopt, token->administrator};
  if (!token->uid) return caller;
  const auto account = os::account_of(*token->uid);
  if (account.name != token->user) {
    return fail(Code::unauthenticated,
                "the account that this token was made for is gone or renamed.\nMake another on the "
                "server: tranche token create");
  }
  caller.local = {account.uid, account.gid, os::groups_of(account)};
  return caller;
}

Result<Caller> authenticate(const http::Request& request, control::Service& service) {
  if (!request.peer) return bearer_of(request, service);
  const auto uid = request.peer->uid;
  if (uid >= ids_of_an_owner && service.read([&](const control::Controller& controller) {
        return control::is_of_a_container(uid, controller.state());
      })) {
    return fail(Code::permission_denied,
                "uid {} is a container's own, and no user of the server.\nUse a token, or run this "
                "outside the container.",
                uid);
  }
  return Caller{os::account_of(uid).name, request.peer, uid == 0 || uid == geteuid()};
}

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

class Router {
 public:
  explicit Router(const Backend& backend)
      : backend_(&backend), operations_(described_operations()) {
    for (const auto& group :
         {job_routes(), instance_routes(), gpu_routes(), size_routes(), image_routes(), vm_routes(),
          key_routes(), project_routes(), department_routes(), node_routes(), pool_routes(),
          token_routes(), server_routes(), price_routes(), log_routes(), monitoring_routes()}) {
      for (const auto& route : group) routes_[route.operation] = route;
    }
  }

  Result<> handle(const http::Request& request, const http::Reply& reply) const {
    auto target = TRY(http::Target::parse(request.target));
    const auto method = request.method == "HEAD" ? "get" : lowercase(request.method);
    const auto operation = std::ranges::find_if(operations_, [&](const Operation& each) {
      return each.method == method && match(each.path, target.segments);
    });
    const bool known = operation != operations_.end();
    Call call{.backend = backend_, .on_socket = request.peer.has_value()};
    if (!(known && operation->is_public && request.from_loopback)) {
      call.caller = TRY(authenticate(request, *backend_->service));
    }
    if (!known) {
      return fail(Code::not_found, "there is no {} {}.\nSee /v1/openapi.json.",
                  printable(request.method), printable(request.target));
    }
    call.names = match(operation->path, target.segments).value_or(call.names);
    call.query = std::move(target.query);
    call.body = TRY(operation->read_body(request.body));
    if (operation->takes_bytes) call.bytes = request.body;
    if (method != "get") {
      auto named = call.names;
      for (const auto& [key, text] : call.query) named.push_back(fmt::format("{}={}", key, text));
      call.deed = control::deed_of(call.caller, operation->id, join(named, " "), call.body);
    }

    const auto& route = routes_.at(operation->id);
    const auto resume = [reply, call, answer = route.answer] {
      reply([call, answer] {
        auto response = answer(call);
        if (response && call.backend->simulated()) response->headers["Tranche-Simulated"] = "true";
        return response ? *response : http::response_for(response.error());
      });
    };
    if (route.hold != nullptr) return route.hold(call, resume);
    resume();
    return {};
  }

 private:
  const Backend* backend_;
  std::vector<Operation> operations_;
  std::map<std::string, Route> routes_;
};

}  // namespace

http::Handler make_handler(const Backend& backend) {
  const outscale::Backend for_outscale{backend.service, backend.catalog, backend.sizes,
                                       backend.look_at_cards};
  return [router = Router(backend), for_outscale](const http::Request& request,
                                                  const http::Reply& reply) {
    if (outscale::is_for_outscale(request)) {
      reply([for_outscale, request] { return outscale::answer(for_outscale, request); });
      return;
    }
    const auto handled = router.handle(request, reply);
    if (!handled) reply([error = handled.error()] { return http::response_for(error); });
  };
}

}  // namespace tranche::api
