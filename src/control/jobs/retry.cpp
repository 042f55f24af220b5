#include "control/jobs/retry.h"

#include "control/auth/access.h"
#include "control/jobs/story.h"

namespace tranche::control {
namespace {

/// One that has finished in this very round is still in the state, and is not yet cleaned up.
Result<std::vector<Job>> finished_among(store::JobQuery query, const Snapshot& snapshot) {
  query.with_finished = true;
  auto jobs = TRY(snapshot.store().find_jobs(query));
  std::erase_if(jobs, [&](const Job& job) {
    return !job.status.outcome || snapshot.state().jobs.contains(job.id);
  });
  std::ranges::reverse(jobs);
  return jobs;
}

Job revived(Job job, const std::string& why, const State& state, Time now) {
  const auto outcome = std::exchange(job.status.outcome, std::nullopt).value_or(Outcome{});
  if (!job.status.attempt) job.note("ended", how_it_ended(outcome), outcome.at);
  job.requeue(outcome);
  job.note("retried", why, now);
  // A project's members see only what was submitted after it was made.
  if (job.spec.submitted_at < state.projects.at(job.spec.project).created_at)
    job.spec.submitted_at = now;
  job.status.ticket = state.last_job;
  job.status.revived_at = now;
  job.status.retried = 0;
  job.status.hold.reset();
  job.status.alerts.clear();
  return job;
}

/// Whether each job that it must come after has succeeded, or may still.
class Prerequisites {
 public:
  Prerequisites(const Snapshot& snapshot, const std::set<JobId>& revived)
      : snapshot_(&snapshot), revived_(&revived) {}

  /// One that has not, if any.
  Result<std::optional<JobId>> unmet_by(const Job& job) {
    for (const auto& [jobs, must_succeed] : job.batch().after) {
      if (!must_succeed) continue;
      const std::pair key(jobs.first, jobs.last);
      if (!failed_.contains(key)) failed_[key] = TRY(failed_in(jobs));
      auto& failed = failed_.at(key);
      std::erase_if(failed, [&](JobId id) { return revived_->contains(id); });
      if (!failed.empty()) return failed.front();
    }
    return std::nullopt;
  }

 private:
  Result<std::vector<JobId>> failed_in(const JobRange& jobs) {
    std::vector<JobId> failed;
    for (const auto& job :
         TRY(finished_among({.among = jobs, .limit = static_cast<int>(jobs.size())}, *snapshot_))) {
      if (job.state() != JobState::succeeded) failed.push_back(job.id);
    }
    return failed;
  }

