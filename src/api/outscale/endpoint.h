#pragma once

#include <functional>

#include "catalog/sizes.h"
#include "control/round/service.h"
#include "http/message.h"

namespace tranche::outscale {

/// All that Outscale's API reaches.
struct Backend {
  control::Service* service;
  const Catalog* catalog;
  const SizeCatalog* sizes;
  /// Returns once the driver has been asked afresh.
  std::function<void()> look_at_cards;
  /// Refuses a caller who asks too often.
  std::function<Result<>(const Caller&)> admit;
};

/// Whether its path is under /api.
bool is_for_outscale(const http::Request& request);

/// It does not wait for an instance to start or stop.
http::Response answer(const Backend& backend, const http::Request& request);

}  // namespace tranche::outscale
