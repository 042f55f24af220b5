#include "node/equipment.h"

#include <algorithm>

#include "device/demo.h"
#include "guard/paths.h"
#include "launch/paths.h"
#include "core/json.h"

namespace tranche::node {
namespace {

constexpr const char* guard_name = "libtranche-guard.so";
constexpr const char* preload_name = "ld.so.preload";

os::Path own_folder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

/// Where the distributions, NVIDIA's installer, its GPU Operator and GKE put it.
Result<os::Path> find_nvml(const Settings& settings) {
  for (const auto* folder : {"usr/lib/x86_64-linux-gnu/nvidia/current", "usr/lib/x86_64-linux-gnu",
                             "usr/lib64", "usr/lib", "lib64"}) {
    auto path = settings.driver_mount / folder / "libnvidia-ml.so.1";
    if (os::is_present(path)) return path;
  }
  return fail(
      Code::unavailable,
      "there is no NVIDIA driver under {}.\nInstall one, or set the chart's node.driverRoot: "
      "the GPU Operator's is /run/nvidia/driver.",
      settings.driver_root.native());
}

std::vector<device::Mount> mounts_of(const device::Driver& driver, const Settings& settings) {
  const os::Path inside = launch::driver_folder;
  const auto on_node = [&](const os::Path& path) {
    return settings.demo ? path
                         : settings.driver_root / path.lexically_relative(settings.driver_mount);
  };
  std::vector<device::Mount> mounts;
  for (const auto& file : driver.files) {
    mounts.push_back({on_node(file.source), inside / file.target, file.writable});
    // The stand-in's programs look for it there.
    if (file.target == "lib64") mounts.push_back({on_node(file.source), inside / "lib"});
  }
  for (const auto& program : driver.programs)
    mounts.push_back({on_node(program), inside / "bin" / program.filename()});
  return mounts;
}

}  // namespace

Json Edits::as_cdi(const std::string& device) const {
  Json edits;
  for (const auto& each : devices)
    edits["deviceNodes"].push_back({{"path", each.target}, {"hostPath", each.source}});
  for (const auto& each : mounts) {
    edits["mounts"].push_back(
        {{"hostPath", each.source},
         {"containerPath", each.target},
         {"options", {"bind", "nosuid", "nodev", each.writable ? "rw" : "ro"}}});
  }
  for (const auto& each : scratch_folders) {
    edits["mounts"].push_back({{"hostPath", "tmpfs"},
                               {"containerPath", each},
                               {"type", "tmpfs"},
                               {"options", {"nosuid", "nodev", "mode=1777", "size=8m"}}});
  }
  for (const auto& [name, value] : variables)
    edits["env"].push_back(fmt::format("{}={}", name, value));
  return {{"cdiVersion", "0.5.0"},
          {"kind", cdi_kind},
          {"devices", Json::array({{{"name", device}, {"containerEdits", edits}}})}};
}

Result<Equipment> Equipment::install(const Settings& settings, const Catalog& catalog) {
  Equipment it;
  it.folder_ = settings.state_folder;
  auto& driver = it.driver_;
  if (settings.demo) {
    auto demo = TRY(device::Demo::load(*settings.demo, catalog));
    // Its cards' UUIDs come of its name.
    demo.name = settings.name;
    driver = TRY(demo.install(own_folder() / "sim", it.folder_ / "demo"));
  } else {
    driver.nvml_library = TRY(find_nvml(settings));
  }
  it.nvml_ = TRY(device::Nvml::open(driver.nvml_library, catalog));
  if (!settings.demo) {
    device::find_driver_files(driver, driver.nvml_library);
    for (const auto* program : {"usr/bin/nvidia-smi", "bin/nvidia-smi"}) {
      if (const auto path = settings.driver_mount / program; os::is_present(path))
        driver.programs = {path};
    }
  }
  it.node_ = it.nvml_.node();
  it.node_.name = settings.name;
  it.node_.simulated = settings.demo.has_value();
  it.driver_mounts_ = mounts_of(driver, settings);

  auto preload = fmt::format("{}\n", launch::guard_path);
  for (const os::Path library : driver.beneath_guard)
    preload += fmt::format("{}/lib/{}\n", launch::driver_folder, library.filename().native());
  TRY(os::replace_file(it.folder_ / preload_name, preload, 0644));
  TRY(os::replace_file(it.folder_ / guard_name, TRY(os::read_file(own_folder() / guard_name)),
                       0755));
  TRY(os::make_own_folder(it.folder_ / "caps", 0755));
  return it;
}

Result<Edits> Equipment::edits_for(const std::vector<Slice>& slices) const {
  auto injection = TRY(device::injection_for(slices, node_, driver_));
  // Where NVIDIA's runtime is the default, it would add every card that the image names there.
  Edits edits{
      std::move(injection.device_nodes), driver_mounts_, {}, {{"NVIDIA_VISIBLE_DEVICES", "void"}}};
  if (!injection.memory_cap) return edits;
  const auto bytes = std::to_string(injection.memory_cap->count);
  const auto cap = folder_ / "caps" / bytes;
  if (!os::is_present(cap)) TRY(os::replace_file(cap, bytes + '\n', 0644));
  edits.mounts.insert(edits.mounts.end(), {{cap, guard::cap_path},
                                           {folder_ / guard_name, launch::guard_path},
                                           {folder_ / preload_name, "/etc/ld.so.preload"}});
  edits.scratch_folders = {guard::tally_folder};
  return edits;
}

}  // namespace tranche::node
