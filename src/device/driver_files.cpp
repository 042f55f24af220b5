#include "device/driver_files.h"

#include <algorithm>
#include <array>
#include <deque>

#include "os/process.h"

namespace tranche::device {
namespace {

/// Debian has some of the libraries in each of the first two. The last is Talos's, before 1.13.
constexpr std::array library_folders{"usr/lib/x86_64-linux-gnu/nvidia/current",
                                     "usr/lib/x86_64-linux-gnu", "usr/lib64", "lib64",
                                     "usr/local/glibc/usr/lib"};

bool has_nvidias_name(const std::string& library) {
  return library.starts_with("libcuda") || library.starts_with("libnv") ||
         library.find("_nvidia.so") != std::string::npos;
}

void add_once(std::vector<Mount>& mounts, const os::Path& source, const os::Path& target) {
  if (std::ranges::count(mounts, target, &Mount::target) == 0) mounts.push_back({source, target});
}

}  // namespace

std::optional<os::Path> resolved_in(const os::Path& root, const os::Path& path) {
  constexpr int most_links = 40;
  const auto relative = path.lexically_relative(root);
  std::deque<os::Path> ahead(relative.begin(), relative.end());
  os::Path inside = "/";
  for (int links = 0; !ahead.empty() && links <= most_links;) {
    const auto next = (inside / ahead.front()).lexically_normal();
    ahead.pop_front();
    std::error_code is_no_link;
    const auto target = read_symlink(root / next.relative_path(), is_no_link);
    if (is_no_link) inside = next;
    links += is_no_link ? 0 : 1;
    ahead.insert(ahead.begin(), target.begin(), target.end());
  }
  auto file = root / inside.relative_path();
  return ahead.empty() && os::is_present(file) ? std::optional(file) : std::nullopt;
}

std::optional<os::Path> find_nvml(const os::Path& root) {
  for (const auto* folder : library_folders) {
    if (auto file = resolved_in(root, root / folder / "libnvidia-ml.so.1")) return file;
  }
  // Last, since many systems keep their 32-bit libraries there.
  return resolved_in(root, root / "usr/lib/libnvidia-ml.so.1");
}

std::optional<os::Path> find_program_in(const os::Path& root, const char* name) {
  for (const auto* folder : {"usr/bin", "bin", "usr/sbin", "sbin", "usr/local/bin"}) {
    if (auto file = resolved_in(root, root / folder / name)) return file;
  }
  return std::nullopt;
}

void find_driver_files(Driver& driver, const os::Path& root, const os::Path& nvml_library) {
  driver.root = root;
  const auto nvml = resolved_in(root, nvml_library).value_or(nvml_library);
  const auto name = nvml.filename().native();
  const auto version = name.substr(std::min(name.find(".so."), name.size()));
  std::vector folders{nvml.parent_path()};
  for (const auto* usual : library_folders) {
    if (const auto folder = resolved_in(root, root / usual)) folders.push_back(*folder);
  }
  for (const auto& folder : folders) {
    for (const auto& each : os::names_in(folder)) {
      const auto file = has_nvidias_name(each) ? resolved_in(root, folder / each) : std::nullopt;
      // The container toolkit's and a CUDA toolkit's libraries have like names, and other versions.
      // Those that join EGL to a window system are the driver's, and have versions of their own.
      if (file && (file->native().ends_with(version) || each.starts_with("libnvidia-egl-")))
        add_once(driver.files, *file, os::Path("lib64") / each);
    }
  }
  auto program = resolved_in(root, nvml.parent_path().parent_path() / "bin/nvidia-smi");
  if (!program) program = find_program_in(root, "nvidia-smi");
  if (!program && root == "/") program = os::find_program("nvidia-smi");
  if (program) driver.programs = {*program};
  driver.manifests = find_manifests(root);
}

std::vector<Mount> find_manifests(const os::Path& root) {
  std::vector<Mount> manifests;
  for (const auto& [folder, place] :
       {std::pair("glvnd/egl_vendor.d", "/usr/share"),
        std::pair("egl/egl_external_platform.d", "/usr/share"), std::pair("nvidia", "/usr/share"),
        std::pair("vulkan/icd.d", "/etc"), std::pair("vulkan/implicit_layer.d", "/etc"),
        std::pair("OpenCL/vendors", "/etc")}) {
    for (const auto* prefix : {"etc", "usr/local/share", "usr/share", "."}) {
      const auto found = resolved_in(root, root / prefix / folder);
      if (!found) continue;
      for (const auto& name : os::names_in(*found)) {
        const bool is_wanted = std::string_view(folder) == "nvidia"
                                   ? name == "nvoptix.bin"
                                   : name.find("nvidia") != std::string::npos;
        if (const auto file = is_wanted ? resolved_in(root, *found / name) : std::nullopt)
          add_once(manifests, *file, os::Path(place) / folder / name);
      }
    }
  }
  return manifests;
}

}  // namespace tranche::device
