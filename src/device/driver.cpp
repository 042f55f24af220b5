#include "device/driver.h"

#include <sys/stat.h>

#include "os/log.h"
#include "os/process.h"

namespace tranche::device {

os::Path Driver::node_of(const Card& card) const {
  return device_folder / fmt::format("nvidia{}", card.minor);
}

Result<Injection> injection_for(const std::vector<Slice>& slices, const Node& node,
                                const Driver& driver, const os::Path& guard) {
  Injection injection{.mounts = driver.mounts, .search_first = driver.search_first};
  for (const auto* common : {"nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset"}) {
    const auto path = driver.device_folder / common;
    if (os::is_present(path)) injection.device_nodes.push_back(path);
  }
  for (const auto& slice : slices) {
    const auto index = node.index_of(slice.card);
    if (!index) return fail(Code::unavailable, "card {} has left the server", slice.card);
    injection.device_nodes.push_back(driver.node_of(node.cards[*index]));
    if (slice.kind == SliceKind::share) injection.memory_cap = slice.memory;
  }
  if (injection.memory_cap) {
    const os::Path inside = "/run/tranche/libtranche-guard.so";
    injection.mounts.push_back({guard, inside});
    injection.preload = driver.beneath_guard;
    injection.preload.insert(injection.preload.begin(), inside);
  }
  return injection;
}

void make_missing_nodes(const Driver& driver) {
  if (os::is_present(driver.device_folder / "nvidia-uvm")) return;
  if (const auto helper = os::find_program("nvidia-modprobe")) {
    const auto finished = os::run({*helper, "-u", "-c=0"});
    if (!finished || finished->status != 0) log::warning("nvidia-modprobe -u -c=0 failed");
  }
}

Result<> set_nodes_closed(const Driver& driver, const Node& node, bool closed) {
  for (const auto& card : node.cards) {
    const auto path = driver.node_of(card);
    if (chmod(path.c_str(), closed ? 0600 : 0666) != 0) {
      return os::cannot("{} {}", closed ? "close" : "open", path.native());
    }
  }
  return {};
}

}  // namespace tranche::device
