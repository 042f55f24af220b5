// A variable would replace the image's own, and a device plugin cannot run ldconfig. So the
// driver's libraries are mounted in the loader's default folders.

#include "programs/node/equipment.h"

#include <algorithm>

#include "core/json.h"
#include "device/demo.h"
#include "device/driver_files.h"
#include "device/nodes.h"
#include "launch/paths.h"
#include "os/log.h"
#include "programs/guard/paths.h"

namespace tranche::node {
namespace {

constexpr const char* guard_name = "libtranche-guard.so";
constexpr const char* preload_name = "ld.so.preload";

Result<os::Path> nvml_of(const Settings& settings) {
  if (auto library = device::find_nvml(settings.driver_mount)) return *library;
  return fail(
      Code::unavailable,
      "there is no NVIDIA driver under {}.\nInstall one, or set the chart's node.driverRoot: "
      "the GPU Operator's is /run/nvidia/driver.",
      settings.driver_root.native());
}

/// Each file is under /usr/local/nvidia, and also where any image looks with no setting of its own.
/// A variable would replace the image's, and a device plugin cannot have `ldconfig` run.
std::vector<device::Mount> mounts_of(const device::Driver& driver, const Settings& settings) {
  const os::Path inside = launch::driver_folder;
  const auto on_node = [&](const os::Path& path) {
    return settings.demo ? path
                         : settings.driver_root / path.lexically_relative(settings.driver_mount);
  };
  std::vector<device::Mount> mounts;
  for (const auto& file : driver.files) {
    mounts.push_back({on_node(file.source), inside / file.target, file.writable});
    if (file.target.parent_path() != "lib64") continue;
    // Debian's loader searches the first, and Red Hat's the second.
    for (const os::Path folder : {"/usr/lib/x86_64-linux-gnu", "/usr/lib64"})
      mounts.push_back({on_node(file.source), folder / file.target.filename()});
  }
  for (const auto& program : driver.programs) {
    for (const auto& folder : {inside / "bin", os::Path("/usr/bin")})
      mounts.push_back({on_node(program), folder / program.filename()});
  }
  for (const auto& manifest : driver.manifests)
    mounts.push_back({on_node(manifest.source), manifest.target});
  return mounts;
}

}  // namespace

os::Path own_folder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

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
    driver.nvml_library = TRY(nvml_of(settings));
  }
  it.nvml_ = TRY(device::Nvml::open(driver.nvml_library, catalog));
  if (!settings.demo) device::find_driver_files(driver, settings.driver_mount, driver.nvml_library);
  // Each grant tries again, and fails with the reason.
  if (const auto made = settings.only_watches ? Result<>() : make_missing_nodes(driver); !made)
    log::warning("{}", made.error().message);
  it.node_ = it.nvml_.node();
  it.node_.name = settings.name;
  it.node_.simulated = settings.demo.has_value();
  it.driver_mounts_ = mounts_of(driver, settings);

  auto preload = fmt::format("{}\n", launch::guard_path);
  for (const os::Path library : driver.beneath_guard)
    preload += fmt::format("{}/lib64/{}\n", launch::driver_folder, library.filename().native());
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
  // Triton, under torch.compile, looks for libcuda only in the loader's cache and in variables.
  edits.variables["TRITON_LIBCUDA_PATH"] = fmt::format("{}/lib64", launch::driver_folder);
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
