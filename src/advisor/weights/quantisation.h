#pragma once

// How a checkpoint's weights are packed, and the bytes that they come to.

#include "advisor/architecture/structure.h"
#include "advisor/weights/module_patterns.h"

namespace tranche::advisor {

/// How one matrix is stored.
struct Scheme {
  int bits = 16;
  /// The inputs and the outputs that share a scale. 0 is all of them.
  int group_inputs = 0;
  int group_outputs = 1;
  /// For each group: its scale, and any zero point.
  double group_bytes = 0;
  /// For the order that the inputs were quantised in.
  int input_bytes = 0;

  [[nodiscard]] double bytes_of(const Matrix& matrix) const;
};

struct Rule {
  enum Reach : std::uint8_t {
    experts,
    linear_layers,
    text_layers,
    layers,
    layers_and_output,
    named
  };

  Scheme scheme;
  Reach reach = layers;
  /// Further modules that it is for.
  ModulePatterns targets;
  /// May be null.
  std::shared_ptr<const ModulePatterns> skipped;
};

struct Quantisation {
  /// As people call it: "FP8", "GPTQ".
  std::string name;
  /// The first that takes a matrix decides. All other weights have 16 bits.
  std::vector<Rule> rules;
  /// Whether the checkpoint has scales for a KV cache in 8 bits.
  bool has_cache_scales = false;
  /// Whether it leaves the towers for images and sound alone, whatever its rules say.
  bool is_of_text = false;
};

/// Of a config.json, and of the hf_quant_config.json beside it, which may be null. Absent if they
/// name none. Fails with the field that cannot be honoured.
Result<std::optional<Quantisation>> quantisation_in(const Json& config, const Json& beside);

/// The bits of a packed weight, if the config says and they are the same throughout.
std::optional<int> packed_bits_in(const Json& config);

Result<double> stored_bytes(const Structure& structure, const Quantisation& quantisation);

}  // namespace tranche::advisor
