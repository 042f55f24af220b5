#pragma once

// What the catalog's primitives add to a structure.

#include <span>

#include "advisor/architecture/expression.h"
#include "advisor/architecture/structure.h"

namespace tranche::advisor {

/// Where in a model a primitive stands.
struct Place {
  std::string module;
  bool is_of_text = true;
  /// In each sequence.
  double tokens = 0;
  /// How many of those pass at once.
  double at_once = 0;
};

/// Adds to the last layer. `arguments` are all of the primitive's, in order.
Result<> add_primitive(Structure& structure, std::string_view name,
                       std::span<const Value> arguments, const Place& place);

}  // namespace tranche::advisor
