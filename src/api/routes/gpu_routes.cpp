#include <algorithm>

#include "api/bodies/orders.h"
#include "api/views/numbers.h"
#include "api/views/views.h"
#include "billing/bookkeeper.h"
#include "control/auth/access.h"
#include "control/instances/instance_lookup.h"
#include "control/round/carry_out.h"

namespace tranche::api {
namespace {

using control::Draft;
using control::Snapshot;

Json gpu_view(const FlexibleGpu& gpu, const State& state, const Call& call) {
  Json view{{"id", gpu.id},
            {"model", gpu.model},
            {"state", name_in(gpu_state_names, gpu.state)},
            {"instance", text_or_null(gpu.instance)},
            {"instance_name",
             gpu.instance.empty() ? Json() : Json(state.instances.at(gpu.instance).name)},
            {"project", gpu.project},
            {"user", gpu.user},
            {"kind", name_in(slice_kind_names, gpu.kind)},
            {"memory_mib", in_mib(gpu.memory)},
            {"profile", or_null(gpu.profile)},
            {"gpus", amount(gpu.counts)},
            {"card", text_or_null(gpu.card)},
            {"in_use", billing::user_of(gpu, state) != nullptr},
            {"zone", gpu.zone},
            {"generation", gpu.generation},
            {"delete_with_instance", gpu.delete_with_instance},
            {"tags", gpu.tags},
            {"created_at", to_text(gpu.created_at)},
            {"may_change", control::own_gpu(call.caller, state, gpu.id).has_value()},
            {"simulated", call.backend->simulated()}};
  add_rates(view, {&gpu, 1}, state);
  return view;
}

Result<Json> view_in(const Call& call, const State& state, const std::string& id) {
  return gpu_view(TRY(control::find_gpu(call.caller, state, id)), state, call);
}

Result<http::Response> change_gpu(
    const Call& call, const std::function<Result<>(Draft&, const std::string&)>& command) {
  return json_response(
      TRY(control::carry_out(*call.backend->service, call.audit, [&](Draft& draft) -> Result<Json> {
        TRY(command(draft, call.names.at(0)));
        return view_in(call, draft.state(), call.names.at(0));
      })));
}

Result<http::Response> allocate(const Call& call) {
  const auto order = TRY(gpu_order_in(call));
  call.backend->look_at_cards();
  const auto view =
      TRY(control::carry_out(*call.backend->service, call.audit, [&](Draft& draft) -> Result<Json> {
        return view_in(call, draft.state(), TRY(control::allocate_gpu(draft, call.caller, order)));
      }));
  return json_response(view, 201);
}

Result<http::Response> list_gpus(const Call& call) {
  const auto project = call.parameter("project");
  const auto snapshot = call.snapshot();
  const auto& state = snapshot->state();
  if (project) TRY(control::project_for(call.caller, state, *project));
  std::vector<const FlexibleGpu*> found;
  for (const auto& [id, gpu] : state.gpus) {
    if (control::may_see(call.caller, state, gpu) && project.value_or(gpu.project) == gpu.project)
      found.push_back(&gpu);
  }
  std::ranges::stable_sort(found, {}, &FlexibleGpu::created_at);
  auto views = Json::array();
  for (const auto* gpu : found) views.push_back(gpu_view(*gpu, state, call));
  return json_response(views);
}

Result<http::Response> get_gpu(const Call& call) {
  return json_response(TRY(view_in(call, call.snapshot()->state(), call.names.at(0))));
}

Result<http::Response> update_gpu(const Call& call) {
  return change_gpu(call, [&](Draft& draft, const std::string& id) {
    return control::set_delete_with_instance(draft, call.caller, id,
                                             call.body["delete_with_instance"]);
  });
}

Result<http::Response> attach(const Call& call) {
  return change_gpu(call, [&](Draft& draft, const std::string& id) {
    return control::attach_gpu(draft, call.caller, id, call.body["instance"]);
  });
}

Result<http::Response> detach(const Call& call) {
  return change_gpu(call, [&](Draft& draft, const std::string& id) {
    return control::detach_gpu(draft, call.caller, id);
  });
}

Result<http::Response> release(const Call& call) {
  TRY(control::carry_out(*call.backend->service, call.audit, [&](Draft& draft) {
    return control::release_gpu(draft, call.caller, call.names.at(0));
  }));
  return json_response({{"id", call.names.at(0)}});
}

Result<http::Response> read_catalog(const Call& call) {
  auto views = Json::array();
  for (const auto& offer : call.read([&](const Snapshot& snapshot) {
         return call.backend->catalog->offers(snapshot.nodes());
       })) {
    views.push_back({{"model", offer.model},
                     {"outscale_name", offer.outscale_name},
                     {"memory_mib", in_mib(offer.memory)},
                     {"max_vcpus", or_null(offer.limits.most_vcpus)},
                     {"max_memory_gib", or_null(offer.limits.most_memory,
                                                [](Bytes most) { return in_mib(most) / 1024; })},
                     {"generations", offer.limits.generations},
                     {"cards", offer.cards},
                     {"vgpus", offer.vgpus}});
  }
  return json_response(views);
}

}  // namespace

std::vector<Route> gpu_routes() {
  return {{"allocateGpu", allocate}, {"listGpus", list_gpus},         {"getGpu", get_gpu},
          {"updateGpu", update_gpu}, {"attachGpu", attach},           {"detachGpu", detach},
          {"releaseGpu", release},   {"readGpuCatalog", read_catalog}};
}

}  // namespace tranche::api
