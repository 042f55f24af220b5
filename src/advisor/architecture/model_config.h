#pragma once

#include "advisor/architecture/structure.h"

namespace tranche::advisor {

/// A config.json of Hugging Face's transformers.
struct ModelConfig {
  std::shared_ptr<const Json> json;
  /// Its `model_type`, or else its class. May be empty.
  std::string architecture;
  /// Or why the catalog has no description of it.
  Result<Blueprint> blueprint;
};

/// An object of JSON as Python writes that, with Infinity and NaN.
Result<Json> parse_config(std::string_view text);

Result<ModelConfig> read_model_config(std::string_view text);

}  // namespace tranche::advisor
