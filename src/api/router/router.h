#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/routes/pulls.h"
#include "api/streams/events.h"
#include "api/streams/kept_terminals.h"
#include "catalog/sizes.h"
#include "config/console_settings.h"
#include "control/round/service.h"
#include "http/server.h"
#include "model/fleet/check.h"

namespace tranche::api {

/// All that the API reaches. It must outlive the handler.
struct Backend {
  control::Service* service;
  platform::Platform* platform;
  const Catalog* catalog;
  const SizeCatalog* sizes;
  Pulls* pulls;

  /// It may be called from any thread.
  std::function<bool()> simulated;
  const ConsoleSettings* console = nullptr;
  Events* events = nullptr;
  KeptTerminals* terminals = nullptr;
  /// Where it listens on the network.
  std::optional<http::Address> address;
  /// Of each caller.
  int requests_per_second = 0;

  [[nodiscard]] const Capabilities& capabilities() const {
    return platform->inventory().fleet().capabilities;
  }
  /// Returns once the driver has been asked afresh.
  void look_at_cards() const { platform->inventory().refresh(); }
};

/// The native API, as openapi.json describes it, Outscale's, the console, and instances' web ports.
/// The server must relay the hosts of those, which `is_host_of_a_port` knows.
http::Handler make_handler(const Backend& backend);

bool is_host_of_a_port(std::string_view host);

}  // namespace tranche::api
