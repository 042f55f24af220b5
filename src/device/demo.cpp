#include "device/demo.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "core/text.h"
#include "core/toml_table.h"
#include "device/driver_files.h"
#include "device/loan.h"
#include "device/mdev.h"
#include "device/pci.h"
#include "embedded/demo_toml.h"
#include "os/clock.h"
#include "os/secrets.h"
#include "programs/simdriver/machine.h"

namespace tranche::device {
namespace {

constexpr int most_cards = static_cast<int>(rm::most_devices);

/// Set aside by Linux for local use, so no driver is behind these nodes.
constexpr unsigned unused_major = 120;
constexpr unsigned capability_major = 121;
constexpr unsigned uvm_major = 122;
constexpr unsigned drm_major = 123;

std::optional<CardModel> read_model(TomlTable& row, const Catalog& catalog) {
  const auto name = row.text("model");
  const auto product = row.text("product");
  const auto memory = row.size("memory");
  if (memory && (*memory < gib(4) || *memory > gib(1024))) {
    row.reject("memory", "no card is this size.\nWrite one from 4GiB to 1TiB.");
  }
  if (!name && product && memory) return CardModel{.products = {*product}, .memory = *memory};
  const auto* known = name ? catalog.find(*name) : nullptr;
  if (known == nullptr) {
    row.reject("model", fmt::format("{}.\nChoose one of: {}.",
                                    name ? fmt::format("\"{}\" is no known model", printable(*name))
                                         : "this is missing",
                                    join(catalog.names(), ", ")));
    return std::nullopt;
  }
  auto model = *known;
  model.memory = memory.value_or(model.memory);
  if (product) model.products = {*product};
  return model;
}

MigSetting read_mig(TomlTable& row, const CardModel& model) {
  auto setting = MigSetting::named(row.text("mig").value_or("off"));
  std::vector<std::string> names;
  names.reserve(model.mig.size());
  for (const auto& each : model.mig) names.push_back(each.profile.name);
  if (setting.is_on() && names.empty()) {
    row.reject("mig", fmt::format("a {} has no MIG.\nWrite \"off\", and use shares.",
                                  printable(model.products[0])));
  } else if (setting.mode == MigSetting::Mode::fixed &&
             std::ranges::count(names, setting.profile) == 0) {
    row.reject("mig",
               fmt::format("a {} has no such profile.\nWrite \"off\", \"auto\", or one of: {}.",
                           model.name, join(names, ", ")));
  }
  return setting;
}

std::string read_device(TomlTable& row, std::size_t count) {
  const auto typed = row.text("pci");
  auto address = pci_address(typed.value_or("")).value_or("");
  if (typed && (address.empty() || count != 1))
    row.reject("pci",
               "this is one card's PCI address.\nWrite it like \"0000:3b:00.0\", with no count.");
  return address;
}

/// As NVIDIA's vGPU manager shows them.
Result<> offer_vgpus(const CardModel& model, const os::Path& device) {
  const auto& product = model.products.front();
  for (const auto series : split(model.vgpus, ' ')) {
    const auto gibibytes = parse_integer<int>(series.substr(0, series.size() - 1)).value_or(1);
    const auto folder = device / "mdev_supported_types" / fmt::format("nvidia-{}", series);
    std::error_code shows_below;
    create_directories(folder, shows_below);
    TRY(os::write_file(
        folder / "name",
        fmt::format("GRID {}-{}\n", product.substr(product.rfind(' ') + 1), series)));
    TRY(os::write_file(folder / "description",
                       fmt::format("num_heads=4, framebuffer={}M, max_instance={}\n",
                                   gibibytes * 1024, model.memory.count / gib(gibibytes).count)));
  }
  return {};
}

sim::Profile profile_of(const SimulatedProfile& simulated) {
  const auto& from = simulated.profile;
  const auto number = [](int value) { return static_cast<std::uint32_t>(value); };
  sim::Profile profile{{},
                       static_cast<std::uint64_t>(from.memory.count),
                       from.id,
                       number(from.compute_units),
                       number(from.memory_units),
                       0,
                       number(from.most_at_once),
                       number(simulated.multiprocessors)};
  fmt::format_to_n(profile.name.data(), profile.name.size() - 1, "MIG {}", from.name);
  for (const int start : from.starts) profile.starts |= 1U << start;
  return profile;
}

/// What a kernel would have logged of the Xids that the cards' fault files have raised.
std::string kernel_log_of(const sim::Machine& machine, const os::Path& faults) {
  std::string log;
  for (unsigned card = 0; card < machine.card_count; ++card) {
    const auto file = faults / std::to_string(card);
    const auto text = os::read_file(file).value_or("");
    const auto words = split(trim(text), ' ');
    if (words.size() < 2 || words[0] != "xid") continue;
    const auto age = std::filesystem::file_time_type::clock::now() - last_write_time(file);
    const auto since_boot = std::chrono::floor<std::chrono::microseconds>(os::uptime() - age);
    log += fmt::format("4,{},{},-;NVRM: Xid (PCI:0000:{:02x}:00): {}, simulated\n", card,
                       since_boot.count(), sim::pci_bus_of(card) & 0xFFU, words[1]);
  }
  return log;
}

sim::Machine machine_of(const Demo& demo) {
  sim::Machine machine{.card_count = static_cast<std::uint32_t>(demo.cards.size()), .cards = {}};
  demo.driver_version.copy(machine.driver.data(), machine.driver.size() - 1);
  for (std::uint32_t index = 0; index < machine.card_count; ++index) {
    const auto& model = demo.cards[index];
    const auto first_alike = std::ranges::find(demo.cards, model.name, &CardModel::name);
    auto& card = machine.cards.at(index);
    const auto hash = os::hash_hex(fmt::format("{} {} {}", demo.name, index, model.products[0]));
    fmt::format_to_n(card.uuid.data(), card.uuid.size() - 1, "GPU-{}-{}-{}-{}-{}",
                     hash.substr(0, 8), hash.substr(8, 4), hash.substr(12, 4), hash.substr(16, 4),
                     hash.substr(20, 12));
    model.products[0].copy(card.product.data(), card.product.size() - 1);
    demo.devices[index].copy(machine.devices.at(index).data(),
                             machine.devices.at(index).size() - 1);
    card.total_bytes = static_cast<std::uint64_t>(model.memory.count);
    card.reserved_bytes = static_cast<std::uint64_t>(model.reserved.count);
    // Against the order of the indexes, as on many real servers.
    card.minor = machine.card_count - 1 - index;
    card.numa_node = index / 4;
    card.pcie_switch = index / 2;
    card.nvlink_group =
        model.nvlink ? static_cast<std::uint32_t>(first_alike - demo.cards.begin()) + 1 : 0;
    for (const auto& each : model.mig) card.profiles.at(card.profile_count++) = profile_of(each);
  }
  return machine;
}

/// An ordinary user cannot make devices, and gets plain files.
Result<> make_node(const os::Path& path, unsigned major, unsigned minor) {
  const mode_t kind = geteuid() == 0 ? S_IFCHR : S_IFREG;
  const bool made = mknod(path.c_str(), kind, makedev(major, minor)) == 0 || errno == EEXIST;
  if (!made || chmod(path.c_str(), 0666) != 0) return os::cannot("make {}", path.native());
  return {};
}

/// As on a machine that has just booted, those of nvidia-uvm and of partitions are left for whoever
/// needs them to make. Only an ordinary user, who could not, is given them.
Result<> make_device_nodes(const sim::Machine& machine, const Driver& driver) {
  const auto& folder = driver.device_folder;
  for (unsigned card = 0; card < machine.card_count; ++card) {
    TRY(make_node(folder / fmt::format("nvidia{}", card), unused_major, card));
    const std::string real = machine.devices.at(card).data();
    const auto address =
        real.empty() ? fmt::format("0000:{:02x}:00.0", sim::pci_bus_of(card)) : real;
    for (const auto& [kind, name, minor] :
         {std::tuple("card", "card", card), std::tuple("render", "renderD", 128 + card)}) {
      const auto node = fmt::format("{}{}", name, minor);
      TRY(make_node(folder / "dri" / node, drm_major, minor));
      TRY(os::make_link("../" + node,
                        folder / fmt::format("dri/by-path/pci-{}-{}", address, kind)));
    }
  }
  TRY(make_node(folder / "nvidiactl", unused_major, 255));
  if (geteuid() != 0) TRY(make_node(folder / "nvidia-uvm", uvm_major, 0));
  return os::replace_file(
      driver.device_table,
      fmt::format("Character devices:\n{} nvidia\n{} nvidia-caps\n{} nvidia-uvm\n", unused_major,
                  capability_major, uvm_major),
      0644);
}

/// They name libraries that the stand-in does not have, which each loader passes over.
Result<> write_manifests(const os::Path& folder) {
  for (const auto& [path, text] :
       {std::pair(
            "usr/share/glvnd/egl_vendor.d/10_nvidia.json",
            R"({"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}})"),
        std::pair(
            "etc/vulkan/icd.d/nvidia_icd.json",
            R"({"file_format_version": "1.0.0", "ICD": {"library_path": "libGLX_nvidia.so.0"}})"),
        std::pair("etc/OpenCL/vendors/nvidia.icd", "libnvidia-opencl.so.1"),
        std::pair("usr/share/nvidia/nvoptix.bin", "")}) {
    std::error_code shows_below;
    create_directories((folder / path).parent_path(), shows_below);
    TRY(os::replace_file(folder / path, text, 0644));
  }
  return {};
}

