#include "device/driver.h"

#include <algorithm>

#include "core/text.h"
#include "device/nodes.h"

namespace tranche::device {

os::Path Driver::node_of(const Card& card) const {
  return device_folder / fmt::format("nvidia{}", present_minor_of(card));
}

os::Path Driver::node_of_capability(int number) const {
  return device_folder / fmt::format("nvidia-caps/nvidia-cap{}", number);
}

Result<Injection> injection_for(const std::vector<Slice>& slices, const Node& node,
                                const Driver& driver) {
  if (!slices.empty()) TRY(make_missing_nodes(driver));
  Injection injection;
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
    add_node(TRY(ensure_node_of(driver, node.cards[*index])));
    if (slice.partition) {
      for (const int number : slice.partition->capabilities)
        add_node(driver.node_of_capability(number));
    } else {
      // They are of the whole card, and a partition does no graphics.
      for (const auto& path : drm_nodes_of(driver, node.cards[*index])) add_node(path);
    }
    if (slice.kind == SliceKind::share) injection.memory_cap = slice.memory;
  }
  return injection;
}

Bytes managed_memory_in(std::string_view maps) {
  Bytes mapped;
  for (const auto line : split(maps, '\n')) {
    if (line.find("nvidia-uvm") == std::string_view::npos) continue;
    const auto range = split(line.substr(0, line.find(' ')), '-');
    if (range.size() != 2) continue;
    mapped.count += parse_integer<std::int64_t>(range[1], 16).value_or(0) -
                    parse_integer<std::int64_t>(range[0], 16).value_or(0);
  }
  return mapped;
}

std::string process_named(int pid, std::string_view program) {
  return fmt::format("pid {} ({})", pid, printable(program.empty() ? "unknown" : program));
}

std::vector<std::string> holders_of(const os::Path& device_node) {
  std::vector<std::string> names;
  for (const auto& name : os::names_in("/proc")) {
    const auto pid = parse_integer<int>(name);
    if (!pid || *pid == getpid()) continue;
    const auto folder = os::Path("/proc") / name;
    const auto is_the_node = [&](const std::string& fd) {
      std::error_code gone;
      return read_symlink(folder / "fd" / fd, gone) == device_node;
    };
    if (std::ranges::any_of(os::names_in(folder / "fd"), is_the_node)) {
      names.push_back(process_named(*pid, trim(os::read_file(folder / "comm").value_or(""))));
    }
  }
  return names;
}

}  // namespace tranche::device
