#include "device/driver.h"

#include <sys/stat.h>

#include <algorithm>

#include "core/text.h"
#include "os/log.h"
#include "os/process.h"

namespace tranche::device {
namespace {

/// NVIDIA's helper for making device nodes.
void modprobe(std::vector<std::string> arguments) {
  const auto helper = os::find_program("nvidia-modprobe");
  if (!helper) return;
  arguments.insert(arguments.begin(), *helper);
  const auto finished = os::run(arguments);
  if (!finished || finished->status != 0) log::warning("{} failed", join(arguments, " "));
}

}  // namespace

os::Path Driver::node_of(const Card& card) const {
  return device_folder / fmt::format("nvidia{}", card.minor);
}

os::Path Driver::node_of_capability(int number) const {
  return device_folder / fmt::format("nvidia-caps/nvidia-cap{}", number);
}

Result<std::vector<int>> capabilities_of(const Driver& driver, int card_minor,
                                         unsigned gpu_instance, unsigned compute_instance) {
  const auto table = TRY(os::read_file(driver.capability_table));
  const auto lines = split(table, '\n');
  std::vector<int> numbers;
  for (const auto& path : {fmt::format("gi{}", gpu_instance),
                           fmt::format("gi{}/ci{}", gpu_instance, compute_instance)}) {
    const auto name = fmt::format("gpu{}/{}/access ", card_minor, path);
    const auto line =
        std::ranges::find_if(lines, [&](auto each) { return each.starts_with(name); });
    const auto number =
        line == lines.end() ? std::nullopt : parse_integer<int>(line->substr(name.size()));
    if (!number)
      return fail(Code::unavailable, "{} has no {}", driver.capability_table.native(), trim(name));
    numbers.push_back(*number);
    if (os::is_present(driver.node_of_capability(*number))) continue;
    modprobe({"-f", fmt::format("/proc/driver/nvidia/capabilities/gpu{}/mig/{}/access", card_minor,
                                path)});
  }
  return numbers;
}

Result<Injection> injection_for(const std::vector<Slice>& slices, const Node& node,
                                const Driver& driver, const os::Path& guard) {
  Injection injection{.mounts = driver.mounts, .search_first = driver.search_first};
  const auto add_node = [&](const os::Path& path) {
    injection.device_nodes.push_back(
        {path, "/dev" / path.lexically_relative(driver.device_folder)});
  };
  for (const auto* common : {"nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset"}) {
    const auto path = driver.device_folder / common;
    if (os::is_present(path)) add_node(path);
  }
  for (const auto& slice : slices) {
    const auto index = node.index_of(slice.card);
    if (!index) return fail(Code::unavailable, "card {} has left the server", slice.card);
    add_node(driver.node_of(node.cards[*index]));
    if (slice.partition) {
      for (const int number : slice.partition->capabilities)
        add_node(driver.node_of_capability(number));
    }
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
  if (!os::is_present(driver.device_folder / "nvidia-uvm")) modprobe({"-u", "-c=0"});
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
