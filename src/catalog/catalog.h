#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/quantity.h"
#include "core/result.h"
#include "model/fleet/node.h"
#include "model/instances/size.h"

namespace tranche {

struct SimulatedProfile {
  MigProfile profile;
  int multiprocessors = 0;
};

/// A row of catalog/cards.toml, which explains the fields.
struct CardModel {
  std::string name;
  std::vector<std::string> aliases;
  /// The value of its nodes' accelerator label, if that is not its name.
  std::optional<std::string> gke_name;
  std::vector<std::string> products;
  Bytes memory;
  Bytes reserved;
  bool nvlink = false;
  std::vector<SimulatedProfile> mig;
  /// Empty if Outscale has no such model.
  std::string outscale_name;
  Bytes outscale_memory;
  GpuLimits limits;
  std::string vgpus;
};

/// A model as a flexible GPU.
struct GpuOffer {
  std::string model;
  Bytes memory;
  std::string outscale_name;
  Bytes outscale_memory;
  GpuLimits limits;
  /// How many there are, used or not.
  int cards = 0;
  /// The types that those offer.
  std::vector<std::string> vgpus;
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
  /// Its own, if Outscale has none for it.
  [[nodiscard]] std::string outscale_name_of(const std::string& model) const;
  /// Every model that the catalog or one of the nodes has.
  [[nodiscard]] std::vector<GpuOffer> offers(std::span<const Node> nodes) const;
  /// A whole card of one of those.
  [[nodiscard]] Result<GpuSpec> spec_of(std::string_view typed, std::span<const Node> nodes) const;
  /// Of any model, by its own name, as they are on those nodes.
  [[nodiscard]] GpuLimits limits_of(const std::string& model, std::span<const Node> nodes) const;

 private:
  std::vector<CardModel> models_;
};

}  // namespace tranche
