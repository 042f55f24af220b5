#include "control/jobs/job_position.h"

#include "control/jobs/story.h"

namespace tranche::control {
namespace {

Standing standing_in_pause(const Job& job, const Pause& pause, const std::optional<Wait>& wait,
                           Time now, const TimeZone& zone) {
  const auto name = job.known_as();
  if (pause.step == Pause::Step::pausing)
    return {"pausing", fmt::format("{} is being paused: {}", name, pause.message)};
  if (pause.step == Pause::Step::resuming)
    return {"resuming", fmt::format("{} is being resumed.", name)};
  const auto paused = fmt::format("{} is paused: {}", name, pause.message);
  const std::string cause(name_in(pause_cause_names, pause.cause));
  if (wait) {
    const auto why = explain(job, *wait, now, zone);
    if (std::holds_alternative<Unfunded>(wait->cause)) {
      return {why.reason,
              fmt::format("{} is paused: {}\nIt goes on where it was when {}.", name, why.what,
                          why.starts_when),
              wait->position};
    }
    const auto* busy = get_if<OwnCardsBusy>(&wait->cause);
    const bool is_stranded = busy != nullptr && busy->is_stranded;
    return {is_stranded || std::holds_alternative<Clearing>(wait->cause) ? why.reason : cause,
            fmt::format("{}\nIt waits to resume: {} It goes on when {}.{}", paused, why.what,
                        why.starts_when, is_stranded ? "\nWait, or " + why.next_step : ""),
            wait->position, wait->due};
  }
  return {cause, pause.cause == Pause::Cause::idle
                     ? paused + "\nexec, ssh or a connection to a published port wakes it."
                     : fmt::format("{}\nTo go on: tranche {}resume {}", paused,
                                   job.is_instance_run() ? "instance " : "", name)};
}

Standing standing_now(const Job& job, const std::optional<Wait>& wait, Time now,
                      const TimeZone& zone) {
  const auto id = to_text(job.id);
  if (const auto& outcome = job.status.outcome) {
    return {std::string(name_in(end_reason_names, outcome->reason)),
            outcome->message.empty()
                ? fmt::format("{} exited with status {}.", id, outcome->exit_code.value_or(0))
                : fmt::format("{} has ended: {}", id, outcome->message)};
  }
  if (job.status.stop)
    return {"stopping",
            fmt::format("{} is being ended: {}", job.known_as(), job.status.stop->message)};
  if (const auto* pause = job.pause()) return standing_in_pause(job, *pause, wait, now, zone);
  if (job.status.attempt && !job.status.attempt->is_bound) {
    return {"binding", fmt::format("{} has been admitted, and waits for Kubernetes to give its pod "
                                   "a node. It costs nothing until then.",
                                   id)};
  }
  if (job.status.attempt) {
    const auto& backfill = job.status.attempt->backfill;
    if (!backfill) return {"running", fmt::format("{} is running.", id)};
    return {"running",
            fmt::format("{} is running, ahead of {}: {}.", id, to_text(backfill->ahead_of),
                        backfill->expected_end
                            ? fmt::format("jobs like it have ended in time. From {} it is paused "
                                          "if that could start in its place",
                                          to_text(std::chrono::ceil<std::chrono::seconds>(
                                                      *backfill->expected_end),
                                                  zone))
                            : "its time limit ends before that can start")};
  }
  if (!wait) {
    return {std::string(name_of(Code::unavailable)),
            fmt::format("{} has room, and waits for the server to record its start.\nSee what is "
                        "wrong: tranche doctor",
                        id)};
  }
  const auto why = explain(job, *wait, now, zone);
  return {why.reason,
          fmt::format("{} is number {} in the queue: {}\nIt starts when {}. Wait, or {}", id,
                      wait->position, why.what, why.starts_when, why.next_step),
          wait->position, wait->due};
}

}  // namespace

Standing standing_of(const Job& job, const Snapshot& view, Time now) {
  const auto& zone = view.settings().calendar.zone;
  std::optional<Wait> wait;
  if (const auto* planned = view.plan().wait_of(job.id))
    wait.emplace(*planned).due = view.expected_start(job.id, now);
  auto standing = standing_now(job, wait, now, zone);
  if (job.status.attempt && !job.status.attempt->pause_failure.empty() && !job.status.stop &&
      !job.status.outcome)
    standing.message += "\nIt could not be paused: " + job.status.attempt->pause_failure;
  if (!job.status.earlier.empty()) {
    const auto& [attempt, outcome] = job.status.earlier.back();
    standing.message += fmt::format("\nAttempt {} ended at {}: {}", attempt.number,
                                    to_text(outcome.at, zone), how_it_ended(outcome));
  }
  return standing;
}

}  // namespace tranche::control
