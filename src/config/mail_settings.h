#pragma once

#include <optional>
#include <string>

#include "http/smtp.h"
#include "os/files.h"

namespace tranche {

/// With a relay, the sendmail is not used.
struct MailSettings {
  std::optional<http::SmtpRelay> relay;
  std::optional<os::Path> sendmail;
  /// Empty means tranche@ and the host's name.
  std::string from;
};

}  // namespace tranche
