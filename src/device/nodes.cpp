#include "device/nodes.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "core/text.h"
#include "device/driver_files.h"
#include "device/pci.h"
#include "os/log.h"
#include "os/process.h"

namespace tranche::device {
namespace {

constexpr int modeset_minor = 254;
constexpr int control_minor = 255;

/// Runs a program of the system that has the driver. It returns false if there is no such program.
bool run_beside(const Driver& driver, const char* name, std::vector<std::string> arguments) {
  const auto program = driver.root ? find_program_in(*driver.root, name) : std::nullopt;
  if (!program) return false;
  // By its usual name, since modprobe is a link to a program that goes by what it is called.
  arguments.insert(arguments.begin(), {os::find_program("env").value_or("env"),
                                       fmt::format("PATH={}", os::system_path), name});
  if (*driver.root != "/") arguments.insert(arguments.begin() + 2, {"chroot", *driver.root});
  const auto finished = os::run(arguments);
  if (!finished || finished->status != 0) log::warning("{} failed", join(arguments, " "));
  return true;
}

/// Absent unless the module is loaded.
std::optional<unsigned> major_of(const Driver& driver, const std::string& module) {
  const auto table = os::read_file(driver.device_table).value_or("");
  for (const auto line : split(table, '\n')) {
    // Drivers before 550 register the cards as nvidia-frontend.
    const auto words = split(line, ' ');
    if (words.size() == 2 && (words[1] == module || words[1] == module + "-frontend"))
      return parse_integer<unsigned>(words[0]);
  }
  return std::nullopt;
}

Result<> make_if_missing(const Driver& driver, const char* module, const os::Path& path,
                         int minor) {
  if (os::is_present(path)) return {};
  const auto major = major_of(driver, module);
  if (!major)
    return fail(Code::unavailable, "there is no {}, and {} is not loaded", path.native(), module);
  mkdir(path.parent_path().c_str(), 0755);
  const auto number = makedev(*major, static_cast<unsigned>(minor));
  if ((mknod(path.c_str(), S_IFCHR, number) != 0 && errno != EEXIST) ||
      chmod(path.c_str(), 0666) != 0)
    return os::cannot("make {}", path.native());
  return {};
}

Result<> make_uvm_nodes(const Driver& driver) {
  const auto path = driver.device_folder / "nvidia-uvm";
  if (os::is_present(path)) return {};
  // NVIDIA's helper is setuid, so it serves a server that is not root too.
  if (!run_beside(driver, "nvidia-modprobe", {"-u", "-c=0"}))
    run_beside(driver, "modprobe", {"nvidia-uvm"});
  // Vulkan needs that module too, and CUDA does not.
  run_beside(driver, "nvidia-modprobe", {"-m"});
  TRY(make_if_missing(driver, "nvidia-uvm", path, 0));
  // Only profilers need it.
  (void)make_if_missing(driver, "nvidia-uvm", driver.device_folder / "nvidia-uvm-tools", 1);
  return {};
}

}  // namespace

Result<> make_missing_nodes(const Driver& driver) {
  if (driver.root && os::is_present(driver.sysfs / "module/nvidia_modeset"))
    (void)make_if_missing(driver, "nvidia", driver.device_folder / "nvidia-modeset", modeset_minor);
  return make_uvm_nodes(driver)
      .and_then([&] {
        return make_if_missing(driver, "nvidia", driver.device_folder / "nvidiactl", control_minor);
      })
      .map_error([](Error error) {
        error.message += ", so CUDA cannot start.\nOn that machine, run: sudo modprobe nvidia-uvm";
        return error;
      });
}

Result<os::Path> ensure_node_of(const Driver& driver, const Card& card) {
  auto path = driver.node_of(card);
  TRY(make_if_missing(driver, "nvidia", path, driver.present_minor_of(card)));
  return path;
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
    const auto node = driver.node_of_capability(*number);
    if (os::is_present(node)) continue;
    run_beside(driver, "nvidia-modprobe",
               {"-f", fmt::format("/proc/driver/nvidia/capabilities/gpu{}/mig/{}/access",
                                  card_minor, path)});
    TRY(make_if_missing(driver, "nvidia-caps", node, *number));
  }
  return numbers;
}

std::vector<os::Path> drm_nodes_of(const Driver& driver, const Card& card) {
  const auto folder = driver.device_folder / "dri";
  std::vector<os::Path> nodes;
  for (const auto* kind : {"card", "render"}) {
    std::error_code none;
    const auto link = folder / fmt::format("by-path/pci-{}-{}", address_of(card), kind);
    const auto name = read_symlink(link, none).filename();
    if (!none && os::is_present(folder / name)) nodes.push_back(folder / name);
  }
  return nodes;
}

std::vector<os::Path> rdma_nodes() {
  const os::Path folder = "/dev/infiniband";
  std::vector<os::Path> nodes;
  for (const auto& name : os::names_in(folder)) {
    // The rest are for managing the fabric.
    if (!name.starts_with("uverbs") && name != "rdma_cm") continue;
    if (struct stat status{}; stat((folder / name).c_str(), &status) == 0 &&
                              S_ISCHR(status.st_mode) && (status.st_mode & S_IWOTH) != 0)
      nodes.push_back(folder / name);
  }
  return nodes;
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
