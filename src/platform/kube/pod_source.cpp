#include "platform/kube/pod_source.h"

#include <algorithm>

#include "platform/kube/pods/device_assignment.h"
#include "platform/kube/pools/growth.h"

namespace tranche::kube {

using namespace std::chrono_literals;

void PodSource::follow_work(const State& state, Time now, const platform::Yield& yield) {
  const auto& cache = look_->cache;
  for (auto& job : follow_pods(cache, state, now)) yield(std::move(job));
  look_->fleet = std::make_shared<Fleet>(cache, state);
  look_->adoptions = adopt_pods(cache, *look_->fleet, state, now);
  for (auto& job : std::exchange(look_->adoptions.jobs, {})) yield(std::move(job));
  look_->nodes = look_->fleet->nodes(state);
  for (auto& job : reseat(cache, look_->nodes, state, now)) yield(std::move(job));
}

bool PodSource::follow_demand(const SchedulerInput& input, const Plan& plan,
                              const platform::Yield& yield) {
  const auto& cache = look_->cache;
  if (cache.only_watches || !look_->link->is_in_touch()) return false;
  const auto& fleet = *look_->fleet;
  const auto& state = input.state;
  const auto now = input.now;
  auto busy = busy_nodes(cache, state);
  std::erase_if(last_busy_, [&](const auto& entry) { return !cache.nodes.contains(entry.first); });
  for (const auto& site : fleet.sites()) last_busy_.try_emplace(site.node.name, now - 1ms);
  for (const auto& node : busy) last_busy_[node] = now;
  // These are not idle, and nothing keeps them from being drained.
  auto needed = reserved_nodes(input);

  bool has_changed = false;
  if (const auto began = look_->link->uptime(); began >= next_growth_) {
    auto growth = growth_for(cache, fleet, input, plan);
    next_growth_ =
        look_->link->uptime() + std::max((look_->link->uptime() - began) * rest_per_look, 250ms);
    needed.merge(growth.awaited);
    has_changed = growth.pool.has_value();
    if (growth.pool) yield(std::move(*growth.pool));
  }
  for (const auto& node : needed) last_busy_[node] = std::max(last_busy_[node], now - 1ms);

  std::vector<std::string> names;
  names.reserve(state.pools.size());
  for (const auto& [name, pool] : state.pools) names.push_back(name);
  for (const auto& name : names) {
    auto pool = state.pools.at(name);
    look_->provisioner.note_ends(pool, fleet, now);
    auto after = with_its_nodes(std::move(pool), cache, fleet, state, last_busy_, now);
    if (after == state.pools.at(name)) continue;
    after ? yield(std::move(*after)) : yield(DeletedPool{name});
    has_changed = true;
  }
  if (has_changed) look_->link->look_again();
  return has_changed;
}

}  // namespace tranche::kube
