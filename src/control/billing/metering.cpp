#include "control/billing/metering.h"

#include <algorithm>

#include "billing/prices.h"
#include "control/fleet/card_use.h"
#include "control/jobs/pausing.h"
#include "control/round/snapshot.h"

namespace tranche::control {

namespace {

constexpr Duration between_records = std::chrono::minutes(1);

void stop_unfunded(const Job& job, const Error& why, const Round& round) {
  const auto what = why.message.substr(0, why.message.find('\n'));
  auto message = why.message;
  if (round.view.settings().policy.pause && job.policy().may_pause) {
    auto paused = suspended(job, Pause::Cause::unfunded, what, round.view.measure(job),
                            round.view.scheduler_input(round.now));
    if (paused) {
      round.record(std::move(*paused));
      return;
    }
    message = not_paused(what, paused.error().message) + why.message.substr(what.size());
  }
  auto ended = job;
  ended.status.stop = {EndReason::unfunded, message,
                       round.now + std::min(job.policy().grace,
                                            round.view.settings().policy.longest_eviction_grace)};
  round.record(std::move(ended));
}

}  // namespace

void Metering::measure(const Snapshot& view, Duration length, StateJournal& journal) {
  const auto& state = view.state();
  const auto add = [&](const std::string& holder, const Job& job, const Slice& slice) {
    const auto load = load_of(job, slice, view.node(), view.sample());
    journal.add_measured(
        holder,
        {gpu_time(load.used(), length), gpu_time(load.busy.value_or(MilliGpus{}), length),
         gpu_time(load.busy ? slice.counts : MilliGpus{}, length), gpu_time(load.memory, length)});
  };
  for (const auto* job : state.active_jobs()) {
    if (job->held() == nullptr || job->is_instance_run()) continue;
    for (const auto& slice : job->held()->slices) add(job->whole_attempt_id(), *job, slice);
  }
  for (const auto& [id, gpu] : state.gpus) {
    const auto* run = billing::user_of(gpu, state);
    if (run == nullptr) continue;
    for (const auto& slice : run->held()->slices) {
      if (slice.card == gpu.card) add(id, *run, slice);
    }
  }
}

void Metering::judge_funds(Conditions& conditions, const Round& round) {
  const auto books = round.view.books(round.now);
  funds_ = billing::funds_in(books);
  members_funds_ = billing::members_funds_in(books);
  conditions.host_is_priced =
      std::ranges::any_of(std::array{cpu_subject, memory_subject}, [&](const char* subject) {
        const auto* price = billing::price_at(round.state.prices, subject, round.now);
        return price != nullptr && price->per_hour > Credits{};
      });
  conditions.halted.clear();
  for (const auto& [project, funds] : funds_) {
    if (auto halt = billing::halt_of(project, funds)) conditions.halted[project] = std::move(*halt);
  }
  conditions.halted_members.clear();
  for (const auto& [key, funds] : members_funds_) {
    if (auto halt = billing::halt_of(key.first, funds))
      conditions.halted_members[key] = std::move(*halt);
  }
  if ((!conditions.halted.empty() || !conditions.halted_members.empty()) &&
      !round.view.settings().only_watches)
    stop_all_unfunded(conditions, round);
}

void Metering::stop_all_unfunded(const Conditions& conditions, const Round& round) {
  for (const auto* each : round.state.active_jobs()) {
    const auto& job = *each;
    const auto* held = job.held();
    if (held == nullptr) continue;
    const auto funded = conditions.check_funded(job);
    if (funded) continue;
    const auto latest = round.now + round.view.settings().policy.longest_eviction_grace;
    if (job.status.stop && job.status.stop->kill_at > latest) {
      auto hurried = job;
      hurried.status.stop = {job.status.stop->reason, job.status.stop->message, latest};
      round.record(std::move(hurried));
    }
    // One that is on its way somewhere is stopped once it has arrived.
    if (!job.status.stop && job.pause() == nullptr && !held->awaits_cutting() &&
        !round.view.attempts().is_checking(job.id))
      stop_unfunded(job, funded.error(), round);
  }
}

Time Metering::next_deadline(std::span<const Duration> warn_at, Time now) const {
  auto next = never;
  for (const auto& [name, funds] : funds_)
    next = std::min(next, billing::next_event(funds, warn_at, now));
  for (const auto& [key, funds] : members_funds_)
    next = std::min(next, billing::next_event(funds, warn_at, now));
  return next;
}

void Metering::keep_books(Conditions& conditions, const Round& round) {
  if (recorded_at_ == never) recorded_at_ = round.now;
  const bool records = abs(round.now - recorded_at_) >= between_records;
  billing::Bookkeeper keeper(round.view.books(round.now));
  keeper.meter(
      {.is_halted = [&](const auto&... who) { return !conditions.check_funded(who...); },
       .lacks_credits = [&](const auto&... who) { return !conditions.check_has_credits(who...); }},
      records);
  auto changes = std::move(keeper).changes();
  for (auto& change : changes) round.record(std::move(change));
  // What has just begun changes how long funds last, and a pause pays for the second that it began.
  if (!changes.empty()) judge_funds(conditions, round);
  for (auto& change :
       billing::notices_due(round.state, funds_, round.view.settings().warn_at, round.now))
    round.record(std::move(change));

  const auto step = start_of_step(round.now, resolutions.front().step);
  if (abs(round.now - round.view.sampled_at()) <= longest_silence &&
      std::exchange(last_reading_, step) != step)
    std::ranges::move(readings_of(round.state, round.view.node(), round.view.sample(), round.now),
                      std::back_inserter(readings_));
  if (!records) return;
  recorded_at_ = round.now;
  for (auto& reading : std::exchange(readings_, {})) round.record(std::move(reading));
}

}  // namespace tranche::control
