#include <algorithm>
#include <array>
#include <set>

#include "api/outscale/exchange.h"
#include "control/instances/images.h"
#include "control/instances/instance_commands.h"
#include "core/text.h"
#include "model/projects/quota.h"
#include "os/secrets.h"

namespace tranche::outscale {
namespace {

using control::Snapshot;

Result<Json> read_types(Exchange& call) {
  constexpr std::array filters{Filter{list_of("VmTypeNames"), "/VmTypeName"},
                               Filter{list_of("Gpus", Type::integer), "/Gpu"},
                               Filter{list_of("VcoreCounts", Type::integer), "/VcoreCount"},
                               Filter{list_of("MemorySizes", Type::number), "/MemorySize"},
                               Filter{list_of("VolumeCounts", Type::integer), "/VolumeCount"},
                               Filter{list_of("VolumeSizes", Type::integer), "/VolumeSize"},
                               Filter{list_of("Eths", Type::integer), "/Eth"},
                               Filter{list_of("EphemeralsTypes"), "/EphemeralsType"},
                               Filter{{"BsuOptimized", Type::flag}, "/BsuOptimized"}};
  auto views = Json::array();
  for (const auto& [size, facts] : call.backend->service->read(
           [&](const Snapshot& snapshot) { return call.backend->sizes->all(snapshot.nodes()); })) {
    views.push_back(
        {{"VmTypeName", size.style == SizeStyle::aws ? without_prefix(size.name) : size.name},
         {"VcoreCount", size.vcpus},
         {"MemorySize", static_cast<double>(in_mib(size.memory)) / 1024},
         {"Gpu", size.gpus},
         {"Eth", 1},
         {"MaxPrivateIps", 1},
         {"VolumeCount", size.local_disks},
         {"BsuOptimized", false}});
    if (size.local_disks > 0)
      views.back().update(
          {{"VolumeSize", in_mib(size.local_disk_size) / 1024}, {"EphemeralsType", "ssd"}});
  }
  return call.page("VmTypes", TRY(call.filtered(views, filters)), "VmTypeName");
}

Json image_view(const Image& image, const std::string& description) {
  return {{"ImageId", image.id},
          {"ImageName", image.reference},
          {"Description", description},
          {"State", "available"},
          {"Architecture", "x86_64"},
          {"AccountId", account_of("")},
          {"AccountAlias", "Tranche"},
          {"CreationDate", to_text(image.pulled_at)},
          {"ImageType", "machine"},
          {"RootDeviceName", "/dev/sda1"},
          {"RootDeviceType", "bsu"},
          {"ProductCodes", Json::array({"0001"})},
          {"BlockDeviceMappings", Json::array()},
          {"Tags", Json::array()}};
}

Result<Json> read_images(Exchange& call) {
  constexpr std::array filters{Filter{list_of("ImageIds", Type::image_id), "/ImageId"},
                               Filter{list_of("ImageNames"), "/ImageName"},
                               Filter{list_of("States"), "/State"},
                               Filter{list_of("Architectures"), "/Architecture"},
                               Filter{list_of("AccountIds"), "/AccountId"},
                               Filter{list_of("AccountAliases"), "/AccountAlias"},
                               Filter{list_of("Descriptions"), "/Description"},
                               Filter{list_of("TagKeys")},
                               Filter{list_of("TagValues")},
                               Filter{list_of("Tags")}};
  auto views = Json::array(
      {image_view({sandbox_image, "sandbox"}, "The server's own system, as your user")});
  call.backend->service->read([&](const Snapshot& snapshot) {
    for (const auto& [id, image] : snapshot.state().images) {
      if (control::may_see(call.caller, snapshot.state(), image))
        views.push_back(
            image_view(image, image.guest ? "A VM with " + image.guest->os : "A container"));
    }
  });
  return call.page("Images", TRY(call.filtered(views, filters)), "ImageId");
}

/// "eu-west-2" for "eu-west-2a". A zone of any other form is its own region.
std::string region_of(const std::string& zone) {
  const bool has_letter = zone.size() > 1 && zone.find_last_of("0123456789") == zone.size() - 2;
  return zone.substr(0, zone.size() - (has_letter ? 1 : 0));
}

Result<Json> read_subregions(Exchange& call) {
  constexpr std::array filters{Filter{list_of("SubregionNames"), "/SubregionName"},
                               Filter{list_of("RegionNames"), "/RegionName"},
                               Filter{list_of("States"), "/State"}};
  std::set<std::string> zones;
  call.backend->service->read([&](const Snapshot& snapshot) {
    for (const auto& node : snapshot.nodes()) zones.insert(node.zone);
  });
  auto views = Json::array();
  for (const auto& zone : zones) {
    views.push_back({{"SubregionName", zone},
                     {"RegionName", region_of(zone)},
                     {"State", "available"},
                     {"LocationCode", zone}});
  }
  return call.page("Subregions", TRY(call.filtered(views, filters)), "SubregionName");
}

Json quotas_of(const Caller& caller, const Snapshot& snapshot) {
  const auto& state = snapshot.state();
  const auto& project = state.projects.at(caller.only_project.value_or(""));
  std::int64_t vms = 0;
  std::int64_t cores = 0;
  Bytes memory;
  for (const auto& [id, instance] : state.instances) {
    if (instance.state != InstanceState::terminated && instance.user == caller.name) ++vms;
    if (instance.project != project.name || !instance.run) continue;
    cores += instance.size.vcpus;
    memory += instance.size.memory;
  }
  const auto whole = [](MilliGpus amount) { return (amount.count + 999) / 1000; };
  const auto gpus = whole(Entitlements(state, snapshot.node().all_gpus()).of(project).quota);
  const auto quota = [&](const char* name, const char* what, std::int64_t most, std::int64_t used) {
    return Json{{"Name", name},
                {"MaxValue", most},
                {"UsedValue", used},
                {"QuotaCollection", "Compute"},
                {"ShortDescription", what},
                {"Description", what},
                {"AccountId", account_of(project.name)},
                {"QuotaType", "global"}};
  };
  // To Outscale's clients, 0 is no limit.
  return Json::array({quota("gpu_limit", "GPU Limit", gpus == 0 ? -1 : gpus,
                            whole(holdings(state)[project.name].total())),
                      quota("vm_limit", "VM Limit", control::most_instances_of_a_user, vms),
                      quota("core_limit", "Core Limit", 0, cores),
                      quota("memory_limit", "Memory Limit", 0, in_mib(memory) / 1024)});
}

Result<Json> read_quotas(Exchange& call) {
  constexpr std::array filters{Filter{list_of("QuotaNames"), "/Name"},
                               Filter{list_of("QuotaTypes"), "/QuotaType"},
                               Filter{list_of("Collections"), "/QuotaCollection"},
                               Filter{list_of("ShortDescriptions"), "/ShortDescription"}};
  const auto all = quotas_of(call.caller, *call.backend->service->snapshot());
  auto answer = TRY(call.page("QuotaTypes", TRY(call.filtered(all, filters)), "Name"));
  auto& quotas = answer["QuotaTypes"];
  for (auto& each : quotas) each.erase("QuotaType");
  if (!quotas.empty()) quotas = Json::array({{{"QuotaType", "global"}, {"Quotas", quotas}}});
  return answer;
}

Result<Tags> tags_in(Exchange& call) {
  constexpr std::size_t longest = 255;
  Tags tags;
  for (auto& tag : call.body["Tags"]) {
    TRY(call.check(tag, std::array{required("Key"), required("Value")}));
    const std::string key = tag["Key"];
    tags[key] = tag["Value"];
    if (key.empty() || characters_in(key) > longest || characters_in(tags[key]) > longest) {
      return call.refuse(faults::bad_value,
                         "a tag's Key has 1 to 255 characters, and its Value at most 255.");
    }
  }
  return tags;
}

Result<Tags> tags_of(Exchange& call, const State& state, const std::string& id) {
  if (id.starts_with("i-")) return TRY(call.find_vm(state, id)).tags;
  if (id.starts_with("key-")) return TRY(call.find_key_pair(state, &KeyPair::id, id)).tags;
  return TRY(call.find_gpu(state, id)).tags;
}

/// A tag is deleted only if its value is the one given, or none is.
template <bool Deletes>
Result<Json> change_tags(Exchange& call) {
  const auto tags = TRY(tags_in(call));
  return call.change([&](control::Draft& draft) -> Result<Json> {
    for (const std::string id : call.body["ResourceIds"]) {
      auto present = TRY(tags_of(call, draft.state(), id));
      std::map<std::string, std::optional<std::string>> edits;
      for (const auto& [key, value] : tags) {
        if (!Deletes) edits[key] = value;
        if (Deletes && (value.empty() || present[key] == value)) edits[key] = std::nullopt;
      }
      TRY(control::tag(draft, call.caller, id, edits));
    }
    return Json::object();
  });
}

}  // namespace

std::string account_of(const std::string& project) {
  return fmt::format(
      "{:012}", parse_integer<std::uint64_t>(os::hash_hex(project).substr(0, 12), 16).value_or(0) %
                    1'000'000'000'000);
}

std::vector<Action> account_actions() {
  const std::vector of_tags{list_of("ResourceIds", Type::resource_id, true),
                            list_of("Tags", Type::object, true)};
  return {{"ReadVmTypes", read_types, paged(), true},   {"ReadImages", read_images, paged()},
          {"ReadSubregions", read_subregions, paged()}, {"ReadQuotas", read_quotas, paged()},
          {"CreateTags", change_tags<false>, of_tags},  {"DeleteTags", change_tags<true>, of_tags}};
}

}  // namespace tranche::outscale
