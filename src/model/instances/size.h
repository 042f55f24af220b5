#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/names.h"
#include "core/quantity.h"
#include "model/jobs/container_spec.h"

namespace tranche {

/// The instances that a model of GPU may be attached to. Absent means any.
struct GpuLimits {
  std::optional<int> most_vcpus;
  std::optional<Bytes> most_memory;
  /// From the oldest.
  std::vector<std::string> generations;
};

/// A slice that is asked for. With no `memory`, `mig` or `vgpu` it is a whole card.
struct GpuSpec {
  std::string model;
  std::optional<Bytes> memory;
  std::optional<std::string> mig;
  GpuLimits limits;
  /// A type of vGPU, which a VM gets in place of the share.
  std::optional<std::string> vgpu;
};

/// What a size asks of a VM. catalog/sizes.toml explains each.
struct GuestRules {
  /// Empty means any.
  std::vector<std::string> operating_systems;
  std::optional<Bytes> least_disk;
  std::optional<Bytes> advised_disk;
  /// Absent means the one that goes with its kind of slice.
  std::optional<std::string> driver;
  bool has_sriov = false;
  bool always_tells_of_driver = false;
  std::vector<std::string> driver_notes;
};

enum class SizeStyle : std::uint8_t { tina, aws, ecs, own, automatic };

inline constexpr Names<SizeStyle, 5> size_style_names{{
    {SizeStyle::tina, "tina"},
    {SizeStyle::aws, "aws"},
    {SizeStyle::ecs, "ecs"},
    {SizeStyle::own, "own"},
    {SizeStyle::automatic, "automatic"},
}};

/// What a size gives an instance. Each instance keeps a copy, so the catalog may change under it.
struct Size {
  std::string name;
  SizeStyle style = SizeStyle::tina;
  int vcpus = 1;
  Bytes memory;
  std::string generation;
  int gpus = 0;
  GpuSpec gpu;
  bool needs_nvlink = false;
  bool resizable = true;
  NetworkLimits network;
  int local_disks = 0;
  /// The least that each may have.
  Bytes local_disk_size;
  GuestRules guest;

  /// Whether it decides an instance's GPUs, as an AWS-style type does and a TINA type does not.
  [[nodiscard]] bool is_fixed() const { return gpus > 0 || style == SizeStyle::aws; }
};

}  // namespace tranche
