#pragma once

#include <atomic>

#include "http/server.h"

namespace tranche::server {

/// Answers for a server that is not ready, or does not lead, until the real handler is there.
class StartupGate {
 public:
  /// Call it once.
  void open(http::Handler handler) {
    handler_ = std::move(handler);
    is_open_ = true;
  }

  void operator()(http::Request request, const http::Reply& reply) const {
    if (is_open_) {
      handler_(std::move(request), reply);
      return;
    }
    reply([] {
      return http::response_for(
          {Code::unavailable,
           "this server does not lead yet.\nUse the one that does, or try again in a moment."});
    });
  }

 private:
  http::Handler handler_;
  std::atomic<bool> is_open_ = false;
};

}  // namespace tranche::server
