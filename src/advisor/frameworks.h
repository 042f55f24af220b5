#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.h"

namespace tranche::advisor {

/// Compared part by part, as numbers: 570.124.06 is newer than 570.26.
using Version = std::vector<int>;

/// Absent unless it is whole numbers with dots between.
std::optional<Version> parse_version(std::string_view text);

/// What a framework is to run on.
struct Platform {
  /// "580.178.04", or only "580" for the newest of that branch.
  std::string driver;
  /// "8.6".
  std::string capability;
  /// What to call the card.
  std::string card;
};

struct Advice {
  std::string framework;
  /// Empty if no build suits.
  std::string command;
  std::string reason;
  /// Of the build, as far as they are known.
  std::string version;
  std::string cuda;
  /// The newest CUDA that the driver knows, which is what nvidia-smi prints. Empty if that is older
  /// than all that are known here.
  std::string driver_cuda;
  std::vector<std::string> notes;
};

/// catalog/cuda.toml, which explains the fields.
class Frameworks {
 public:
  static Result<Frameworks> built_in();

  /// Of a model of the catalog, by its own name.
  [[nodiscard]] std::optional<std::string> capability_of(std::string_view model) const;

  /// The newest build that suits. Of two with one version, it is one that the driver knows in full.
  [[nodiscard]] Result<Advice> advise(std::string_view framework, const Platform& platform) const;

 private:
  struct Toolkit {
    Version cuda;
    Version driver;
    Version floor;
  };
  struct Capability {
    Version capability;
    Version first;
    /// Empty if none has.
    Version dropped;
    std::vector<std::string> cards;
  };
  struct Build {
    std::string version;
    Version cuda;
    std::vector<Version> architectures;
    Version least;
    std::string command;
  };
  struct Framework {
    std::vector<std::string> names;
    std::string title;
    std::vector<std::string> notes;
    std::vector<Build> builds;
    bool is_compiler = false;
  };
  class Reader;
  class Fit;

  std::vector<Toolkit> toolkits_;
  std::vector<Capability> capabilities_;
  std::vector<Framework> frameworks_;
};

}  // namespace tranche::advisor
