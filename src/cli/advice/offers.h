#pragma once

#include <string>
#include <vector>

#include "advisor/estimate.h"
#include "cli/parser/session.h"

namespace tranche::cli {

/// A size with GPUs.
struct Offer {
  advisor::Candidate size;
  std::string model;
  /// Whether the server has the cards for it, and the project's limits allow it.
  bool may_run = true;
};

struct Offers {
  std::vector<Offer> sizes;
  /// Otherwise no server answers, and they are the built-in ones.
  bool are_of_a_server = false;
};

Result<Offers> offers_for(Session& session, const std::optional<std::string>& project = {});

}  // namespace tranche::cli
