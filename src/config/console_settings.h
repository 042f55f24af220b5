#pragma once

#include <optional>
#include <string>

#include "core/quantity.h"
#include "http/url.h"
#include "oidc/settings.h"

namespace tranche::api {

/// deploy/tranche.toml explains each.
struct ConsoleSettings {
  std::optional<http::Address> url;
  std::optional<std::string> ports_domain;
  Duration session_time = std::chrono::days(7);
  std::optional<http::Url> hub;
  std::optional<oidc::Settings> provider;
};

}  // namespace tranche::api
