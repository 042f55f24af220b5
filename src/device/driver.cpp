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
  return device_folder / fmt::format("nvidia{}", minor_of ? minor_of(card) : card.minor);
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
                                const Driver& driver) {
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
    add_node(driver.node_of(node.cards[*index]));
    if (slice.partition) {
      for (const int number : slice.partition->capabilities)
        add_node(driver.node_of_capability(number));
    }
    if (slice.kind == SliceKind::share) injection.memory_cap = slice.memory;
  }
  return injection;
}

void find_driver_files(Driver& driver, const os::Path& nvml_library) {
  // Each is a file of the driver's own version, or a link to one. The container toolkit's and a
  // CUDA toolkit's libraries have like names, and other versions.
  std::error_code dangling;
  const auto real = canonical(nvml_library, dangling);
  const auto name = real.filename().native();
  const auto suffix = name.substr(std::min(name.find(".so."), name.size()));
  for (const auto& each : os::names_in(real.parent_path())) {
    const auto file = canonical(real.parent_path() / each, dangling);
    const bool is_nvidias = each.starts_with("libcuda") || each.starts_with("libnv") ||
                            each.find("_nvidia.so") != std::string::npos;
    if (!dangling && is_nvidias && file.native().ends_with(suffix))
      driver.files.push_back({file, os::Path("lib64") / each});
  }
  const auto beside = real.parent_path().parent_path() / "bin/nvidia-smi";
  if (const auto program = os::is_present(beside) ? beside : os::find_program("nvidia-smi"))
    driver.programs = {*program};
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
