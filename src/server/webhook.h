#pragma once

#include <optional>

#include "control/round/service.h"
#include "core/json_fwd.h"
#include "http/url.h"

namespace tranche::server {

/// It follows no redirect, and gives up when `interrupt` becomes readable.
Result<> post_json(const http::Url& url, const Json& body, int interrupt);

/// Passes notices on to the log, and to the operator's URL if there is one.
class Webhook {
 public:
  Webhook(control::Service& service, std::optional<http::Url> url)
      : service_(&service), url_(std::move(url)) {}

  /// Sends those that wait, in order. One that is not taken is tried again for a day, so after a
  /// crash it may arrive twice. It returns early when `interrupt` becomes readable.
  void deliver(int interrupt);

 private:
  control::Service* service_;
  std::optional<http::Url> url_;
  /// After a failure. By the machine's uptime.
  Duration next_try_{};
  Duration pause_{};
};

}  // namespace tranche::server
