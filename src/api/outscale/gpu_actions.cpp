#include <array>

#include "api/outscale/exchange.h"
#include "control/instances/gpu_commands.h"
#include "control/instances/instance_lookup.h"

namespace tranche::outscale {
namespace {

using control::Draft;
using control::Snapshot;

/// Terraform replaces a GPU whose model does not read as it wrote it.
Json gpu_view(const FlexibleGpu& gpu, const Catalog& catalog) {
  Json view{
      {"FlexibleGpuId", gpu.id},
      {"ModelName", gpu.ordered_as.empty() ? catalog.outscale_name_of(gpu.model) : gpu.ordered_as},
      {"Generation", gpu.generation},
      {"SubregionName", gpu.zone},
      {"State", name_in(gpu_state_names, gpu.state)},
      {"DeleteOnVmDeletion", gpu.delete_with_instance},
      {"Tags", tags_view(gpu.tags, gpu.id, "flexible-gpu")}};
  if (!gpu.instance.empty()) view["VmId"] = gpu.instance;
  return view;
}

Json answer_with(const Exchange& call, const Draft& draft, const std::string& id) {
  return {{"FlexibleGpu", gpu_view(draft.state().gpus.at(id), *call.backend->catalog)}};
}

Result<Json> create_gpu(Exchange& call) {
  return call.change([&](Draft& draft) -> Result<Json> {
    control::GpuOrder order{.zone = call.body["SubregionName"].get<std::string>(),
                            .generation = call.text("Generation"),
                            .delete_with_instance = call.body.value("DeleteOnVmDeletion", false),
                            .ordered_as = call.body["ModelName"]};
    order.spec = TRY(call.backend->catalog->spec_of(order.ordered_as, draft.nodes()));
    TRY(call.check_subregion(order.zone, draft.nodes()));
    return answer_with(call, draft, TRY(control::allocate_gpu(draft, call.caller, order)));
  });
}

Result<Json> read_gpus(Exchange& call) {
  constexpr std::array filters{Filter{list_of("FlexibleGpuIds", Type::gpu_id), "/FlexibleGpuId"},
                               Filter{list_of("Generations"), "/Generation"},
                               Filter{list_of("ModelNames"), "/OwnName"},
                               Filter{list_of("States"), "/State"},
                               Filter{list_of("SubregionNames"), "/SubregionName"},
                               Filter{list_of("VmIds", Type::vm_id), "/VmId"},
                               Filter{{"DeleteOnVmDeletion", Type::flag}, "/DeleteOnVmDeletion"},
                               Filter{list_of("Tags", Type::object)}};
  auto views = Json::array();
  call.backend->service->read([&](const Snapshot& snapshot) {
    for (const auto& [id, gpu] : snapshot.state().gpus) {
      if (!control::may_see(call.caller, snapshot.state(), gpu)) continue;
      views.emplace_back(gpu_view(gpu, *call.backend->catalog))["OwnName"] = gpu.model;
    }
  });
  // Any name of a model finds it.
  if (const auto names = "/Filters/ModelNames"_json_pointer; call.body.contains(names)) {
    for (auto& name : call.body[names]) {
      if (name.is_string()) name = call.backend->catalog->canonical_name(name.get<std::string>());
    }
  }
  views = TRY(call.filtered(views, filters));
  for (auto& view : views) view.erase("OwnName");
  for (auto tag : call.body.value("/Filters/Tags"_json_pointer, Json::array())) {
    TRY(call.check(tag,
                   std::array<Field, 4>{{{"Key"}, {"Value"}, {"ResourceId"}, {"ResourceType"}}}));
  }
  return Json{{"FlexibleGpus", views}};
}

Result<Json> read_catalog(Exchange& call) {
  return call.backend->service->read([&](const Snapshot& snapshot) {
    const auto& node = snapshot.node();
    auto views = Json::array();
    for (const auto& offer : call.backend->catalog->offers(snapshot.nodes())) {
      const auto& [most_vcpus, most_memory, generations] = offer.limits;
      views.push_back(
          {{"ModelName", offer.outscale_name},
           {"Generations", generations.empty() ? std::vector{node.generation} : generations},
           {"MaxCpu", most_vcpus.value_or(node.cpus.count / 1000)},
           {"MaxRam", in_mib(most_memory.value_or(node.memory)) / 1024},
           {"VRam", in_mib(offer.outscale_memory)}});
    }
    return Json{{"FlexibleGpuCatalog", views}};
  });
}

Result<Json> link(Exchange& call) {
  return call.change([&](Draft& draft) -> Result<Json> {
    const auto gpu = TRY(call.find_gpu(draft.state(), call.body["FlexibleGpuId"]));
    TRY(control::attach_gpu(draft, call.caller, gpu.id,
                            TRY(call.find_vm(draft.state(), call.body["VmId"])).id));
    return Json::object();
  });
}

template <Result<> (*Command)(Draft&, const Caller&, const std::string&)>
Result<Json> with_its_id(Exchange& call) {
  return call.change([&](Draft& draft) -> Result<Json> {
    TRY(Command(draft, call.caller,
                TRY(call.find_gpu(draft.state(), call.body["FlexibleGpuId"])).id));
    return Json::object();
  });
}

Result<Json> update_gpu(Exchange& call) {
  return call.change([&](Draft& draft) -> Result<Json> {
    const auto gpu = TRY(call.find_gpu(draft.state(), call.body["FlexibleGpuId"]));
    TRY(control::set_delete_with_instance(
        draft, call.caller, gpu.id,
        call.body.value("DeleteOnVmDeletion", gpu.delete_with_instance)));
    return answer_with(call, draft, gpu.id);
  });
}

}  // namespace

std::vector<Action> gpu_actions() {
  constexpr auto id = required("FlexibleGpuId", Type::gpu_id);
  constexpr Field goes_with_vm{"DeleteOnVmDeletion", Type::flag};
  return {{"CreateFlexibleGpu",
           create_gpu,
           {required("ModelName"), required("SubregionName"), {"Generation"}, goes_with_vm}},
          {"ReadFlexibleGpus", read_gpus, {{"Filters", Type::object}}},
          {"ReadFlexibleGpuCatalog", read_catalog, {}, true},
          {"LinkFlexibleGpu", link, {id, required("VmId", Type::vm_id)}},
          {"UnlinkFlexibleGpu", with_its_id<control::detach_gpu>, {id}},
          {"UpdateFlexibleGpu", update_gpu, {id, goes_with_vm}},
          {"DeleteFlexibleGpu", with_its_id<control::release_gpu>, {id}}};
}

}  // namespace tranche::outscale
