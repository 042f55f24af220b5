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

std::optional<JobId> job_of_attempt(std::string_view attempt_id) {
  return parse_job_id(attempt_id.substr(0, attempt_id.find('.')));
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
  const bool has_let_go = pause->step == Pause::Step::paused && !pause->footprint.keeps_host;
  return has_let_go ? pause->size : std::max(grant.memory, pause->size);
}

std::vector<std::string> Job::entrypoint() const {
  if (!spec.container || !spec.container->uses_entrypoint || !spec.container->image ||
      !spec.container->image->startup)
    return {};
  const auto& startup = *spec.container->image->startup;
  auto words = startup.entrypoint;
  if (spec.command.empty())
    words.insert(words.end(), startup.command.begin(), startup.command.end());
  return words;
}

JobRange Job::parts() const {
  const auto& part = batch().part;
  if (!part) return {id, id};
  return {part->first, JobId{static_cast<std::int64_t>(part->first) + nodes() - 1}};
}

std::string Job::whole_attempt_id() const {
  return fmt::format("{}.{}", to_text(parts().first), attempt_number());
}

JobState Job::state() const {
  if (is_paused() || is_at(Pause::Step::resuming)) return JobState::suspended;
  if (!status.outcome) return status.attempt ? JobState::running : JobState::queued;
  if (status.outcome->reason == EndReason::cancelled ||
      status.outcome->reason == EndReason::caller_gone ||
      status.outcome->reason == EndReason::dependency_failed) {
    return JobState::cancelled;
  }
  const bool succeeded =
      status.outcome->reason == EndReason::exited && status.outcome->exit_code == 0;
  return succeeded ? JobState::succeeded : JobState::failed;
}

std::string Job::attempt_id(int number) const {
  return fmt::format("{}.{}", to_text(id), number);
}

void Job::start(Grant grant, std::optional<Backfill> backfill, Time now) {
  status.attempt = {.number = attempt_number(),
                    .grant = std::move(grant),
                    .started_at = now,
                    .backfill = backfill};
  status.cleared_node.reset();
}

void Job::requeue(Outcome of_attempt) {
  if (status.attempt) status.earlier.push_back({std::move(*status.attempt), std::move(of_attempt)});
  status.attempt.reset();
  status.stop.reset();
  status.cleared_node.reset();
}

void Job::note(std::string what, std::string message, Time now) {
  constexpr std::size_t most_events = 40;
  constexpr std::ptrdiff_t first_events = 5;
  if (status.events.size() >= most_events)
    status.events.erase(status.events.begin() + first_events);
  status.events.push_back({std::move(what), std::move(message), now});
}

void Job::begin_pausing(Pause::Cause cause, std::string message, const Footprint& footprint,
                        Time now) {
  if (!status.attempt) return;
  // One that was still resuming has not run since its last pause began.
  const auto since = status.attempt->pause ? status.attempt->pause->since : now;
  note(cause == Pause::Cause::preempted ? "preempted" : "paused",
       cause == Pause::Cause::preempted ? "paused: " + message : message, now);
  status.attempt->pause = {
      .cause = cause,
      .message = std::move(message),
      .footprint = footprint,
      .since = since,
      .wants_back = cause == Pause::Cause::preempted || cause == Pause::Cause::unfunded,
      .size = footprint.on_host + footprint.on_cards};
  status.attempt->pause_failure.clear();
  ++status.attempt->pause_steps;
}

void Job::finish_pause_step(Time now) {
  auto& attempt = status.attempt;
  if (!attempt || !attempt->pause) return;
  if (attempt->pause->step != Pause::Step::resuming) {
    attempt->pause->step = Pause::Step::paused;
    return;
  }
  attempt->paused_for += now - attempt->pause->since;
  attempt->pause.reset();
}

void Job::move_to(const std::vector<std::string>& cards) {
  if (!status.attempt) return;
  for (auto card = cards.begin(); auto& slice : status.attempt->grant.slices) slice.card = *card++;
  if (!status.events.empty() && status.events.back().kind == "resumed")
    status.events.back().message = fmt::format("on other cards: {}.", join(cards, ", "));
}

void Job::begin_resuming(Time now) {
  if (!status.attempt || !status.attempt->pause) return;
  if (is_paused()) {
    status.attempt->resumed_at = now;
    note("resumed", "", now);
    status.attempt->backfill.reset();
  }
  status.attempt->pause->step = Pause::Step::resuming;
  ++status.attempt->pause_steps;
  status.cleared_node.reset();
}

}  // namespace tranche
