#pragma once

// Finds the files of NVIDIA's driver, wherever a distribution, NVIDIA's installer, its GPU Operator
// or GKE has put them. `root` is where the system that has the driver is seen: "/" on one server.

#include <optional>

#include "device/driver.h"

namespace tranche::device {

/// The file that `path` leads to if `root` is taken for "/", even by links that are absolute.
/// Absent if there is none. Both `path` and the result start with `root`.
std::optional<os::Path> resolved_in(const os::Path& root, const os::Path& path);

std::optional<os::Path> find_nvml(const os::Path& root);

/// Looks in the folders of programs.
std::optional<os::Path> find_program_in(const os::Path& root, const char* name);

/// Fills in `root`, `files`, `programs` and `manifests`.
void find_driver_files(Driver& driver, const os::Path& root, const os::Path& nvml_library);

/// Those through which EGL, Vulkan, OpenCL and OptiX find the driver, each with its place in an
/// image.
std::vector<Mount> find_manifests(const os::Path& root);

}  // namespace tranche::device
