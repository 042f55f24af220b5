#include "control/billing/quotes.h"

#include "billing/prices.h"
#include "scheduler/placement/shape.h"

namespace tranche::control {

std::optional<Credits> quote(const Request& request, const SchedulerInput& input) {
  if (request.resources.gpus == 0 || input.state.prices.empty()) return Credits{};
  Shapes shapes(input.cluster);
  const auto& shape = shapes.of(request);
  if (!shape) return std::nullopt;
  Credits most;
  for (const auto& option : shape->options) {
    const Rate rate{.model = input.cluster.kinds()[option.kind].model,
                    .counts = option.counts * option.count,
                    .size = request.resources.size.value_or("")};
    most = std::max(most, billing::rate_at(input.state.prices, rate, input.now));
  }
  return most;
}

std::optional<MilliGpus> counts_of(const Request& request, const NodeIndex& cluster) {
  MilliGpus most;
  if (request.resources.gpus == 0) return most;
  Shapes shapes(cluster);
  const auto& shape = shapes.of(request);
  if (!shape) return std::nullopt;
  for (const auto& option : shape->options) most = std::max(most, option.counts * option.count);
  return most;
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
  return quote(request_for(size), input);
}

std::optional<Credits> quote(const Job& job, const SchedulerInput& input) {
  if (!job.status.attempt || job.status.attempt->grant.slices.empty())
    return quote(job.spec.request, input);
  return billing::rate_at(input.state.prices, billing::rate_of(job, job.status.attempt->grant),
                          job.status.outcome ? job.status.outcome->at : input.now);
}

}  // namespace tranche::control
