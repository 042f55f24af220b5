#pragma once

#include "advisor/model.h"

namespace tranche::advisor {

/// What a config.json of Hugging Face's transformers says.
struct ModelConfig {
  std::string architecture;
  /// Absent for an architecture that is not known here.
  std::optional<Model> model;
  bool is_quantised = false;
};

Result<ModelConfig> read_model_config(std::string_view text);

/// Joined by commas.
std::string known_architectures();

}  // namespace tranche::advisor
