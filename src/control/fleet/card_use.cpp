#include "control/fleet/card_use.h"

#include <algorithm>

namespace tranche::control {
namespace {

/// The driver's own structures, which it puts down to no process.
constexpr Bytes background_use = mib(64);

/// The driver's figure for a process is above what the guard can see: by 8 MiB, on an H200.
constexpr Bytes slack_of_job = mib(48);
constexpr Bytes slack_of_process = mib(16);

/// In use, and neither a listed process's nor a job's managed memory.
Bytes unexplained(const CardSample& card) {
  Bytes managed;
  for (const auto& process : card.processes) {
    if (!process.attempt.empty()) managed += process.managed.value_or(Bytes{});
  }
  return left_of(card.unattributed(), managed);
}

}  // namespace

std::vector<CardCondition> conditions_from(const Sample& sample, const Sample& before) {
  std::vector<CardCondition> conditions;
  for (std::size_t index = 0; index < sample.size(); ++index) {
    const auto& card = sample[index];
    auto& condition = conditions.emplace_back(card.fault, Bytes{});
    condition.awaits_tenants = card.awaits_tenants;
    for (const auto& process : card.processes) {
      if (!process.attempt.empty()) continue;
      condition.outside += process.memory;
      for (const auto& each : card.partitions) {
        if (each.instance == process.instance) condition.outside_slots |= each.partition.slots;
      }
    }
    // Each partition keeps some for itself.
    if (card.mig) continue;
    const auto lasting =
        std::min(unexplained(card), unexplained(before.empty() ? card : before[index]));
    if (lasting > background_use + slack_of_process * std::ssize(card.processes))
      condition.outside += lasting;
  }
  return conditions;
}

Bytes memory_used_by(const std::string& attempt, const CardSample& card) {
  Bytes plain;
  Bytes managed;
  Bytes of_others;
  auto its_at_least = card.unattributed();
  for (const auto& process : card.processes) {
    if (process.attempt == attempt) {
      plain += process.memory;
      managed += process.managed.value_or(Bytes{});
    } else {
      of_others += process.memory;
      its_at_least = left_of(its_at_least, process.managed.value_or(its_at_least));
    }
  }
  // Memory that two processes share may be in the figure of each.
  return std::min(plain + std::min(managed, its_at_least), left_of(card.used, of_others));
}

std::optional<std::string> find_overuse(const Job& job, const Node& node, const Sample& sample) {
  if (job.held() == nullptr) return std::nullopt;
  return find_overuse(job.attempt_id(), job.held()->slices, node, sample);
}

std::optional<std::string> find_overuse(const std::string& attempt,
                                        const std::vector<Slice>& slices, const Node& node,
                                        const Sample& sample) {
  for (std::size_t index = 0; index < sample.size(); ++index) {
    const auto processes =
        std::ranges::count(sample[index].processes, attempt, &GpuProcess::attempt);
    if (processes == 0) continue;
    const auto used = memory_used_by(attempt, sample[index]);
    const auto slice = std::ranges::find(slices, node.cards[index].uuid, &Slice::card);
    if (slice == slices.end()) {
      return fmt::format(
          "it held {} on card {}, which it was not given.\nAsk for more cards with --gpus.",
          to_text(used), index);
    }
    if (slice->kind == SliceKind::share &&
        used > slice->memory + slack_of_job + slack_of_process * processes) {
      return fmt::format(
          "it held {} MiB of GPU memory, and its share is {} MiB. Managed memory, and calls that "
          "go round libc, count too.\nAsk for more with --gpu-memory, or for a whole card.",
          in_mib(used), in_mib(slice->memory));
    }
  }
  return std::nullopt;
}

std::optional<int> utilization_of(const Job& job, const Slice& slice, const CardSample& card) {
  if (slice.kind == SliceKind::whole) return card.utilization_percent;
  if (slice.kind == SliceKind::share) {
    const auto attempt = job.attempt_id();
    if (card.mean_by_attempt.contains(attempt)) return card.mean_by_attempt.at(attempt);
    const bool is_absent = std::ranges::count(card.processes, attempt, &GpuProcess::attempt) == 0;
    return is_absent && card.times_processes ? std::optional(0) : std::nullopt;
  }
  const auto partition =
      std::ranges::find(card.partitions, job.attempt_id(), &PartitionSample::attempt);
  return partition != card.partitions.end() ? partition->utilization_percent : std::nullopt;
}

Load load_of(const Job& job, const Slice& slice, const Node& node, const Sample& sample) {
  const auto index = node.index_of(slice.card);
  if (!index || *index >= sample.size()) return {};
  const auto& card = sample[*index];
  Load load{gpus(1) * memory_used_by(job.attempt_id(), card).count /
            node.cards[*index].memory.count};
  if (const auto percent = utilization_of(job, slice, card))
    load.busy = (slice.kind == SliceKind::share ? gpus(1) : slice.counts) * *percent / 100;
  return load;
}

std::map<std::string, MilliGpus> measured_use(const State& state, const Node& node,
                                              const Sample& sample) {
  std::map<std::string, MilliGpus> by_project;
  for (const auto& [id, job] : state.jobs) {
    if (job.held() == nullptr) continue;
    for (const auto& slice : job.held()->slices)
      by_project[job.spec.project] += load_of(job, slice, node, sample).used();
  }
  return by_project;
}

}  // namespace tranche::control
