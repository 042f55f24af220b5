#include "api/routes/offered_sizes.h"
#include "api/views/numbers.h"

namespace tranche::api {
namespace {

Json gibibytes(Bytes bytes) {
  return thousandths(in_mib(bytes) * 1000 / 1024);
}

Json size_view(const OfferedSize& offered) {
  const auto& [size, facts] = offered.listed;
  const auto& trial = offered.trial;
  const auto if_any = [](std::int64_t count, const Json& value) {
    return count > 0 ? value : Json();
  };
  return {
      {"name", size.name},
      {"style", name_in(size_style_names, size.style)},
      {"family", text_or_null(facts.family)},
      {"vcpus", size.vcpus},
      {"memory_gib", gibibytes(size.memory)},
      {"generation", size.generation},
      {"gpus", size.gpus},
      {"gpu_model", if_any(size.gpus, size.gpu.model)},
      {"gpu_memory_gib", if_any(facts.memory_per_gpu.count, gibibytes(facts.memory_per_gpu))},
      {"is_share", size.gpu.memory.has_value()},
      {"mig", or_null(size.gpu.mig)},
      {"vgpu", or_null(size.gpu.vgpu)},
      {"nvlink", size.needs_nvlink},
      {"resizable", size.resizable && size.local_disks == 0},
      {"bandwidth_gbps", if_any(size.network.megabits, thousandths(size.network.megabits))},
      {"assured_bandwidth_gbps", or_null(facts.assured_gbps)},
      {"packets_per_second", if_any(size.network.packets, size.network.packets)},
      {"nic_queues", or_null(size.network.queues)},
      {"local_disks", size.local_disks},
      {"local_disk_gib", if_any(size.local_disks, gibibytes(size.local_disk_size))},
      {"least_system_disk_gib", or_null(size.guest.least_disk, gibibytes)},
      {"advised_system_disk_gib", or_null(size.guest.advised_disk, gibibytes)},
      {"hypervisor", text_or_null(facts.hypervisor)},
      {"fp32_tflops", or_null(facts.fp32_tflops)},
      {"fp64_tflops", or_null(facts.fp64_tflops)},
      {"tensor_tflops", or_null(facts.tensor_tflops)},
      {"operating_systems", size.guest.operating_systems},
      {"graphics_apis", facts.graphics_apis},
      {"features", facts.features},
      {"purposes", facts.purposes},
      {"software", facts.software},
      {"credits_per_hour", or_null(offered.per_hour, exact)},
      {"may_run", offered.may_run},
      {"available", trial.has_value()},
      {"why_not",
       trial ? Json() : Json(trial.error().message.substr(0, trial.error().message.find('\n')))}};
}

Result<SizeSearch> search_in(const Call& call) {
  SizeSearch search{call.parameter("for"), call.parameter("graphics_api")};
  if (const auto text = call.parameter("min_gpu_memory"))
    search.least_gpu_memory = TRY(about("min_gpu_memory", parse_size(*text)));
  if (const auto text = call.parameter("min_tflops")) {
    search.least_tflops =
        static_cast<double>(TRY(about("min_tflops", parse_thousandths(*text)))) / 1000;
  }
  return search;
}

Result<http::Response> list_sizes(const Call& call) {
  auto views = Json::array();
  for (const auto& size :
       TRY(offered_sizes(call, call.parameter("project"), TRY(search_in(call))))) {
    if (size.trial || call.parameter("available") != "true") views.push_back(size_view(size));
  }
  return json_response(views);
}

}  // namespace

std::vector<Route> size_routes() {
  return {{"listSizes", list_sizes}};
}

}  // namespace tranche::api
