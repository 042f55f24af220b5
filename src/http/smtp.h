#pragma once

#include <string>

#include "core/result.h"

namespace tranche::http {

struct SmtpRelay {
  /// smtp://HOST[:PORT], which uses STARTTLS where that is offered, or smtps://HOST[:PORT].
  std::string url;
  /// With a user, TLS is required, unless the relay is on loopback.
  std::string user;
  std::string password;
};

/// `message` has its headers, and lines that end in CRLF. It fails as `unavailable` where trying
/// again may help, and gives up when `interrupt` becomes readable.
Result<> send_mail(const SmtpRelay& relay, const std::string& from, const std::string& to,
                   std::string_view message, int interrupt);

}  // namespace tranche::http
