// The part of a round that meters, stops what cannot be paid for, and keeps the history.

#include <algorithm>

#include "control/fleet/watch.h"
#include "control/jobs/pausing.h"
#include "control/round/controller.h"

namespace tranche::control {
namespace {

constexpr Duration between_records = std::chrono::minutes(1);

}  // namespace

/// It adds to the open charges in place, and is committed with the next change to each. No charge
/// depends on it, so a crash loses only a minute of measurements.
void Controller::measure_open_charges(Duration length) {
  const auto add = [&](const std::string& holder, const Job& job, const Slice& slice) {
    const auto open_charge = state_.open_charges.find(holder);
    if (open_charge == state_.open_charges.end() ||
        open_charge->second.rate.use != Rate::Use::active)
      return;
    const auto load = load_of(job, slice, node(), sample_);
    open_charge->second.measured +=
        {gpu_time(load.used(), length), gpu_time(load.busy.value_or(MilliGpus{}), length),
         gpu_time(load.busy ? slice.counts : MilliGpus{}, length)};
  };
  for (const auto& [id, job] : state_.jobs) {
    if (job.held() == nullptr || job.is_instance_run()) continue;
    for (const auto& slice : job.held()->slices) add(job.attempt_id(), job, slice);
  }
  for (const auto& [id, gpu] : state_.gpus) {
    const auto* run = billing::user_of(gpu, state_);
    if (run == nullptr) continue;
    for (const auto& slice : run->held()->slices) {
      if (slice.card == gpu.card) add(id, *run, slice);
    }
  }
}

billing::Books Controller::books(Time now) const {
  billing::Books books{state_, settings_.calendar, {now, runtime_->boot_id(), runtime_->uptime()}};
  books.exits = exits_;
  return books;
}

std::string Controller::warning_about(const std::string& project) const {
  const auto funds = funds_.find(project);
  return funds == funds_.end() ? ""
                               : billing::warning_about(project, funds->second, settings_.warn_at);
}

void Controller::stop_unfunded(const Job& job, const Error& why, Time now) {
  const auto what = why.message.substr(0, why.message.find('\n'));
  auto message = why.message;
  if (settings_.policy.pause && job.policy().may_pause) {
    auto paused = suspended(job, Pause::Cause::unfunded, what, measure(job), scheduler_input(now));
    if (paused) {
      record(std::move(*paused));
      return;
    }
    message = not_paused(what, paused.error().message) + why.message.substr(what.size());
  }
  auto ended = job;
  ended.status.stop = {EndReason::unfunded, message,
                       now + std::min(job.policy().grace, settings_.policy.longest_eviction_grace)};
  record(std::move(ended));
}

void Controller::judge_funds(Time now) {
  funds_ = billing::funds_in(books(now));
  conditions_.halted.clear();
  for (const auto& [project, funds] : funds_) {
    if (auto halt = billing::halt_of(project, funds))
      conditions_.halted[project] = std::move(*halt);
  }
  if (conditions_.halted.empty() || settings_.only_watches) return;
  for (const auto& [id, job] : state_.jobs) {
    const auto halt = conditions_.halted.find(job.spec.project);
    const auto* held = job.held();
    if (halt == conditions_.halted.end() || held == nullptr || held->slices.empty()) continue;
    const auto latest = now + settings_.policy.longest_eviction_grace;
    if (job.status.stop && job.status.stop->kill_at > latest) {
      auto hurried = job;
      hurried.status.stop = {job.status.stop->reason, job.status.stop->message, latest};
      record(std::move(hurried));
    }
    // One that is on its way somewhere is stopped once it has arrived.
    if (!job.status.stop && job.pause() == nullptr && !held->awaits_cutting() &&
        !inquests_.contains(id))
      stop_unfunded(job, halt->second, now);
  }
}

void Controller::keep_books(Time now) {
  if (recorded_at_ == never) recorded_at_ = now;
  const bool records = abs(now - recorded_at_) >= between_records;
  billing::Bookkeeper keeper(books(now));
  keeper.meter([&](const std::string& project) { return conditions_.halted.contains(project); },
               records);
  auto changes = std::move(keeper).changes();
  for (auto& change : changes) record(std::move(change));
  // What has just begun changes how long funds last, and a pause pays for the second that it began.
  if (!changes.empty()) judge_funds(now);
  for (auto& change : billing::notices_due(state_, funds_, settings_.warn_at, now))
    record(std::move(change));

  const auto step = start_of_step(now, resolutions.front().step);
  if (abs(now - sampled_at_) <= longest_silence && std::exchange(last_reading_, step) != step)
    std::ranges::move(readings_of(state_, node(), sample_, now), std::back_inserter(readings_));
  if (!records) return;
  recorded_at_ = now;
  for (auto& reading : std::exchange(readings_, {})) record(std::move(reading));
}

}  // namespace tranche::control
