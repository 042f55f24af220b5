#pragma once

// How a request and its answer are rewritten on their way through to a server that believes itself
// to be at http://localhost:PORT, as it would be behind `ssh -L`.

#include <string>
#include <string_view>

#include "http/message.h"

namespace tranche::http {

struct Proxy {
  int port = 0;
  bool is_reached_by_tls = false;
  /// Cookies whose names start so are not passed on.
  std::string own_cookies;

  [[nodiscard]] std::string head_of(const Request& request) const;
  [[nodiscard]] std::string rewritten(std::string_view head_of_answer) const;
};

}  // namespace tranche::http
