#pragma once

#include <functional>
#include <string>

#include "config/kube_settings.h"
#include "core/json_fwd.h"
#include "core/result.h"
#include "http/client.h"

namespace tranche::kube {

/// One request. It is safe to make again.
struct Call {
  /// A PATCH is a JSON merge patch.
  std::string method;
  std::string path;
  std::string body;
};

/// One thread's line to the API server.
class Api {
 public:
  static Result<Api> open(const Access& access);

  /// The body of a success. It fails as `not_found`, as `invalid_state` for a conflict, as
  /// `invalid_argument` for what would be refused again, and otherwise as `unavailable`.
  Result<std::string> send(const Call& call, const http::Connection::Sink& sink = {});

  /// The same, with whatever status it has.
  Result<http::Response> exchange(const Call& call, const http::RequestLimits& limits,
                                  const http::Connection::Sink& sink);

  /// Gives `take` each object of a collection, and returns the collection's version. `path` may
  /// have a query.
  Result<std::string> list(const std::string& path, const std::function<void(const Json&)>& take);

  /// Gives `take` each change after `version`, and whether it is a deletion, for a minute at most.
  /// It keeps `version` up, and empties it if the collection must be listed again.
  Result<> watch(const std::string& path, std::string& version,
                 const std::function<void(const Json&, bool)>& take);

 private:
  Api(http::Connection connection, std::string token_file)
      : connection_(std::move(connection)), token_file_(std::move(token_file)) {}

  http::Connection connection_;
  std::string token_file_;
};

std::string pod_path(const std::string& space, const std::string& name = "");
std::string lease_path(const std::string& space, const std::string& name = "");
std::string claim_path(const std::string& space, const std::string& name = "");

}  // namespace tranche::kube
