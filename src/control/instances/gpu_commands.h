#pragma once

#include <optional>
#include <string>

#include "control/round/draft.h"

namespace tranche::control {

// The life of a flexible GPU. docs/guides/flexible-gpus.md has its table of states.

struct GpuOrder {
  GpuSpec spec;
  std::optional<std::string> project;
  /// Absent means any that has room.
  std::optional<std::string> zone;
  /// Absent means the model's oldest.
  std::optional<std::string> generation;
  bool delete_with_instance = false;
  std::string ordered_as;
};

/// Returns its id.
Result<std::string> allocate_gpu(Draft& draft, const Caller& caller, const GpuOrder& order);
Result<> attach_gpu(Draft& draft, const Caller& caller, const std::string& id,
                    const std::string& instance_name);
Result<> detach_gpu(Draft& draft, const Caller& caller, const std::string& id);
Result<> release_gpu(Draft& draft, const Caller& caller, const std::string& id);
Result<> set_delete_with_instance(Draft& draft, const Caller& caller, const std::string& id,
                                  bool goes);

/// Allocates the GPUs that come with a stopped instance's size, and attaches them. If
/// `fewer_will_do`, it stops without failing where quota or capacity does.
Result<> add_gpus_of_size(Draft& draft, const Instance& instance, bool fewer_will_do);

/// Whether an instance of that size may have a GPU of that model.
Result<> check_suits(const Size& size, const FlexibleGpu& gpu);

/// The one that is named, or else all of them.
Result<std::vector<std::string>> zones_to_try(const std::optional<std::string>& named,
                                              std::span<const Node> nodes);

/// The GPU once it has left its instance.
FlexibleGpu unlinked(FlexibleGpu gpu);

}  // namespace tranche::control