/// Returns where each is. The stand-in is not in the host's ld.so.cache, so on the host each is run
/// by a script that names its folder.
Result<std::vector<os::Path>> install_programs(const os::Path& parts, const os::Path& folder) {
  constexpr const char* script = R"(#!/bin/sh
top=${0%/*}/..
LD_LIBRARY_PATH=$top/lib exec "$top/libexec/${0##*/}" "$@"
)";
  std::vector<os::Path> programs;
  for (const auto& name : os::names_in(parts / "bin")) {
    programs.push_back(folder / "libexec" / name);
    TRY(os::replace_file(programs.back(), TRY(os::read_file(parts / "bin" / name)), 0755));
    TRY(os::replace_file(folder / "bin" / name, script, 0755));
  }
  return programs;
}

/// The table of capabilities, and for an ordinary user the nodes of the cards that have MIG.
Result<> make_capabilities(const Demo& demo, const sim::Machine& machine, const Driver& driver) {
  std::string table = "config 1\nmonitor 2\n";
  for (std::size_t card = 0; card < demo.cards.size(); ++card) {
    const auto minor = machine.cards.at(card).minor;
    for (std::uint32_t id = 0; id < sim::instance_ids; ++id) {
      const auto first = sim::capability_of(minor, id);
      table += fmt::format("gpu{0}/gi{1}/access {2}\ngpu{0}/gi{1}/ci0/access {3}\n", minor, id,
                           first, first + 1);
      if (demo.cards[card].mig.empty() || geteuid() == 0) continue;
      for (const auto number : {first, first + 1}) {
        TRY(make_node(driver.node_of_capability(static_cast<int>(number)), capability_major,
                      number));
      }
    }
  }
  return os::replace_file(driver.capability_table, table, 0644);
}

}  // namespace

