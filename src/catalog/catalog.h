#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/quantity.h"
#include "core/result.h"
#include "model/mig.h"

namespace tranche {

struct SimulatedProfile {
  MigProfile profile;
  int multiprocessors = 0;
};

/// A row of catalog/cards.toml, which explains the fields.
struct CardModel {
  std::string name;
  std::vector<std::string> aliases;
  std::vector<std::string> products;
  Bytes memory;
  Bytes reserved;
  bool nvlink = false;
  std::vector<SimulatedProfile> mig;
};

class Catalog {
 public:
  static Result<Catalog> built_in();

  /// The model's own name for what a driver reports or somebody typed: any letter case, an alias,
  /// or without `nvidia-`. A name that the catalog lacks comes back in the same normal form.
  [[nodiscard]] std::string canonical_name(std::string_view typed) const;

  /// Null if the catalog lacks it.
  [[nodiscard]] const CardModel* find(std::string_view typed) const;

  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::vector<CardModel> models_;
};

}  // namespace tranche
