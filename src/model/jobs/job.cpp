#include "model/jobs/job.h"

#include <algorithm>

#include "core/text.h"

namespace tranche {
namespace {

constexpr std::string_view id_prefix = "job-";
constexpr std::string_view array_prefix = "array-";

std::optional<JobId> id_in(std::string_view digits) {
  const auto number = parse_integer<std::int64_t>(digits);
  if (!number) return std::nullopt;
  return JobId{*number};
}

}  // namespace

std::string to_text(JobId id) {
  return fmt::format("{}{}", id_prefix, static_cast<std::int64_t>(id));
}

std::optional<JobId> parse_job_id(std::string_view text) {
  return id_in(text.substr(lowercase(text).starts_with(id_prefix) ? id_prefix.size() : 0));
}

std::string array_id(JobId first) {
  return fmt::format("{}{}", array_prefix, static_cast<std::int64_t>(first));
}

std::optional<JobId> parse_array_id(std::string_view text) {
  if (!lowercase(text).starts_with(array_prefix)) return std::nullopt;
  return id_in(text.substr(array_prefix.size()));
}

std::int64_t JobRange::size() const {
  return static_cast<std::int64_t>(last) - static_cast<std::int64_t>(first) + 1;
}

std::string to_text(const JobRange& jobs) {
  return jobs.first == jobs.last ? to_text(jobs.first) : array_id(jobs.first);
}

MilliGpus Grant::counts() const {
  MilliGpus sum;
  for (const auto& slice : slices) sum += slice.counts;
  return sum;
}

const Partition* Grant::partition() const {
  if (slices.empty()) return nullptr;
  const auto& partition = slices.front().partition;
  return partition ? &*partition : nullptr;
}

Duration Attempt::run_time(Time now) const {
  return std::max((pause ? pause->since : now) - started_at - paused_for, Duration{});
}

Bytes Attempt::host_memory() const {
  if (!pause) return grant.memory;
  return pause->step == Pause::Step::paused ? pause->size : std::max(grant.memory, pause->size);
}

std::vector<std::string> Job::entrypoint() const {
  if (!container || !container->uses_entrypoint || !container->image || !container->image->startup)
    return {};
  const auto& startup = *container->image->startup;
  auto words = startup.entrypoint;
  if (command.empty()) words.insert(words.end(), startup.command.begin(), startup.command.end());
  return words;
}

JobState Job::state() const {
  if (is_paused() || is_at(Pause::Step::resuming)) return JobState::suspended;
  if (!outcome) return attempt ? JobState::running : JobState::queued;
  if (outcome->reason == EndReason::cancelled || outcome->reason == EndReason::caller_gone ||
      outcome->reason == EndReason::dependency_failed) {
    return JobState::cancelled;
  }
  const bool succeeded = outcome->reason == EndReason::exited && outcome->exit_code == 0;
  return succeeded ? JobState::succeeded : JobState::failed;
}

std::string Job::attempt_id(int number) const {
  return fmt::format("{}.{}", to_text(id), number);
}

void Job::start(Grant grant, std::optional<Backfill> backfill, Time now) {
  attempt = {.number = attempt_number(),
             .grant = std::move(grant),
             .started_at = now,
             .backfill = backfill};
  cleared_node.reset();
}

void Job::requeue(Outcome of_attempt) {
  if (attempt) earlier.push_back({std::move(*attempt), std::move(of_attempt)});
  attempt.reset();
  stop.reset();
  cleared_node.reset();
}

void Job::begin_pausing(Pause::Cause cause, std::string message, const Footprint& footprint,
                        Time now) {
  if (!attempt) return;
  // One that was still resuming has not run since its last pause began.
  const auto since = attempt->pause ? attempt->pause->since : now;
  attempt->pause = {
      .cause = cause,
      .message = std::move(message),
      .footprint = footprint,
      .since = since,
      .wants_back = cause == Pause::Cause::preempted || cause == Pause::Cause::unfunded,
      .size = footprint.on_host + footprint.on_cards};
  attempt->pause_failure.clear();
  ++attempt->pause_steps;
}

void Job::begin_resuming(Time now) {
  if (!attempt || !attempt->pause) return;
  if (is_paused()) {
    attempt->resumed_at = now;
    attempt->backfill.reset();
  }
  attempt->pause->step = Pause::Step::resuming;
  ++attempt->pause_steps;
  cleared_node.reset();
}

}  // namespace tranche