Result<Demo> Demo::load(const os::Path& file, const Catalog& catalog) {
  const auto text =
      file.empty() ? std::string(embedded::demo_toml) : TRY(os::read_named_file(file));
  auto table = TRY(TomlTable::parse(text, file));
  Demo demo{.name = table.text("name").value_or("demo"),
            .zone = table.text("zone"),
            .generation = table.text("generation")};
  for (auto& row : table.tables("cards")) {
    const auto model = read_model(row, catalog);
    const auto count = static_cast<std::size_t>(row.integer("count", 1, most_cards).value_or(1));
    const auto mig = read_mig(row, model.value_or(CardModel{.products = {""}}));
    const auto address = read_device(row, count);
    if (!model) continue;
    demo.cards.insert(demo.cards.end(), count, *model);
    demo.mig.insert(demo.mig.end(), count, mig);
    demo.devices.insert(demo.devices.end(), count, address);
  }
  const auto count = std::ssize(demo.cards);
  if (count == 0 || count > most_cards) {
    table.reject("cards", fmt::format("a server has 1 to {} cards, and this has {}.\nList them "
                                      "under [[cards]], with a model and a count.",
                                      most_cards, count));
  }
  demo.cpus = tranche::cpus(table.integer("cpus", 1, 4096).value_or(count * 12));
  demo.memory = table.size("memory").value_or(gib(128) * count);
  if (demo.memory < gib(1)) table.reject("memory", "this is too little.\nWrite 1GiB or more.");
  demo.driver_version = table.text("driver").value_or(demo.driver_version);
  if (branch_of(demo.driver_version) == 0 ||
      demo.driver_version.size() >= sim::Machine().driver.size())
    table.reject("driver", "this is no version.\nWrite it like \"550.54.15\".");
  TRY(table.finish());
  return demo;
}

