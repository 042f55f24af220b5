#include "catalog/size_file.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "core/toml_table.h"

namespace tranche {
namespace {

template <typename Field, typename Value>
void set_if_given(Field& field, std::optional<Value> value) {
  if (value) field = std::move(*value);
}

template <typename Value>
void set_if_given(std::optional<Value>& field, std::optional<Value> value) {
  if (value) field = std::move(value);
}

void read_facts(TomlTable& row, SizeFacts& facts) {
  set_if_given(facts.hypervisor, row.text("hypervisor"));
  set_if_given(facts.memory_per_gpu, row.size("memory_per_gpu"));
  set_if_given(facts.assured_gbps, row.number("assured_bandwidth_gbps"));
  set_if_given(facts.fp32_tflops, row.number("fp32_tflops"));
  set_if_given(facts.fp64_tflops, row.number("fp64_tflops"));
  set_if_given(facts.tensor_tflops, row.number("tensor_tflops"));
  set_if_given(facts.graphics_apis, row.texts("graphics_apis"));
  set_if_given(facts.features, row.texts("features"));
  set_if_given(facts.purposes, row.texts("purposes"));
  set_if_given(facts.software, row.texts("software"));
}

void read_guest_rules(TomlTable& row, GuestRules& rules) {
  set_if_given(rules.operating_systems, row.texts("operating_systems"));
  for (auto& each : row.texts("more_operating_systems").value_or(std::vector<std::string>()))
    rules.operating_systems.push_back(std::move(each));
  set_if_given(rules.least_disk, row.size("least_system_disk"));
  set_if_given(rules.advised_disk, row.size("advised_system_disk"));
  set_if_given(rules.driver, row.text("guest_driver"));
  set_if_given(rules.has_sriov, row.flag("sriov"));
  set_if_given(rules.always_tells_of_driver, row.flag("always_tell_of_driver"));
  set_if_given(rules.driver_notes, row.texts("driver_notes"));
  if (rules.driver && rules.driver != "grid" && rules.driver != "datacenter")
    row.reject("guest_driver", "there is no such driver.\nWrite \"datacenter\" or \"grid\".");
}

/// A key that the row lacks leaves things as they are.
void read_into(ListedSize& listed, TomlTable& row, const Catalog& models) {
  auto& size = listed.size;
  set_if_given(size.vcpus, row.integer("vcpus", 1, 4096));
  set_if_given(size.memory, row.size("memory"));
  set_if_given(size.generation, row.text("generation"));
  set_if_given(size.gpus, row.integer("gpus", 0, 64));
  set_if_given(size.gpu.memory, row.size("gpu_memory"));
  set_if_given(size.gpu.vgpu, row.text("vgpu"));
  set_if_given(size.network.queues, row.integer("nic_queues", 1, 256));
  set_if_given(size.needs_nvlink, row.flag("nvlink"));
  set_if_given(size.resizable, row.flag("resizable"));
  set_if_given(size.network.packets, row.integer("packets_per_second", 0, 1'000'000'000));
  set_if_given(size.local_disks, row.integer("local_disks", 0, 64));
  set_if_given(size.local_disk_size, row.size("local_disk_size"));
  if (const auto model = row.text("gpu_model")) size.gpu.model = models.canonical_name(*model);
  if (const auto profile = row.text("mig")) size.gpu.mig = profile_name(*profile);
  if (const auto gbps = row.number("bandwidth_gbps"))
    size.network.megabits = std::llround(std::ceil(*gbps * 1000 - 1e-6));
  read_guest_rules(row, size.guest);
  read_facts(row, listed.facts);
}

void check_whole(const Size& size, TomlTable& row) {
  if (size.vcpus == 0 || size.memory < mib(64)) {
    row.reject(size.vcpus == 0 ? "vcpus" : "memory",
               "a size needs vcpus, and 64MiB of memory or more.\nWrite both.");
  } else if (size.gpus > 0 && size.gpu.model.empty()) {
    row.reject("gpu_model", "this is missing.\nName the model of its GPUs: tranche gpu catalog");
  } else if (size.gpu.mig && (size.gpus != 1 || size.gpu.memory || size.gpu.vgpu)) {
    row.reject("mig",
               "a size has one partition, and no share with it.\nWrite gpus = 1, and no gpu_memory "
               "or vgpu.");
  } else if (size.gpu.memory && (size.gpus == 0 || *size.gpu.memory < mib(1))) {
    row.reject("gpu_memory", "this is the size of each GPU, from 1MiB up.\nWrite gpus too.");
  }
}

bool is_good_name(std::string_view name) {
  return !name.empty() && name.size() <= 63 && !name.starts_with("tinav") &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.+") ==
             std::string_view::npos;
}

/// Null, with the mistake recorded, if the name will not do.
ListedSize* entry_for(std::vector<ListedSize>& sizes, const std::string& name, TomlTable& row) {
  const auto is_it = [&](const ListedSize& each) { return answers_to(each.size, name); };
  if (std::ranges::count_if(sizes, is_it) > 1) {
    row.reject("name", fmt::format("two sizes are called {0}.\nWrite ecs:{0} or aws:{0}.", name));
    return nullptr;
  }
  if (const auto found = std::ranges::find_if(sizes, is_it); found != sizes.end()) return &*found;
  const auto bare = without_prefix(name);
  const auto style =
      bare == name ? SizeStyle::own : value_in(size_style_names, name.substr(0, name.find(':')));
  if (!is_good_name(bare) || !style || style == SizeStyle::tina || style == SizeStyle::automatic) {
    row.reject("name",
               "this cannot name a size.\nUse up to 63 letters, digits, dots and dashes that do "
               "not start with tinav.");
    return nullptr;
  }
  return &sizes.emplace_back(Size{.name = std::string(bare), .style = *style, .vcpus = 0});
}

}  // namespace

bool answers_to(const Size& size, std::string_view name) {
  const auto bare = without_prefix(size.name);
  return name == bare || name == fmt::format("{}:{}", name_in(size_style_names, size.style), bare);
}

Result<> SizeFiles::read(std::string_view text, const std::string& source, const Catalog& models) {
  auto file = TRY(TomlTable::parse(text, source));
  for (auto& row : file.tables("families")) {
    const auto name = row.text("name").value_or("");
    if (name.empty()) row.reject("name", "this is missing.\nName the family.");
    auto& family =
        families.try_emplace(lowercase(name), ListedSize{{.vcpus = 0}, {name}}).first->second;
    read_into(family, row, models);
    for (auto& each : sizes) {
      if (each.facts.family == family.facts.family) read_into(each, row, models);
    }
  }
  for (auto& row : file.tables("sizes")) {
    const auto name = lowercase(trim(row.text("name").value_or("")));
    if (row.flag("hidden").value_or(false)) {
      std::erase_if(sizes, [&](const ListedSize& each) { return answers_to(each.size, name); });
      hidden.push_back(name);
      continue;
    }
    ListedSize unusable;
    auto* entry = entry_for(sizes, name, row);
    if (entry == nullptr) entry = &unusable;
    if (const auto named = row.text("family")) {
      const auto family = families.find(lowercase(*named));
      if (family == families.end()) {
        row.reject("family", "there is no such family.\nDescribe it under [[families]].");
      } else if (family->second.facts.family != entry->facts.family) {
        const auto before = std::exchange(*entry, family->second);
        entry->size.name = before.size.name;
        entry->size.style = before.size.style;
      }
    }
    read_into(*entry, row, models);
    check_whole(entry->size, row);
  }
  return file.finish();
}

}  // namespace tranche
