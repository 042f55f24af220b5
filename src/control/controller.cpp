#include "control/controller.h"

#include <algorithm>

#include "control/access.h"
#include "control/watch.h"
#include "core/text.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_silence = 10s;
constexpr Duration longest_passing_use = 1min;
constexpr Duration between_sweeps = 10min;
constexpr const char* silent_driver = "the driver does not answer";

std::optional<Time> end_of_time_limit(const Job& job) {
  if (!job.attempt || !job.request.time_limit) return std::nullopt;
  return job.attempt->started_at + *job.request.time_limit;
}

Outcome outcome_of(const Job& job, const runtime::Exit& exit, Time now) {
  // A file's time is coarser than the clock, and can read as before the start.
  const auto at = std::max(exit.at.value_or(now), job.attempt ? job.attempt->started_at : now);
  if (job.stop) return {job.stop->reason, job.stop->message, exit.exit_code, at};
  return {exit.reason, exit.message, exit.exit_code, at};
}

}  // namespace

Controller::Controller(Node node, Bytes outside_tolerance, store::Store& store,
                       runtime::Runtime& runtime)
    : node_(std::move(node)),
      store_(&store),
      runtime_(&runtime),
      sample_(node_.cards.size()),
      outside_since_(node_.cards.size()),
      conditions_{std::vector(node_.cards.size(), CardCondition{silent_driver, {}}),
                  outside_tolerance, std::nullopt, true} {}

Result<> Controller::load() {
  if (loaded_) return {};
  state_ = TRY(store_->load());
  loaded_ = true;
  // Now, so that a job which ended while nobody watched is seen as that before it is judged.
  for (const auto& [id, job] : state_.jobs) {
    if (job.attempt) runtime_->ensure_started(job);
  }
  if (!state_.projects.contains(default_project)) record(Project{std::string(default_project)});
  return {};
}

void Controller::record(Change change) {
  state_.apply(change);
  uncommitted_.push_back(std::move(change));
}

void Controller::observe(Sample sample, Time now) {
  conditions_.cards = conditions_from(sample, sampled_at_ == Time{} ? Sample{} : sample_);
  for (std::size_t index = 0; index < outside_since_.size(); ++index) {
    auto& since = outside_since_[index];
    auto& card = conditions_.cards.at(index);
    if (card.outside <= conditions_.outside_tolerance) {
      since.reset();
    } else if (!since) {
      since = now;
    }
    if (since && now - *since < longest_passing_use) card.outside_since = since;
  }
  sample_ = std::move(sample);
  sampled_at_ = now;
}

void Controller::judge_guard(const Result<>& proof) {
  conditions_.guard_unproved = false;
  conditions_.shares_refused = proof ? std::nullopt : std::optional(proof.error());
}

/// The job as it is to be, if something has happened to it.
std::optional<Job> Controller::reviewed(const Job& job, Time now) const {
  const auto with = [&](auto field, auto value) {
    auto changed = job;
    changed.*field = std::move(value);
    return changed;
  };
  if (job.outcome) return std::nullopt;
  if (!job.attempt) {
    if (!job.attached || runtime_->caller_present(job)) return std::nullopt;
    return with(&Job::outcome,
                Outcome{EndReason::caller_gone,
                        "its `tranche run` left while it was queued.\nUse --detach for a job that "
                        "should wait without you.",
                        std::nullopt, now});
  }
  if (const auto exit = runtime_->exit_of(job)) {
    return with(&Job::outcome, outcome_of(job, *exit, now));
  }
  if (job.stop && job.stop->kill_at <= now) return std::nullopt;
  // No grace for this: the memory is a neighbour's.
  if (auto overuse = find_overuse(job, node_, sample_)) {
    return with(&Job::stop, Stop{EndReason::gpu_memory_exceeded, std::move(*overuse), now});
  }
  if (const auto end = end_of_time_limit(job); !job.stop && end && *end <= now) {
    return with(&Job::stop,
                Stop{EndReason::time_limit,
                     fmt::format("it reached its time limit of {}.\nAsk for longer with --time.",
                                 to_text(job.request.time_limit.value_or(0s))),
                     now + job.request.grace});
  }
  return std::nullopt;
}

void Controller::decide(Time now) {
  for (const auto& [id, job] : state_.jobs) {
    if (auto changed = reviewed(job, now)) record(std::move(*changed));
  }
  if (now - sampled_at_ > longest_silence) {
    for (auto& card : conditions_.cards) card.fault = silent_driver;
  }
  plan_ = schedule(state_, node_, conditions_);
  for (auto& start : std::exchange(plan_.starts, {})) {
    auto job = state_.jobs.at(start.job);
    job.attempt = Attempt{1, std::move(start.grant), runtime_->boot_id(), now};
    record(std::move(job));
  }
}