Result<Driver> Demo::install(const os::Path& parts, const os::Path& folder) const {
  TRY(os::make_own_folder(folder, 0755));
  for (const auto* part :
       {"lib", "libexec", "bin", "dev", "dev/nvidia-caps", "dev/dri", "dev/dri/by-path", "state",
        "state/faults", "state/kernels", "state/mig"}) {
    TRY(os::make_own_folder(folder / part, 0755));
  }
  const auto library = folder / "lib/libnvidia-ml.so.1";
  TRY(os::replace_file(library, TRY(os::read_file(parts / "lib/libnvidia-ml.so.1")), 0755));
  auto programs = TRY(install_programs(parts, folder));
  TRY(write_manifests(folder));
  TRY(os::make_link("libnvidia-ml.so.1", folder / "lib/libcuda.so.1"));

  const auto machine = machine_of(*this);
  TRY(os::replace_file(folder / "state/machine",
                       {reinterpret_cast<const char*>(&machine), sizeof machine}, 0644));
  std::vector<os::Path> shared{folder / "state/memory"};
  for (unsigned card = 0; card < machine.card_count; ++card)
    shared.push_back(folder / fmt::format("state/kernels/{}", card));
  for (const auto& file : shared) {
    if (!os::is_present(file)) TRY(os::write_file(file, "", 0666));
  }

  const os::Path inside = "/run/tranche/driver";
  Driver driver{.nvml_library = library,
                .device_folder = folder / "dev",
                .capability_table = folder / "state/mig-minors",
                .device_table = folder / "state/devices",
                .mounts = {{folder / "lib", inside / "lib"},
                           {folder / "libexec", inside / "libexec"},
                           {folder / "bin", inside / "bin"},
                           {folder / "state", inside / "state", true}},
                .search_first = {"PATH=" + (inside / "bin").native(),
                                 "LD_LIBRARY_PATH=" + (inside / "lib").native()},
                .beneath_guard = {inside / "lib/libnvidia-ml.so.1"},
                .files = {{library, "lib64/libnvidia-ml.so.1"},
                          {library, "lib64/libcuda.so.1"},
                          {folder / "state", "state", true}},
                .programs = std::move(programs),
                .manifests = find_manifests(folder)};
  driver.kernel_log = folder / "state/kmsg";
  TRY(os::write_file(driver.kernel_log, kernel_log_of(machine, folder / "state/faults")));
  TRY(make_device_nodes(machine, driver));
  TRY(make_capabilities(*this, machine, driver));
  return driver;
}

Result<> Demo::survey(std::vector<Card>& found, const os::Path& folder) const {
  const auto sysfs = folder / "sys";
  os::remove_tree(sysfs);
  for (auto& card : found)
    card.passthrough.has_device = std::ranges::count(devices, address_of(card)) > 0;
  survey_passthrough(found, Driver().sysfs);
  for (auto& card : found) {
    if (card.passthrough.has_device) continue;
    const auto address = address_of(card);
    const auto is_it = [&](const CardModel& model) {
      return model.products.front() == card.product;
    };
    const auto model = std::ranges::find_if(cards, is_it);
    if (model != cards.end()) TRY(offer_vgpus(*model, PciBus(sysfs).folder_of(address)));
    card.passthrough.vgpus = MdevBus(sysfs).types_of(address);
  }
  return {};
}

}  // namespace tranche::device
