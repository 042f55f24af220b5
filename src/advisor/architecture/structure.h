#pragma once

// A model as the catalog's description of its family makes it, for one way of running it.

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/json_fwd.h"
#include "core/result.h"

namespace tranche::advisor {

/// More than any model has, and little enough that counts stay exact in floating point.
inline constexpr std::int64_t most_parameters = 100'000'000'000'000;

/// What a structure is built from.
struct Blueprint {
  /// The catalog's family or block.
  std::string family;
  std::shared_ptr<const Json> config;
  /// From `architectures`: "LlamaForCausalLM", and "ForCausalLM". Both may be empty.
  std::string class_name;
  std::string head;
};

/// The README of catalog/architectures has these as variables.
struct Pass {
  std::int64_t tokens = 1;
  /// How many of those a prefill takes at once.
  std::int64_t chunk = 1;
  int size = 2;
  bool tunes_all = false;
  std::int64_t rank = 0;

  [[nodiscard]] bool trains() const { return tunes_all || rank > 0; }
  [[nodiscard]] int stream() const { return tunes_all ? 4 : size; }
  auto operator<=>(const Pass&) const = default;
};

/// Weights that a quantiser may pack.
struct Matrix {
  enum Role : std::uint8_t { linear, expert, table, output };

  /// As checkpoints have it, less "model." and the like. A * stands for an expert's number.
  std::string name;
  Role role = linear;
  double inputs = 0;
  double outputs = 0;
  double copies = 1;
  /// False in a tower for images or sound.
  bool is_of_text = true;

  [[nodiscard]] double parameters() const { return inputs * outputs * copies; }
};

/// One layer of a stack, or all that lies before, between or after stacks.
struct Layer {
  /// Gradient checkpointing recomputes those that are.
  bool is_stacked = false;
  double parameters = 0;
  /// Of an embedding that it uses again, and so makes a second gradient of.
  double tied_parameters = 0;
  /// Those of which autocast makes a copy in 16 bits.
  double cast_parameters = 0;
  /// The inputs and outputs of its linear layers, added up. LoRA adds that many for each rank.
  double edges = 0;

  // Bytes for each sequence.
  double input = 0;
  double kept = 0;
  double work = 0;
  double state = 0;

  // Numbers for each sequence.
  double cached = 0;
  /// What a prefill holds beyond a sliding window.
  double cached_in_prefill = 0;
};

struct Structure {
  /// In the order that a token passes them.
  std::vector<Layer> layers;
  std::vector<Matrix> matrices;
  /// Parameters that are loaded, but that transformers takes to be tied.
  double uncounted = 0;
  std::optional<std::int64_t> longest_context;
  /// What its figures leave out.
  std::set<std::string> notes;

  [[nodiscard]] double total(double Layer::* figure) const;
  [[nodiscard]] double largest(double Layer::* figure) const;
};

/// Fails with the field that is missing, wrong or not known.
Result<Structure> build(const Blueprint& blueprint, const Pass& pass = {});

}  // namespace tranche::advisor
