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
  /// Whether the server has the cards for it, or is only known to have sizes of that name.
  bool is_here = false;
};

struct Offers {
  std::vector<Offer> sizes;
  /// Otherwise no server answers, and they are the built-in ones.
  bool are_of_a_server = false;
};

Result<Offers> offers_for(Session& session);

}  // namespace tranche::cli
