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
  if (const auto* price = price_at(prices, rate.size, time)) return rate_in(*price) / rate.parts;
  const auto* price = price_at(prices, rate.model, time);
  return price == nullptr ? Credits{} : rate_in(*price) * rate.counts.count / gpus(1).count;
}

Time next_change(const Prices& prices, const Rate& rate, Time time) {
  auto next = never;
  for (const auto* subject : {&rate.size, &rate.model}) {
    const auto dated = prices.find(*subject);
    if (dated == prices.end()) continue;
    if (const auto later = dated->second.upper_bound(time); later != dated->second.end())
      next = std::min(next, later->first);
  }
  return next;
}

Rate rate_of(const Job& job, const Grant& grant) {
  return {job.spec.project, job.spec.user,     grant.slices.front().model,
          grant.counts(),   Rate::Use::active, job.resources().size.value_or("")};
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
