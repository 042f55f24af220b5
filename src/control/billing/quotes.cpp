#include "control/billing/quotes.h"

#include "billing/prices.h"
#include "scheduler/capacity/room.h"

namespace tranche::control {

std::optional<Credits> quote(const Request& request, const SchedulerInput& input) {
  const bool pays_for_host = billing::has_host_prices(input.state.prices);
  if (input.state.prices.empty() || (request.resources.gpus == 0 && !pays_for_host))
    return Credits{};
  Shapes shapes(input.cluster);
  const auto& shape = shapes.of(request);
  if (!shape) return std::nullopt;
  Credits most;
  for (const auto& option : shape->options) {
    const auto& kind = input.cluster.kinds()[option.kind];
    const auto& node = input.cluster.nodes()[kind.nodes.back()];
    const auto host =
        NodeRoom{.node = &node, .memory_for_defaults = memory_for_defaults_of(node)}.full_host(
            *shape, option);
    const Rate rate{.model = kind.model,
                    .counts = option.gpus(),
                    .size = option.count > 0 ? request.resources.size.value_or("") : "",
                    .cpus = host.cpus,
                    .memory = host.memory};
    most = std::max(most, billing::rate_at(input.state.prices, rate, input.now));
  }
  return most * request.placement.nodes.value_or(1);
}

std::optional<MilliGpus> counts_of(const Request& request, const NodeIndex& cluster) {
  MilliGpus most;
  if (request.resources.gpus == 0) return most;
  Shapes shapes(cluster);
  const auto& shape = shapes.of(request);
  if (!shape) return std::nullopt;
  for (const auto& option : shape->options) most = std::max(most, option.cost());
  return most * request.placement.nodes.value_or(1);
}

Request request_for(const Size& size) {
  return {.resources = {.gpus = size.gpus,
                        .gpu_memory = size.gpu.memory,
                        .mig = size.gpu.mig,
                        .vgpu = size.gpu.memory ? std::nullopt : size.gpu.vgpu,
                        .size = size.name},
          .placement = {.gpu_model = size.gpu.model}};
}

std::optional<Credits> quote(const Size& size, const SchedulerInput& input) {
  auto request = request_for(size);
  if (!billing::has_host_prices(input.state.prices)) return quote(request, input);
  if (size.gpus == 0) request.placement = {};
  request.resources.cpus = cpus(size.vcpus);
  request.resources.memory = size.memory;
  return quote(request, input);
}

std::optional<Credits> quote(const Job& job, const SchedulerInput& input) {
  if (!job.status.attempt) {
    const Rate of_disk{.disk = job.spec.container ? job.spec.container->disk : Bytes{}};
    const auto price = quote(job.spec.request, input);
    return price ? *price + billing::rate_at(input.state.prices, of_disk, input.now) * job.nodes()
                 : price;
  }
  return billing::rate_at(input.state.prices, billing::rate_of(job, job.status.attempt->grant),
                          job.status.outcome ? job.status.outcome->at : input.now) *
         job.nodes();
}

}  // namespace tranche::control
