#include "control/jobs/story.h"

#include "core/text.h"

namespace tranche::control {

std::string how_it_ended(const Outcome& outcome) {
  if (!outcome.message.empty()) return outcome.message.substr(0, outcome.message.find('\n'));
  return fmt::format("it exited with status {}.", outcome.exit_code.value_or(0));
}

std::vector<JobEvent> story_of(const Job& job) {
  std::vector<JobEvent> story{
      {"submitted", fmt::format("by {}, in project \"{}\".", job.spec.user, job.spec.project),
       job.spec.submitted_at}};
  // What happened in the same millisecond as a start led to it, and as an end followed from it.
  auto events = job.status.events;
  std::ranges::stable_sort(events, {}, &JobEvent::at);
  auto next = events.begin();
  const auto add_events_until = [&](Time until) {
    for (; next != events.end() && next->at <= until; ++next)
      story.push_back({next->kind, next->message.substr(0, next->message.find('\n')), next->at});
  };
  const auto add = [&](const Attempt& attempt) {
    add_events_until(attempt.started_at);
    const auto& grant = attempt.grant;
    const auto gpus = grant.slices.empty() ? "no GPU"
                                           : fmt::format("{} x {} of {}", grant.slices.size(),
                                                         to_text(grant.slices.front().memory),
                                                         grant.slices.front().model);
    story.push_back({"started",
                     fmt::format("attempt {} on {}, with {}.", attempt.number, grant.node, gpus),
                     attempt.started_at});
  };
  for (const auto& [attempt, outcome] : job.status.earlier) {
    add(attempt);
    story.push_back({"ended", how_it_ended(outcome), outcome.at});
  }
  if (job.status.attempt) add(*job.status.attempt);
  add_events_until(never);
  for (const auto& [message, at] : job.status.alerts)
    story.push_back({"alert", message.substr(0, message.find('\n')), at});
  if (const auto& outcome = job.status.outcome)
    story.push_back({"ended", how_it_ended(*outcome), outcome->at});
  std::ranges::stable_sort(story, {}, &JobEvent::at);
  return story;
}

int preemptions_of(const Job& job) {
  const auto was_ended = [](const PastAttempt& it) {
    return it.outcome.reason == EndReason::preempted;
  };
  return static_cast<int>(std::ranges::count(job.status.events, "preempted", &JobEvent::kind) +
                          std::ranges::count_if(job.status.earlier, was_ended)) +
         (job.status.outcome && job.status.outcome->reason == EndReason::preempted ? 1 : 0);
}

}  // namespace tranche::control
