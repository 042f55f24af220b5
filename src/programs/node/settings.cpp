#include "programs/node/settings.h"

#include <algorithm>

#include "core/toml_table.h"
#include "os/process.h"

namespace tranche::node {

Result<Settings> Settings::load(const os::Path& file) {
  auto table = TRY(TomlTable::parse(TRY(os::read_named_file(file)), file));
  Settings it{.name = os::environment_variable("TRANCHE_NODE")};
  if (it.name.empty()) {
    return fail(
        Code::invalid_argument,
        "TRANCHE_NODE is not set.\nSet it to the name of the node, as the Helm chart does.");
  }
  it.own_space = table.text("namespace").value_or(it.own_space);
  it.jobs_space = table.text("jobs_namespace").value_or(it.jobs_space);
  it.trees = table.texts("trees").value_or(it.trees);
  it.local_disks = table.texts("local_disks").value_or(it.local_disks);
  for (const auto& disk : it.local_disks) {
    if (!disk.starts_with("/dev/") || std::ranges::count(it.local_disks, disk) > 1)
      table.reject(
          "local_disks",
          fmt::format("{} is not under /dev, or is listed twice.\nName each block device once.",
                      disk));
  }
  it.only_watches = table.flag("watch_only").value_or(false);
  for (const auto& [key, path] :
       {std::pair("state_dir", &it.state_folder), std::pair("kubelet_dir", &it.kubelet_folder),
        std::pair("device_plugins_dir", &it.device_plugins_folder),
        std::pair("cdi_dir", &it.cdi_folder), std::pair("driver_root", &it.driver_root)}) {
    *path = table.text(key).value_or(*path);
  }
  it.demo = table.text("demo");
  it.may_change_mig_mode = table.flag("change_mig_mode").value_or(false);
  it.reads_cdi = table.flag("containerd_reads_cdi").value_or(false);
  it.has_dra = table.flag("dra").value_or(true);
  it.reboot = table.texts("reboot").value_or(it.reboot);
  it.retest_after = table.duration("retest_after").value_or(it.retest_after);
  it.metrics = table.text("metrics");
  TRY(table.finish());
  return it;
}

}  // namespace tranche::node
