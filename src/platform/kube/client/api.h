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
  /// If this is present, the call is made again every second until this has a verdict on its
  /// answer.
  std::function<std::optional<Result<>>(const Result<std::string>&)> judge;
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

  /// Joins the standard input and output of a new process in that container of a pod. It fails as
  /// `unavailable` while that is not running.
  Result<os::Fd> exec(const std::string& pod, const char* container,
                      const std::vector<std::string>& command);

  /// Gives `take` each object of a collection, and returns the collection's version. `path` may
  /// have a query.
  Result<std::string> list(const std::string& path, const std::function<void(const Json&)>& take);

  /// Gives `take` each change after `version`, and whether it is a deletion, for a minute at most.
  /// It keeps `version` up, and empties it if the collection must be listed again.
  Result<> watch(const std::string& path, std::string& version,
                 const std::function<void(const Json&, bool)>& take);

  /// Sleeps for that long, or for as long as the last refusal asked, as at the API server's limits.
  void rest(Duration least = {});

 private:
  Api(http::Address address, Access access)
      : address_(std::move(address)),
        access_(std::move(access)),
        connection_(address_, access_.authority_file) {}

  [[nodiscard]] Result<http::Request> request_for(const Call& call) const;

  http::Address address_;
  Access access_;
  http::Connection connection_;
  Duration asked_rest_{};
};

std::string pod_path(const std::string& space, const std::string& name = "");
/// `group` is such as "/api/v1".
std::string path_of(const char* group, const std::string& space, const char* plural,
                    const std::string& name = "");
std::string lease_path(const std::string& space, const std::string& name = "");
std::string claim_path(const std::string& space, const std::string& name = "");

std::string with_query(const std::string& path, const std::string& query);

}  // namespace tranche::kube
