#pragma once

#include <span>
#include <vector>

#include "model/projects/books.h"

namespace tranche::billing {

/// Which keys a report keeps apart.
struct Grouping {
  bool by_day = false;
  bool by_project = false;
  bool by_user = false;
  bool by_model = false;
  bool by_holder = false;
};

/// One row for each combination of those keys, in their order.
std::vector<Usage> summed(std::span<const Usage> rows, const Grouping& grouping);

}  // namespace tranche::billing
