#include "device/demo.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "core/text.h"
#include "core/toml_table.h"
#include "embedded/demo_toml.h"
#include "os/secrets.h"
#include "simdriver/machine.h"

namespace tranche::device {
namespace {

constexpr int most_cards = static_cast<int>(rm::most_devices);

/// Set aside by Linux for local use, so no driver is behind these nodes.
constexpr unsigned unused_major = 120;

std::optional<CardModel> read_model(TomlTable& row, const Catalog& catalog) {
  const auto name = row.text("model");
  const auto product = row.text("product");
  const auto memory = row.size("memory");
  if (const auto mig = lowercase(row.text("mig").value_or("off")); mig != "off" && mig != "auto") {
    row.reject("mig", "Tranche does not cut MIG partitions.\nWrite \"off\", and use shares.");
  }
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

sim::Machine machine_of(const Demo& demo) {
  sim::Machine machine{.card_count = static_cast<std::uint32_t>(demo.cards.size()), .cards = {}};
  for (std::uint32_t index = 0; index < machine.card_count; ++index) {
    const auto& model = demo.cards[index];
    const auto first_alike = std::ranges::find(demo.cards, model.name, &CardModel::name);
    auto& card = machine.cards.at(index);
    const auto hash = os::hash_hex(fmt::format("{} {} {}", demo.name, index, model.products[0]));
    fmt::format_to_n(card.uuid.data(), card.uuid.size() - 1, "GPU-{}-{}-{}-{}-{}",
                     hash.substr(0, 8), hash.substr(8, 4), hash.substr(12, 4), hash.substr(16, 4),
                     hash.substr(20, 12));
    model.products[0].copy(card.product.data(), card.product.size() - 1);
    card.total_bytes = static_cast<std::uint64_t>(model.memory.count);
    card.reserved_bytes = static_cast<std::uint64_t>(model.reserved.count);
    // Against the order of the indexes, as on many real servers.
    card.minor = machine.card_count - 1 - index;
    card.numa_node = index / 4;
    card.pcie_switch = index / 2;
    card.nvlink_group =
        model.nvlink ? static_cast<std::uint32_t>(first_alike - demo.cards.begin()) + 1 : 0;
  }
  return machine;
}

/// An ordinary user cannot make devices, and gets plain files.
Result<> make_node(const os::Path& path, unsigned minor) {
  const mode_t kind = geteuid() == 0 ? S_IFCHR : S_IFREG;
  const bool made = mknod(path.c_str(), kind, makedev(unused_major, minor)) == 0 || errno == EEXIST;
  if (!made || chmod(path.c_str(), 0666) != 0) return os::cannot("make {}", path.native());
  return {};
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
    if (model) demo.cards.insert(demo.cards.end(), count, *model);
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
  TRY(table.finish());
  return demo;
}

Result<Driver> Demo::install(const os::Path& parts, const os::Path& folder) const {
  TRY(os::make_own_folder(folder, 0755));
  for (const auto* part : {"lib", "bin", "dev", "state", "state/faults"}) {
    TRY(os::make_own_folder(folder / part, 0755));
  }
  for (const auto* part : {"lib/libnvidia-ml.so.1", "bin/nvidia-smi", "bin/gpu-fill"}) {
    TRY(os::replace_file(folder / part, TRY(os::read_file(parts / part)), 0755));
  }
  TRY(os::make_link("libnvidia-ml.so.1", folder / "lib/libcuda.so.1"));

  const auto machine = machine_of(*this);
  TRY(os::replace_file(folder / "state/machine",
                       {reinterpret_cast<const char*>(&machine), sizeof machine}, 0644));
  if (!os::is_present(folder / "state/memory")) {
    TRY(os::write_file(folder / "state/memory", "", 0666));
  }
  for (unsigned minor = 0; minor < machine.card_count; ++minor) {
    TRY(make_node(folder / fmt::format("dev/nvidia{}", minor), minor));
  }
  TRY(make_node(folder / "dev/nvidia-uvm", 254));
  TRY(make_node(folder / "dev/nvidiactl", 255));

  const os::Path inside = "/run/tranche/driver";
  return Driver{.nvml_library = folder / "lib/libnvidia-ml.so.1",
                .device_folder = folder / "dev",
                .mounts = {{folder / "lib", inside / "lib"},
                           {folder / "bin", inside / "bin"},
                           {folder / "state", inside / "state", true}},
                .search_first = {"PATH=" + (inside / "bin").native(),
                                 "LD_LIBRARY_PATH=" + (inside / "lib").native()},
                .beneath_guard = {inside / "lib/libnvidia-ml.so.1"}};
}

}  // namespace tranche::device
