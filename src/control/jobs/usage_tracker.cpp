#include "control/jobs/usage_tracker.h"

#include "control/fleet/card_use.h"
#include "control/round/snapshot.h"

namespace tranche::control {
namespace {

constexpr Duration between_saves = std::chrono::minutes(5);

/// Absent where the driver does not say.
std::optional<int> percent_on(const CardSample& card, const std::string& attempt) {
  std::optional<unsigned> instance;
  std::size_t own = 0;
  int percent = 0;
  for (const auto& process : card.processes) {
    if (process.attempt != attempt) continue;
    ++own;
    instance = process.instance;
    percent += process.utilization_percent.value_or(0);
  }
  if (own == 0) return 0;
  if (!card.partitions.empty()) {
    const auto partition = std::ranges::find(
        card.partitions, instance, [](const auto& each) { return std::optional(each.instance); });
    return partition != card.partitions.end() ? partition->utilization_percent : std::nullopt;
  }
  // The card's own figure is the steadier.
  if (own == card.processes.size()) return card.utilization_percent;
  return card.times_processes ? std::optional(std::min(percent, 100)) : std::nullopt;
}

/// Its processes are read more often while it is young, so that a short job has figures too.
Duration between_reads(Duration age) {
  return std::clamp<Duration>(age / 20, std::chrono::milliseconds(400), std::chrono::seconds(10));
}

bool has_outgrown(std::optional<Bytes> peak, std::optional<Bytes> saved) {
  return peak > std::max(saved.value_or(Bytes{}) * 9 / 8, mib(256));
}

}  // namespace

void add_look(ResourceUsage& usage, const std::string& attempt, const Sample& sample,
              Duration length) {
  Bytes most;
  std::optional<int> percents = 0;
  for (const auto& card : sample) {
    if (std::ranges::count(card.processes, attempt, &GpuProcess::attempt) == 0) continue;
    most = std::max(most, memory_used_by(attempt, card));
    const auto percent = percent_on(card, attempt);
    percents = percents && percent ? std::optional(*percents + *percent) : std::nullopt;
  }
  usage.gpu_memory = std::max(usage.gpu_memory.value_or(Bytes{}), most);
  // The time before its first process would read as its whole life.
  const bool was_untimed =
      usage.watched == Duration{} && usage.gpu_memory > Bytes{} && most == Bytes{};
  if (!percents && usage.gpu_time == Duration{}) usage.watched = {};
  if (!percents || was_untimed) return;
  usage.gpu_time += length * *percents / 100;
  usage.watched += length;
}

void UsageTracker::note_sample(const platform::Executor& executor, Duration length,
                               StateJournal& journal, const Round& round) {
  const auto now = round.now;
  std::map<std::string, Times> still_running;
  for (const auto* each : round.state.active_jobs()) {
    const auto& job = *each;
    if (!job.status.attempt || job.status.outcome || job.pause() != nullptr) continue;
    const auto& attempt = *job.status.attempt;
    const auto name = job.attempt_id();
    const auto age = std::max(now - attempt.held_since(), Duration{});
    auto& times = still_running[name] =
        times_.contains(name) ? times_.at(name) : Times{attempt.held_since(), now, attempt.usage};
    auto usage = attempt.usage;
    if (const auto reported = executor.reported_usage(job)) usage.merge(*reported);
    // A VM's card is not the driver's, and a look from before the job ran says nothing of it.
    if (const auto* meter = executor.meter(); meter != nullptr && !job.is_vm()) {
      if (!attempt.grant.slices.empty() && age >= between_reads({}))
        add_look(usage, name, round.view.sample(), std::min(length, age));
      if (abs(now - times.read_at) >= between_reads(age)) {
        times.read_at = now;
        usage.merge({.memory = meter->memory_of(job), .cpu_time = meter->cpu_time_of(job)});
      }
    }
    journal.set_usage(job.id, usage);
    if (abs(now - times.saved_at) < between_saves &&
        !has_outgrown(usage.gpu_memory, times.saved.gpu_memory) &&
        !has_outgrown(usage.memory, times.saved.memory))
      continue;
    times.saved_at = now;
    times.saved = usage;
    round.record(job);
  }
  times_ = std::move(still_running);
}

}  // namespace tranche::control
