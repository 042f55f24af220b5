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
  /// The `day` is then "2027-01", unless it is by day too.
  bool by_month = false;
  bool by_department = false;
};

/// One row for each combination of those keys, in their order.
std::vector<Usage> summed(std::span<const Usage> rows, const Grouping& grouping);

}  // namespace tranche::billing