void Controller::act(Time now) {
  std::erase_if(state_.jobs, [&](const auto& entry) {
    const Job& job = entry.second;
    if (job.outcome) runtime_->remove(job);
    return job.outcome.has_value();
  });
  for (const auto& [id, job] : state_.jobs) {
    if (!job.attempt) continue;
    runtime_->ensure_started(job);
    if (!job.stop) continue;
    runtime_->stop(job, now < job.stop->kill_at ? runtime::Force::terminate : runtime::Force::kill);
  }
  if (now >= next_sweep_) {
    runtime_->sweep(state_);
    next_sweep_ = now + between_sweeps;
  }
}

Result<> Controller::undo_uncommitted(Time now) {
  const auto before = std::exchange(state_, {});
  loaded_ = false;
  TRY(load());
  // A job that is over its share or its time is ended even so. Others depend on that.
  for (const auto& [id, job] : before.jobs) {
    const auto stored = state_.jobs.find(id);
    if (stored == state_.jobs.end() || !job.stop || job.stop->reason == EndReason::cancelled)
      continue;
    auto stopped = stored->second;
    stopped.stop = job.stop;
    record(std::move(stopped));
  }
  // Something to commit, so that a later round finds out when the store is well again.
  record(Setting{"last_failed_commit", to_text(now)});
  return {};
}

Result<> Controller::settle(Time now) {
  TRY(load());
  decide(now);
  const auto committed =
      uncommitted_.empty() ? Result<>() : store_->commit(std::exchange(uncommitted_, {}));
  if (committed) {
    store_trouble_.reset();
    act(now);
    return {};
  }
  const Error trouble{Code::unavailable,
                      fmt::format("the server cannot write to its store ({}), so nothing was "
                                  "changed.\nAsk an administrator to check its disk.",
                                  committed.error().message)};
  store_trouble_ = trouble;
  if (undo_uncommitted(now)) act(now);
  return Failure(trouble);
}

Time Controller::next_deadline(Time now) const {
  Time next = now + (store_trouble_ ? 1s : longest_silence);
  for (const auto& [id, job] : state_.jobs) {
    // Nothing announces that a waiting caller has gone.
    std::optional<Time> due = job.attached && !job.attempt ? now + 1s : end_of_time_limit(job);
    if (job.stop) due = job.stop->kill_at;
    if (due && *due > now) next = std::min(next, *due);
  }
  return next;
}

bool Controller::needs_fresh_samples() const {
  return std::ranges::any_of(state_.jobs, [](const auto& entry) {
    return !entry.second.attempt || entry.second.request.gpu_memory;
  });
}

Result<Job> Controller::find_job(const Caller& caller, const std::string& id_or_name) const {
  std::optional<Job> job;
  if (const auto id = parse_job_id(id_or_name)) {
    const auto unfinished = state_.jobs.find(*id);
    job = unfinished != state_.jobs.end() ? unfinished->second : TRY(store_->find_job(*id));
  } else {
    store::JobQuery query{.user = caller.name, .name = id_or_name, .limit = 2};
    auto named = TRY(find_jobs(caller, query));
    if (named.size() > 1) {
      return fail(Code::ambiguous_name, "both {} and {} are called \"{}\".\nUse an id: tranche ps",
                  to_text(named[1].id), to_text(named[0].id), printable(id_or_name));
    }
    query.with_finished = true;
    if (named.empty()) named = TRY(find_jobs(caller, query));
    if (!named.empty()) job = std::move(named.front());
  }
  if (!job) {
    return fail(Code::not_found, "there is no job \"{}\".\nSee the ids: tranche ps --all",
                printable(id_or_name));
  }
  TRY(check_may_see(caller, state_, *job));
  return *job;
}

Result<std::vector<Job>> Controller::find_jobs(const Caller& caller, store::JobQuery query) const {
  if (query.project) TRY(project_for(caller, state_, *query.project));
  if (!caller.administrator) {
    auto& reach = query.reach.emplace();
    if (caller.local) reach.uid = caller.local->uid;
    for (const auto& [name, project] : state_.projects) {
      if (may_use(caller, project)) reach.projects.push_back(name);
    }
  }
  return store_->find_jobs(query);
}

}  // namespace tranche::control
