#pragma once

#include <optional>

#include "core/quantity.h"
#include "http/message.h"
#include "http/url.h"

namespace tranche::http {

struct Patience {
  Duration longest = std::chrono::seconds(90);
  /// It gives up, with no response, when this descriptor becomes readable.
  int interrupt = -1;
  /// It fails as `too_large` for a longer body.
  std::uint64_t most_bytes = std::uint64_t{2} << 30U;
};

/// One request on a connection of its own. It fails as `unavailable` where trying again may help.
/// A certificate is checked against the system's authorities, or those in SSL_CERT_FILE.
Result<std::optional<Response>> exchange(const Address& address, const Request& request,
                                         const Patience& patience);

}  // namespace tranche::http
