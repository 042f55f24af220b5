#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/pulls.h"
#include "catalog/sizes.h"
#include "control/service.h"
#include "http/server.h"
#include "model/check.h"
#include "runtime/bundle.h"
#include "runtime/spool.h"

namespace tranche::api {

/// All that the API reaches. It must outlive the handler.
struct Backend {
  control::Service* service;
  const runtime::Spool* spool;
  const Catalog* catalog;
  const SizeCatalog* sizes;
  Pulls* pulls;
  /// Returns once the driver has been asked afresh.
  std::function<void()> look_at_cards;
  /// Where the sockets of a running job are.
  std::function<runtime::Bundle(const Job&)> bundle_of;
  /// If `thorough`, it proves the guard again.
  std::function<std::vector<Check>(bool thorough)> examine;
  /// What this server cannot enforce.
  std::vector<std::string> notices;
  bool simulated = false;
};

/// The native API, as openapi.json describes it, and Outscale's.
http::Handler make_handler(const Backend& backend);

}  // namespace tranche::api
