#include "scheduler/preemption/pause_memory_budget.h"

#include <algorithm>

namespace tranche {

Bytes least_memory_to_resume(const Job& job, Bytes in_use, const NodeRoom& room) {
  if (!job.status.attempt) return {};
  const auto& attempt = *job.status.attempt;
  const auto& grant = attempt.grant;
  if (job.resources().memory || job.is_instance_run() || grant.slices.empty()) return grant.memory;
  const auto usual = mib(in_mib(room.memory_for_defaults) * grant.gpus().count /
                         std::max(room.node->all_gpus(), gpus(1)).count);
  const auto used = std::max(in_use, attempt.usage.memory.value_or(Bytes{}));
  return std::min(grant.memory, std::max({usual / 2, used * 2, least_job_memory}));
}

Bytes PauseMemoryBudget::least_to_resume(const Job& job, const Footprint& footprint) const {
  const auto& node = cluster_->nodes()[cluster_->node_named(job.granted()->node)];
  return least_memory_to_resume(
      job, footprint.on_host, {.node = &node, .memory_for_defaults = memory_for_defaults_of(node)});
}

void PauseMemoryBudget::Memory::count_paused(Bytes least_to_resume, Bytes size) {
  free_soon -= size;
  not_paused -= size;
  most_to_resume = std::max(most_to_resume, left_of(least_to_resume, size));
}

PauseMemoryBudget::PauseMemoryBudget(const SchedulerInput& input, const Plan& plan)
    : cluster_(&input.cluster) {
  for (const auto& node : cluster_->nodes())
    nodes_.push_back({node.memory, node.memory, node.memory, {}, node.cpus});
  for (const auto& eviction : plan.evictions) evicted_.insert(eviction.job);
  for (const auto& [id, job] : input.state.jobs) {
    if (job.status.attempt && !job.status.outcome) count(job, *job.status.attempt);
  }
  const auto arrive = [&](const Grant& grant, Bytes more) {
    memory_for(grant).free_now -= more;
    memory_for(grant).free_soon -= more;
  };
  for (const auto& start : plan.starts) {
    arrive(start.grant, start.grant.memory);
    memory_for(start.grant).cpus_soon -= start.grant.held_cpus();
  }
  for (const auto id : plan.resumptions) {
    const auto& job = input.state.jobs.at(id);
    const auto memory =
        plan.lowered_memory.contains(id) ? plan.lowered_memory.at(id) : job.granted()->memory;
    arrive(*job.granted(), left_of(memory, job.status.attempt.value_or(Attempt{}).host_memory()));
  }
  for (const auto& awaited : plan.awaited) {
    nodes_[awaited.node].free_soon -= awaited.host.memory;
    nodes_[awaited.node].cpus_soon -= awaited.host.cpus;
    recut_.insert(awaited.recuts.begin(), awaited.recuts.end());
  }
}

void PauseMemoryBudget::count(const Job& job, const Attempt& attempt) {
  auto& memory = memory_for(attempt.grant);
  memory.free_now -= attempt.host_memory();
  if (job.status.stop || evicted_.contains(job.id)) return;
  memory.cpus_soon -= attempt.grant.held_cpus();
  if (attempt.pause && attempt.pause->step != Pause::Step::resuming) {
    const auto& footprint = attempt.pause->footprint;
    memory.count_paused(least_to_resume(job, footprint),
                        footprint.keeps_host ? attempt.host_memory() : attempt.pause->size);
  } else {
    memory.free_soon -= attempt.host_memory();
  }
}

Result<> PauseMemoryBudget::take(const Job& job, const Footprint& footprint) {
  if (!job.status.attempt) return {};
  if (recut_.contains(job.id)) {
    return fail(Code::insufficient_capacity,
                "its partition had to be cut differently, and it could resume on no other.");
  }
  const auto& grant = job.status.attempt->grant;
  const auto held = job.status.attempt->host_memory();
  const auto size =
      std::max(footprint.on_host + footprint.on_cards, footprint.keeps_host ? held : Bytes{});
  auto& memory = memory_for(grant);
  auto after = memory;
  if (!evicted_.contains(job.id)) after.free_soon += held;
  if (footprint.keeps_host && evicted_.contains(job.id)) {
    after.cpus_soon -= grant.held_cpus();
    if (after.cpus_soon < MilliCpus{}) {
      return fail(Code::insufficient_capacity,
                  "its pod would keep its {} CPUs, and those are needed too.",
                  to_text(grant.held_cpus()));
    }
  }
  after.free_now -= left_of(size, held);
  after.count_paused(least_to_resume(job, footprint), size);

  const auto short_by =
      std::max({size > held ? Bytes{} - after.free_now : Bytes{}, Bytes{} - after.free_soon,
                after.most_to_resume - after.not_paused});
  if (short_by > Bytes{}) {
    return fail(Code::insufficient_capacity,
                "it would hold {} of host memory, which is {} more than there is room for.\nTry "
                "again when other jobs have ended: tranche status",
                to_text(mib(in_mib(size))), to_text(mib(in_mib(short_by) + 1)));
  }
  memory = after;
  return {};
}

}  // namespace tranche
