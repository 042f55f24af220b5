#include "billing/prices.h"

#include <algorithm>

namespace tranche::billing {
namespace {

/// Its owner may have exchanged the size's own for a larger one.
bool is_of(const FlexibleGpu& gpu, const Size& size) {
  if (size.gpus == 0 || gpu.model != size.gpu.model) return false;
  if (size.gpu.mig) return gpu.profile == size.gpu.mig;
  if (gpu.kind == SliceKind::vgpu) return gpu.profile == size.gpu.vgpu;
  return size.gpu.memory ? gpu.memory <= *size.gpu.memory : gpu.kind == SliceKind::whole;
}

}  // namespace

bool is_of_host(std::string_view subject) {
  return std::ranges::count(host_subjects, subject) > 0;
}

bool has_host_prices(const Prices& prices) {
  return std::ranges::any_of(host_subjects,
                             [&](const char* each) { return prices.contains(each); });
}

const Price* price_at(const Prices& prices, std::string_view subject, Time time) {
  const auto dated = prices.find(subject);
  if (dated == prices.end()) return nullptr;
  const auto later = dated->second.upper_bound(time);
  if (later == dated->second.begin()) return nullptr;
  const auto& price = std::prev(later)->second;
  return price.per_hour ? &price : nullptr;
}

Credits rate_at(const Prices& prices, const Rate& rate, Time time) {
  if (rate.use == Rate::Use::free) return {};
  const auto rate_in = [&](const Price& price) {
    return rate.use == Rate::Use::reserved ? price.reserved_per_hour
                                           : price.per_hour.value_or(Credits{});
  };
  const auto part_of = [&](std::string_view subject, std::int64_t amount, std::int64_t unit) {
    const auto* price = amount > 0 ? price_at(prices, subject, time) : nullptr;
    return price == nullptr ? Credits{} : rate_in(*price) * amount / unit;
  };
  const auto for_disk = part_of(disk_subject, in_mib(rate.disk), in_mib(gib(1)));
  if (const auto* price = price_at(prices, rate.size, time))
    return for_disk +
           (rate.counts > MilliGpus{} ? rate_in(*price) * rate.nodes / rate.parts : Credits{});
  return for_disk + part_of(rate.model, rate.counts.count, gpus(1).count) +
         part_of(cpu_subject, rate.cpus.count, cpus(1).count) +
         part_of(memory_subject, in_mib(rate.memory), in_mib(gib(1)));
}

Time next_change(const Prices& prices, const Rate& rate, Time time) {
  auto next = never;
  for (const auto* subject :
       {rate.size.c_str(), rate.model.c_str(), cpu_subject, memory_subject, disk_subject}) {
    const auto dated = prices.find(subject);
    if (dated == prices.end()) continue;
    if (const auto later = dated->second.upper_bound(time); later != dated->second.end())
      next = std::min(next, later->first);
  }
  return next;
}

Rate rate_of(const Job& job, const Grant& grant) {
  const bool has_gpus = !grant.slices.empty();
  return {.project = job.spec.project,
          .user = job.spec.user,
          .model = has_gpus ? grant.slices.front().model : host_model,
          .counts = grant.gpus(),
          .size = has_gpus ? job.resources().size.value_or("") : "",
          .cpus = grant.held_cpus(),
          .memory = grant.memory,
          .disk = job.spec.container ? job.spec.container->disk : Bytes{}};
}

Rate with_part(Rate whole, const Rate& part) {
  whole.counts += part.counts;
  whole.cpus += part.cpus;
  whole.memory += part.memory;
  whole.disk += part.disk;
  ++whole.nodes;
  return whole;
}

Rate rate_of(const Instance& instance, std::span<const FlexibleGpu> gpus, bool is_running) {
  const auto& size = instance.size;
  const auto own = std::ranges::count_if(gpus, [&](const auto& gpu) { return is_of(gpu, size); });
  return {.project = instance.project,
          .user = instance.user,
          .model = host_model,
          .size = size.gpus > 0 && own >= size.gpus ? size.name : "",
          .instance = instance.id,
          .cpus = is_running ? cpus(size.vcpus) : MilliCpus{},
          .memory = is_running ? size.memory : Bytes{},
          .disk = instance.has_image() ? instance.container.disk : Bytes{}};
}

Rate rate_of(const FlexibleGpu& gpu, Rate::Use use, const State& state) {
  Rate rate{gpu.project, gpu.user, gpu.model, gpu.counts, use};
  if (gpu.state != GpuState::attaching) rate.instance = gpu.instance;
  const auto instance = state.instances.find(gpu.instance);
  if (instance != state.instances.end() && is_of(gpu, instance->second.size)) {
    rate.size = instance->second.size.name;
    rate.parts = instance->second.size.gpus;
  }
  return rate;
}

Credits rate_now(const Instance& instance, const State& state, Time now) {
  Credits sum;
  for (const auto& [holder, open_charge] : state.open_charges) {
    if (open_charge.rate.instance == instance.id)
      sum += rate_at(state.prices, open_charge.rate, now);
  }
  return sum;
}

Credits rate_of(std::span<const FlexibleGpu> gpus, Rate::Use use, const State& state, Time now) {
  Credits sum;
  for (const auto& gpu : gpus) sum += rate_at(state.prices, rate_of(gpu, use, state), now);
  return sum;
}

}  // namespace tranche::billing
