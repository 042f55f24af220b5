#include "control/jobs/notifier.h"

#include "control/jobs/destinations.h"
#include "control/jobs/story.h"
#include "control/round/snapshot.h"
#include "core/text.h"

namespace tranche::control {
namespace {

constexpr std::size_t most_tasks_named = 20;

/// Why it is giving its GPUs up. Empty if it is not, or was asked to.
std::string making_way(const Job& job) {
  if (job.status.stop && job.status.stop->reason == EndReason::preempted)
    return job.status.stop->message;
  const auto* pause = job.pause();
  return pause != nullptr && pause->cause != Pause::Cause::asked ? pause->message : "";
}

bool has_failed(const Job& job) {
  return job.state() == JobState::failed ||
         (job.status.outcome && job.status.outcome->reason == EndReason::dependency_failed);
}

struct News {
  std::string event;
  std::string id;
  JobState state = JobState::running;
  /// Completes "job-12 (train) ".
  std::string headline;
  std::string details;
};

void send(const Job& job, const std::string& to, const News& news, const Round& round) {
  const auto waiting = std::ranges::count(round.state.notifications, job.spec.user,
                                          [](const auto& entry) { return entry.second.user; });
  if (waiting >= most_notifications_of_a_user) return;
  const auto subject = fmt::format(
      "{}{} {}", news.id, job.spec.name.empty() ? "" : " (" + job.spec.name + ')', news.headline);
  const auto& node = round.view.node();
  round.record(Notification{
      .id = fmt::format("{}/{}/{}", to_text(round.now), news.id, news.event),
      .user = job.spec.user,
      .to = to,
      .event = news.event,
      .job = news.id,
      .project = job.spec.project,
      .state = std::string(name_in(job_state_names, news.state)),
      .subject = subject,
      .text = fmt::format("{}, in project \"{}\" on {}{}.\n\n{}\n\nSee more: tranche why {}\n",
                          subject, job.spec.project, node.name,
                          node.simulated ? " (simulated cards)" : "", news.details, news.id),
      .at = round.now});
}

void tell_of_end(const Job& job, const Outcome& outcome, const Round& round) {
  const auto& notify = job.batch().notify;
  if (!notify.has(NotifyEvent::end) && !(has_failed(job) && notify.has(NotifyEvent::fail))) return;
  auto details = outcome.message.empty() ? how_it_ended(outcome) : outcome.message;
  if (job.status.attempt) {
    const auto ran =
        std::chrono::ceil<std::chrono::seconds>(job.status.attempt->run_time(outcome.at));
    details = fmt::format("After {}, {}", to_text(Duration(ran)), details);
  }
  send(job, notify.to,
       {has_failed(job) ? "fail" : "end", to_text(job.id), job.state(),
        job.state() == JobState::cancelled ? "was cancelled"
                                           : std::string(name_in(job_state_names, job.state())),
        details},
       round);
}

/// With those that have only just finished, which the store does not have yet.
std::vector<Job> tasks_in(const JobRange& array, const Round& round) {
  std::map<JobId, Job> by_id;
  const auto stored = round.view.store().find_jobs(
      {.among = array, .with_finished = true, .limit = static_cast<int>(array.size())});
  for (const auto& task : stored.value_or(std::vector<Job>())) by_id[task.id] = task;
  for (const auto& task : round.state.jobs_in(array)) by_id[task.id] = task;
  std::vector<Job> tasks;
  tasks.reserve(by_id.size());
  for (auto& [id, task] : by_id) tasks.push_back(std::move(task));
  return tasks;
}

void tell_of_array(const Job& last, const JobRange& array, const Round& round) {
  std::map<JobState, int> counts;
  std::vector<std::string> lines;
  int preemptions = 0;
  bool any_failed = false;
  for (const auto& task : tasks_in(array, round)) {
    ++counts[task.state()];
    preemptions += preemptions_of(task);
    any_failed = any_failed || has_failed(task);
    if (task.state() == JobState::failed && lines.size() < most_tasks_named) {
      lines.push_back(fmt::format("Task {} ({}): {}", task.batch().task.value_or(ArrayTask{}).index,
                                  to_text(task.id),
                                  how_it_ended(task.status.outcome.value_or(Outcome{}))));
    }
  }
  const auto& notify = last.batch().notify;
  const bool is_wanted = notify.has(NotifyEvent::end) ||
                         (any_failed && notify.has(NotifyEvent::fail)) ||
                         (preemptions > 0 && notify.has(NotifyEvent::preempt));
  if (!is_wanted) return;
  std::vector<std::string> states;
  states.reserve(counts.size());
  for (const auto& [state, count] : counts)
    states.push_back(fmt::format("{} {}", count, name_in(job_state_names, state)));
  const auto id = array_id(array.first);
  lines.insert(lines.begin(),
               fmt::format("Of its {} tasks, {}.", array.size(), join(states, ", ")));
  if (preemptions > 0)
    lines.push_back(fmt::format("They were preempted {}.",
                                counted(static_cast<std::size_t>(preemptions), "time")));
  auto state = counts.contains(JobState::cancelled) ? JobState::cancelled : JobState::succeeded;
  if (counts.contains(JobState::failed)) {
    state = JobState::failed;
    lines.push_back("To run the failed ones again: tranche retry " + id);
  }
  send(last, notify.to,
       {any_failed ? "fail" : "end", id, state, "has ended: " + join(states, ", "),
        join(lines, "\n")},
       round);
}

}  // namespace

void Notifier::note(const Job& job, const State& state) {
  const auto& notify = job.batch().notify;
  const auto before = notify.events.empty() ? state.jobs.end() : state.jobs.find(job.id);
  if (before == state.jobs.end()) return;
  if (job.status.outcome) ended_.insert(job.id);
  if (notify.has(NotifyEvent::preempt) && !job.batch().task && !making_way(job).empty() &&
      making_way(before->second).empty())
    preempted_.insert(job.id);
}

void Notifier::review(const Round& round) {
  // After a failed commit, the state may have none of what was noted.
  const auto& jobs = round.state.jobs;
  for (const auto id : std::exchange(preempted_, {})) {
    const auto job = jobs.find(id);
    if (job == jobs.end() || making_way(job->second).empty()) continue;
    const auto& it = job->second;
    send(it, it.batch().notify.to,
         {"preempt", to_text(id), it.state(), it.status.stop ? "was preempted" : "is being paused",
          making_way(it)},
         round);
  }
  std::set<JobId> arrays;
  for (const auto id : std::exchange(ended_, {})) {
    const auto job = jobs.find(id);
    if (job == jobs.end()) continue;
    const auto& outcome = job->second.status.outcome;
    const auto& task = job->second.batch().task;
    if (!outcome) continue;
    if (!task) {
      tell_of_end(job->second, *outcome, round);
      continue;
    }
    const auto array = task->array;
    if (arrays.insert(array.first).second && round.state.first_unfinished(array) == nullptr)
      tell_of_array(job->second, array, round);
  }
}

void Notifier::warn_of_idleness(const Job& job, const std::string& warning, const Round& round) {
  const bool has_account =
      !job.spec.container || job.spec.container->first_id != job.spec.identity.uid;
  const Caller owner{job.spec.user, has_account ? std::optional(job.spec.identity) : std::nullopt};
  const auto to = destination_for(owner, job.batch().notify.to, round.state,
                                  round.view.settings().destinations);
  if (!to || job.is_pod()) return;
  send(job, *to, {"idle", to_text(job.id), job.state(), "is idle", warning}, round);
}

}  // namespace tranche::control
