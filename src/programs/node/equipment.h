#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/json_fwd.h"
#include "core/result.h"
#include "device/driver.h"
#include "device/nvml.h"
#include "programs/node/settings.h"

namespace tranche::node {

/// What a container is given with its slices. Sources are the node's paths.
struct Edits {
  std::vector<device::Mount> devices;
  std::vector<device::Mount> mounts;
  /// Each gets an empty file system of its own.
  std::vector<os::Path> scratch_folders;
  std::map<std::string, std::string> variables;

  /// As a CDI file that has one device, of that name.
  [[nodiscard]] Json as_cdi(const std::string& device) const;
};

inline constexpr const char* cdi_kind = "gpu.tranche.dev/slice";

/// The node's driver, and the files of Tranche's that containers need.
class Equipment {
 public:
  /// It puts those files in the state folder, where the container runtime can reach them.
  static Result<Equipment> install(const Settings& settings, const Catalog& catalog);

  [[nodiscard]] const device::Nvml& nvml() const { return nvml_; }
  [[nodiscard]] const device::Driver& driver() const { return driver_; }
  [[nodiscard]] const Node& node() const { return node_; }

  /// For a share it writes the file that holds the cap.
  [[nodiscard]] Result<Edits> edits_for(const std::vector<Slice>& slices) const;

 private:
  device::Nvml nvml_;
  device::Driver driver_;
  Node node_;
  os::Path folder_;
  std::vector<device::Mount> driver_mounts_;
};

/// Has this program, and the others that it runs or gives to pods.
os::Path own_folder();

}  // namespace tranche::node
