#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"
#include "model/instances/size.h"

namespace tranche {

/// What is published of a size, and searched. catalog/sizes.toml explains each.
struct SizeFacts {
  std::string family;
  std::string hypervisor;
  Bytes memory_per_gpu;
  std::optional<double> assured_gbps;
  std::optional<double> fp32_tflops;
  std::optional<double> fp64_tflops;
  std::optional<double> tensor_tflops;
  std::vector<std::string> graphics_apis;
  std::vector<std::string> features;
  std::vector<std::string> purposes;
  std::vector<std::string> software;
};

struct ListedSize {
  Size size;
  SizeFacts facts;
};

/// Each part that is present narrows the search. Words match in any letter case and spacing.
struct SizeSearch {
  /// A purpose, or a program.
  std::optional<std::string> purpose;
  std::optional<std::string> graphics_api;
  /// Both are of one GPU.
  std::optional<Bytes> least_gpu_memory;
  std::optional<double> least_tflops;

  [[nodiscard]] bool finds(const ListedSize& listed) const;
};

/// The size of an instance that names none. It has no GPU.
inline constexpr const char* default_size = "cpu";

/// The built-in sizes with the operator's changes, and those that follow from the cards.
class SizeCatalog {
 public:
  /// `own` is the text of the operator's file, which `source` names. `models` must outlive it.
  static Result<SizeCatalog> load(const Catalog& models, std::string_view own = {},
                                  const std::string& source = {});

  /// Those made for the nodes' cards come first. A name has its prefix only if it needs it.
  [[nodiscard]] std::vector<ListedSize> all(std::span<const Node> nodes) const;
  /// Takes any letter case, a prefix such as "ecs:", and any TINA type.
  [[nodiscard]] Result<Size> find(std::string_view typed, std::span<const Node> nodes) const;

 private:
  const Catalog* models_ = nullptr;
  std::vector<ListedSize> listed_;
  std::vector<std::string> hidden_;
};

/// "g2.2xlarge" for "aws:g2.2xlarge".
std::string_view without_prefix(std::string_view size);

}  // namespace tranche
