#pragma once

#include "advisor/architecture/structure.h"
#include "core/quantity.h"

namespace tranche::advisor {

/// What decides how much memory a model needs.
struct Model {
  /// As its files name it. May be empty.
  std::string architecture;
  /// "config" or "tensors".
  const char* counted_from = "config";
  std::int64_t parameters = 0;
  /// Parameters that are loaded too, but that transformers takes to be tied.
  std::int64_t uncounted = 0;
  /// Or why its layers, and so its cache and its activations, are not known.
  Result<Blueprint> blueprint;
  std::optional<std::int64_t> longest_context;
  bool is_gguf = false;

  /// Present where its weights are quantised already: their size, or why that is not known.
  std::optional<Result<Bytes>> quantised_size;
  /// "FP8", "GPTQ". May be empty.
  std::string quantisation;
  /// Whether its checkpoint has scales for a KV cache in 8 bits.
  bool has_cache_scales = false;
  /// What these figures leave out.
  std::vector<std::string> caveats;
};

}  // namespace tranche::advisor
