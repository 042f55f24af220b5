#include "control/jobs/job_lookup.h"

#include <algorithm>

#include "control/auth/access.h"
#include "control/instances/instance_lookup.h"
#include "core/text.h"

namespace tranche::control {
namespace {

using MaybeFound = Result<std::optional<Found>>;

Result<std::optional<Job>> job_numbered(const Snapshot& snapshot, JobId id) {
  const auto unfinished = snapshot.state().jobs.find(id);
  if (unfinished != snapshot.state().jobs.end()) return unfinished->second;
  return snapshot.store().find_job(id);
}

/// As they were last committed, from the first.
Result<std::vector<Job>> stored_in(const Snapshot& snapshot, const JobRange& range) {
  auto jobs = TRY(snapshot.store().find_jobs(
      {.among = range, .with_finished = true, .limit = static_cast<int>(range.size())}));
  std::ranges::reverse(jobs);
  return jobs;
}

MaybeFound whole_array(const Snapshot& snapshot, const JobRange& array) {
  for (const auto& task : snapshot.state().jobs_in(array)) {
    if (task.granted() != nullptr) return Found{task, true};
  }
  if (const auto* waiting = snapshot.state().first_unfinished(array)) return Found{*waiting, true};
  auto tasks = TRY(stored_in(snapshot, array));
  if (tasks.empty()) return std::nullopt;
  for (const auto state : {JobState::failed, JobState::cancelled}) {
    const auto task = std::ranges::find(tasks, state, &Job::state);
    if (task != tasks.end()) return Found{std::move(*task), true};
  }
  return Found{std::move(tasks.back()), true};
}

MaybeFound in_array(const Snapshot& snapshot, JobId first, std::string_view suffix) {
  const auto job = TRY(job_numbered(snapshot, first));
  if (!job || !job->batch().task || job->batch().task->array.first != first) return std::nullopt;
  if (suffix.empty()) return whole_array(snapshot, job->batch().task->array);
  const auto index = parse_integer<std::int64_t>(suffix.substr(1));
  for (const auto& task : TRY(stored_in(snapshot, job->batch().task->array))) {
    if (!task.batch().task || task.batch().task->index != index) continue;
    return Found{TRY(job_numbered(snapshot, task.id)).value_or(task)};
  }
  return std::nullopt;
}

Result<std::vector<Job>> find_jobs(const Snapshot& snapshot, const Caller& caller,
                                   const store::JobQuery& query) {
  return snapshot.store().find_jobs(TRY(within_reach(caller, snapshot.state(), query)));
}

MaybeFound by_name(const Snapshot& snapshot, const Caller& caller, const std::string& name) {
  store::JobQuery query{.user = caller.name, .name = name, .limit = 1};
  auto newest = TRY(find_jobs(snapshot, caller, query));
  if (!newest.empty()) {
    const Found found{newest.front(), newest.front().batch().task.has_value()};
    query.before = found.range().first;
    if (const auto other = TRY(find_jobs(snapshot, caller, query)); !other.empty()) {
      return fail(Code::ambiguous_name, "both {} and {} are called \"{}\".\nUse an id: tranche ps",
                  to_text(other.front().id), found.id(), printable(name));
    }
  } else {
    query.with_finished = true;
    newest = TRY(find_jobs(snapshot, caller, query));
  }
  if (newest.empty()) return std::nullopt;
  if (const auto& task = newest.front().batch().task) return whole_array(snapshot, task->array);
  return Found{TRY(job_numbered(snapshot, newest.front().id)).value_or(newest.front())};
}

/// "sweep[4]", where nothing has that very name.
MaybeFound by_index(const Snapshot& snapshot, const Caller& caller, const std::string& text) {
  const auto bracket = text.rfind('[');
  if (bracket == std::string::npos || !text.ends_with(']')) return std::nullopt;
  const auto name = text.substr(0, bracket);
  auto first = parse_array_id(name);
  if (!first) {
    const auto named = TRY(by_name(snapshot, caller, name));
    if (!named || !named->is_array) return std::nullopt;
    first = named->range().first;
  }
  return in_array(snapshot, *first,
                  std::string_view(text).substr(bracket, text.size() - bracket - 1));
}

MaybeFound look_up(const Snapshot& snapshot, const Caller& caller, const std::string& text) {
  if (const auto id = parse_job_id(text)) {
    auto job = TRY(job_numbered(snapshot, *id));
    if (!job) return std::nullopt;
    const bool heads_an_array = job->batch().task && job->batch().task->array.first == *id &&
                                job->batch().task->array.size() > 1;
    if (!heads_an_array || !parse_integer<std::int64_t>(text)) return Found{std::move(*job)};
    return fail(
        Code::ambiguous_name,
        "{} could be an array or its first task.\nWrite {} for all the tasks, or {} for that one.",
        text, array_id(*id), to_text(*id));
  }
  const auto stem = std::string_view(text).substr(0, text.find('_'));
  // Slurm's 12_3, unless that is a name.
  if (const auto number = parse_integer<std::int64_t>(stem)) {
    auto named = TRY(by_name(snapshot, caller, text));
    return named ? named
                 : in_array(snapshot, JobId{*number}, std::string_view(text).substr(stem.size()));
  }
  if (const auto first = parse_array_id(stem)) {
    return in_array(snapshot, *first, std::string_view(text).substr(stem.size()));
  }
  auto named = TRY(by_name(snapshot, caller, text));
  return named ? named : by_index(snapshot, caller, text);
}

}  // namespace

JobRange Found::range() const {
  return is_array && job.batch().task ? job.batch().task->array : job.parts();
}

std::string Found::id() const {
  return is_array ? array_id(range().first) : to_text(job.id);
}

Result<Found> find_job(const Snapshot& snapshot, const Caller& caller,
                       const std::string& id_or_name) {
  auto found = TRY(look_up(snapshot, caller, id_or_name));
  if (!found) {
    if (const auto instance = find_instance(caller, snapshot.state(), id_or_name)) {
      return fail(Code::not_found,
                  "{0} is an instance, and no job.\nUse `tranche instance`, as in: tranche "
                  "instance show {0}",
                  instance->name);
    }
    return fail(Code::not_found, "there is no job \"{}\".\nSee the ids: tranche ps --all{}",
                printable(id_or_name), id_or_name.ends_with(']') ? " --tasks" : "");
  }
  TRY(check_may_see(caller, snapshot.state(), found->job));
  if (found->job.spec.command.is_cut())
    found->job = TRY(job_numbered(snapshot, found->job.id)).value_or(found->job);
  return std::move(*found);
}

Result<std::vector<Job>> all_parts_of(const Snapshot& snapshot, const Job& job) {
  if (!job.is_part()) return std::vector{job};
  auto parts = unfinished_in(snapshot.state(), job.parts());
  return parts.empty() ? stored_in(snapshot, job.parts()) : parts;
}

Result<Job> part_of(const Snapshot& snapshot, const Job& job, std::int64_t rank) {
  const auto id = JobId{static_cast<std::int64_t>(job.parts().first) + rank % job.nodes()};
  auto part = rank >= 0 && rank < job.nodes() ? TRY(job_numbered(snapshot, id)) : std::nullopt;
  if (part) return std::move(*part);
  return fail_at("node", "{} has no part {}.\nWrite a rank from 0 to {}.", job.known_as(), rank,
                 job.nodes() - 1);
}

Result<store::JobQuery> within_reach(const Caller& caller, const State& state,
                                     store::JobQuery query) {
  if (query.project) TRY(check_may_list(caller, state, *query.project));
  if (caller.administrator) return query;
  auto& reach = query.reach.emplace();
  if (caller.local) reach.uid = caller.local->uid;
  for (const auto& [name, project] : state.projects) {
    if (may_use(caller, project)) reach.projects.push_back(name);
  }
  return query;
}

std::vector<Job> unfinished_in(const State& state, const JobRange& range) {
  std::vector<Job> jobs;
  for (const auto& job : state.jobs_in(range)) {
    if (!job.status.outcome) jobs.push_back(job);
  }
  return jobs;
}

Result<Dependency> dependency_on(const Snapshot& snapshot, const Caller& caller,
                                 const std::string& id_or_name, bool must_succeed) {
  const auto found = TRY(find_job(snapshot, caller, id_or_name));
  auto range = found.range();
  // A job's parts all end as its first does.
  if (!found.is_array) range.last = range.first;
  for (const auto& job : TRY(stored_in(snapshot, range))) {
    if (!must_succeed || !job.status.outcome || job.state() == JobState::succeeded) continue;
    return fail(Code::invalid_state,
                "{} did not succeed, so a job that comes after it could never start.\nRun that "
                "again first with `tranche retry`, or use --after-any.",
                to_text(job.id));
  }
  return Dependency{range, must_succeed};
}

}  // namespace tranche::control