  const Snapshot* snapshot_;
  const std::set<JobId>* revived_;
  std::map<std::pair<JobId, JobId>, std::vector<JobId>> failed_;
};

/// The caller's own, from the oldest. It adds each to `ids`.
Result<std::vector<Job>> dependents_of(std::set<JobId>& ids, const Caller& caller,
                                       const Snapshot& snapshot) {
  const auto& state = snapshot.state();
  const auto comes_after_one = [&](const Dependency& each) {
    const auto next = ids.lower_bound(each.jobs.first);
    return next != ids.end() && each.jobs.contains(*next);
  };
  Prerequisites prerequisites(snapshot, ids);
  std::vector<Job> dependents;
  for (auto& job : TRY(finished_among(
           {.user = caller.name,
            .among = JobRange{*ids.begin(), state.last_job},
            .likely_state = JobState::cancelled,
            .likely_word = std::string(name_in(end_reason_names, EndReason::dependency_failed)),
            .limit = 2 * most_unfinished_jobs_of_a_user},
           snapshot))) {
    if (ids.contains(job.id) || !is_owner(caller, job) ||
        job.status.outcome.value_or(Outcome{}).reason != EndReason::dependency_failed ||
        std::ranges::none_of(job.batch().after, comes_after_one) ||
        !project_to_work_in(caller, state, job.spec.project) ||
        !check_time_allowed(job.spec.request, state.projects.at(job.spec.project)) ||
        TRY(prerequisites.unmet_by(job)))
      continue;
    if (job.spec.command.is_cut()) {
      const bool is_sibling = !dependents.empty() && job.batch().task &&
                              job.batch().task->array.contains(dependents.back().id);
      job.spec.command = is_sibling
                             ? dependents.back().spec.command
                             : TRY(snapshot.store().find_job(job.id)).value_or(job).spec.command;
    }
    ids.insert(job.id);
    dependents.push_back(std::move(job));
  }
  return dependents;
}

/// `fresh` is what a new submission would be.
Result<Job> respecified(Job job, const Job& fresh, bool keeps_dependencies) {
  // Rights over an array are those over any one of its tasks.
  if (job.batch().task && fresh.spec.project != job.spec.project)
    return fail_at("project",
                   "an array's tasks stay in one project.\nSubmit them anew: tranche run --array");
  if (fresh.nodes() != job.nodes())
    return fail_at("nodes",
                   "a job keeps its number of nodes.\nSubmit it anew: tranche run --nodes");
  auto batch = fresh.batch();
  batch.part = job.batch().part;
  batch.task = job.batch().task;
  if (batch.task && fresh.batch().task && fresh.batch().task->most_at_once)
    batch.task->most_at_once = fresh.batch().task->most_at_once;
  if (keeps_dependencies) batch.after = job.batch().after;
  const auto oldest = batch.task ? batch.task->array.first : job.parts().first;
  for (const auto& [jobs, must_succeed] : batch.after) {
    if (jobs.last < oldest) continue;
    return fail_at("after",
                   "a job comes only after older ones, and {} is not.\nSubmit it anew: tranche run",
                   to_text(jobs));
  }
  const auto submitted_at = job.spec.submitted_at;
  auto gang = std::exchange(job.spec, fresh.spec).gang;
  job.spec.gang = std::move(gang);
  job.spec.submitted_at = submitted_at;
  job.kind = std::move(batch);
  return job;
}

}  // namespace

Result<std::vector<Job>> jobs_to_retry(const Caller& caller, const Found& found,
                                       const std::optional<ArraySpec>& chosen,
                                       const Snapshot& snapshot) {
  const auto id = found.id();
  if (!std::holds_alternative<Batch>(found.job.kind)) {
    return fail(Code::invalid_state, "{} was not submitted as a job.\nStart its {} again.", id,
                found.job.is_pod() ? "pod" : "instance");
  }
  if (!is_owner(caller, found.job)) {
    return fail(Code::permission_denied,
                "only its owner may retry {}, which would run as they do.\nAsk {}.", id,
                found.job.spec.user);
  }
  if (chosen && !found.is_array) return fail_at("array", "{} is no array.\nLeave --array out.", id);
  const auto range = found.range();
  auto jobs =
      TRY(finished_among({.among = range, .limit = static_cast<int>(range.size())}, snapshot));
  if (chosen) {
    std::erase_if(jobs, [&](const Job& task) {
      return !std::ranges::binary_search(chosen->indexes,
                                         task.batch().task.value_or(ArrayTask{}).index);
    });
    if (jobs.size() < chosen->indexes.size())
      return fail_at(
          "array", "not all of those are finished tasks of {0}.\nSee them: tranche ps --array {0}",
          id);
  } else if (found.is_array) {
    const auto wanted = std::ranges::count(jobs, JobState::failed, &Job::state) > 0
                            ? JobState::failed
                            : JobState::cancelled;
    std::erase_if(jobs, [&](const Job& task) { return task.state() != wanted; });
    if (jobs.empty()) {
      return fail(
          Code::invalid_state,
          "no task of {0} has failed.\nTo run some again even so: tranche retry {0} --array TASKS",
          id);
    }
  } else if (jobs.empty()) {
    return fail(Code::invalid_state, "{0} has not finished.\nTo start it over: tranche requeue {0}",
                id);
  }
  for (auto& job : jobs) job.spec.command = found.job.spec.command;
  return jobs;
}

Result<Revival> retry(const Caller& caller, std::vector<Job> jobs, Submission submission,
                      bool keeps_dependencies, const Catalog& catalog, const Snapshot& snapshot,
                      Time now) {
  const auto& state = snapshot.state();
  // One task stands for all, and brings any new limit on how many run at once.
  if (submission.array) submission.array->indexes.resize(1);
  Revival revival{.changes = TRY(admit(caller, std::move(submission), catalog, snapshot, now))};
  std::vector<Job> by_rank;
  for (auto& change : revival.changes) {
    if (auto* part = get_if<Job>(&change)) by_rank.push_back(std::move(*part));
  }
  std::erase_if(revival.changes, [](const Change& it) { return holds_alternative<Job>(it); });
  const auto& fresh = by_rank.front();

  std::set<JobId> ids;
  std::vector<Change> changes;
  Prerequisites prerequisites(snapshot, ids);
  for (auto& job : jobs) {
    const auto& its = by_rank[static_cast<std::size_t>(job.rank()) % by_rank.size()];
    job = TRY(respecified(std::move(job), its, keeps_dependencies));
    if (const auto unmet = TRY(prerequisites.unmet_by(job))) {
      return fail(Code::invalid_state,
                  "{0} comes after {1}, which did not succeed.\nRetry that, and this waits for it "
                  "again: tranche retry {1}",
                  to_text(job.id), to_text(*unmet));
    }
    if (!job.is_later_part()) revival.retried.push_back(job.id);
    changes.emplace_back(revived(std::move(job), fmt::format("by {}.", caller.name), state, now));
  }
  ids.insert(revival.retried.begin(), revival.retried.end());
  for (auto& job : TRY(dependents_of(ids, caller, snapshot))) {
    job.spec.context = fresh.spec.context;
    // Their groups may have changed.
    if (caller.local) job.spec.identity = *caller.local;
    get<Batch>(job.kind).attached = false;
    get<Batch>(job.kind).stream.reset();
    if (!job.is_later_part()) revival.dependents.push_back(job.id);
    changes.emplace_back(revived(std::move(job), "with the job that it comes after.", state, now));
  }
  TRY(check_against_others(fresh, changes.size(), state));
  revival.changes.insert(revival.changes.begin(), std::move_iterator(changes.begin()),
                         std::move_iterator(changes.end()));
  return revival;
}

}  // namespace tranche::control
