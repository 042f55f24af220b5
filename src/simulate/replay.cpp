#include "simulate/replay.h"

#include <algorithm>
#include <set>

#include "model/projects/quota.h"
#include "scheduler/scheduler.h"
#include "simulate/waiting_lines.h"

namespace tranche::simulate {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t most_parts = 5'000'000;
/// As an H200 copied 17.4 GiB: out in 10.9 s, and back in 5.2 s. Cards are copied one by one.
constexpr Duration to_copy_a_gib_out = 630ms;
constexpr Duration to_copy_a_gib_back = 300ms;

JobId part_of(JobId first, int part) {
  return JobId{static_cast<std::int64_t>(first) + part};
}

class Simulation {
 public:
  Simulation(const JobTrace& trace, const ReplaySetup& setup)
      : trace_(&trace),
        setup_(&setup),
        cluster_(cluster_of(setup)),
        shapes_(cluster_),
        conditions_{.cards = std::vector<CardCondition>(cluster_.card_count()),
                    .movable_models = setup.moves_paused ? std::set{cluster_.kinds().front().model}
                                                         : std::set<std::string>()},
        known_{Room(cluster_, conditions_)},
        state_(setup.plan),
        lines_(state_, setup.queue_depth) {}

  History run(const Progress& progress) && {
    const auto& jobs = trace_->jobs;
    while (true) {
      const auto arrived = history_.fates.size();
      now_ = std::min({arrived < jobs.size() ? jobs[arrived].submitted_at : never,
                       events_.empty() ? never : events_.begin()->first, stale_at_});
      if (now_ == never) break;
      changed_ = stale_at_ == now_;
      while (!events_.empty() && events_.begin()->first == now_) go_on(events_.begin()->second);
      for (auto next = arrived; next < jobs.size() && jobs[next].submitted_at == now_; ++next)
        admit(jobs[next]);
      while (std::exchange(changed_, false)) carry_out_a_plan();
      progress(arrived - std::min(arrived, runs_.size()), jobs.size());
    }
    for (const auto& [first, run] : runs_) history_.fates[run.job].refused = true;
    return std::move(history_);
  }

 private:
  /// A job of the trace that has not finished. It is known by the first of its parts.
  struct Run {
    std::size_t job = 0;
    int parts = 1;
    MilliGpus cost;
    /// Of its duration.
    Duration done{};
    /// When it last began to work, or to be copied.
    Time since;
    /// When that is over. `never` while it holds no GPU.
    Time until = never;
  };

  [[nodiscard]] SchedulerInput input() {
    return {state_,         cluster_, conditions_, workload_profile_,
            setup_->policy, now_,     &shapes_,    &known_};
  }

  /// A plan has no limits but those of projects and departments.
  bool could_run(const Job& job, MilliGpus cost) {
    const auto [known, is_new] = could_run_.try_emplace({job.spec.project, cost});
    if (!is_new) return known->second;
    const auto& project = state_.projects.at(job.spec.project);
    const Entitlements entitlements(state_, cluster_.capacity());
    auto limit = entitlements.of(project).limit;
    if (project.department)
      limit = std::min(limit, entitlements.of(state_.departments.at(*project.department)).limit);
    return known->second = cost <= limit;
  }

  void admit(const TracedJob& traced) {
    const auto uid = static_cast<std::uint32_t>(uids_.size());
    const auto first = part_of(state_.last_job, 1);
    Job job{.spec = {.project = state_.projects.contains(traced.tenant)
                                    ? traced.tenant
                                    : std::string(default_project),
                     .identity = {uids_.try_emplace(traced.user, uid).first->second},
                     .submitted_at = now_}};
    Run run{history_.fates.size(), nodes_for(traced, *setup_)};
    if (run.parts > 1) job.spec.gang = {to_text(first), run.parts};
    std::vector<Job> parts;
    for (int part = 0; part < run.parts; ++part) {
      job.id = part_of(first, part);
      job.spec.request = request_of(traced, part, *setup_);
      const auto& shape = shapes_.of(job.spec.request);
      run.cost += shape ? shape->least_cost : no_limit + gpus(1);
      parts.push_back(job);
    }
    const bool is_refused = traced.gpus > cluster_.capacity() || !could_run(job, run.cost);
    if (history_.fates.emplace_back(job.spec.project, is_refused).refused) return;

    state_.last_job = job.id;
    runs_[first] = run;
    for (const auto& part : parts) {
      if (setup_->policy.pause && part.policy().may_pause && !can_be_paused(traced, *setup_))
        conditions_.unpausable.insert(part.id);
      if (workload_.observe(part.spec.request)) workload_profile_ = workload_.profile_for(cluster_);
    }
    // Behind its like, and with its project's share settled, it could change no plan.
    const auto share = shares_.find(job.spec.project);
    const bool follows_its_like = lines_.add(std::move(parts), run.cost);
    if (!follows_its_like || share == shares_.end() || !share->second.wants_more) changed_ = true;
  }

  void expect(JobId first, Duration length) {
    auto& run = runs_.at(first);
    run.since = now_;
    events_.emplace(run.until = now_ + length, first);
  }

  /// Ends the working or the copying that it is at, if any.
  void close_stint(JobId first, bool was_working) {
    auto& run = runs_.at(first);
    if (run.until == never) return;
    events_.erase({std::exchange(run.until, never), first});
    history_.stints.push_back({run.job, run.since, now_});
    auto& fate = history_.fates[run.job];
    (was_working ? run.done : fate.lost) += now_ - run.since;
    if (was_working) fate.waited -= now_ - run.since;
  }

  void work(JobId first) {
    const auto& run = runs_.at(first);
    expect(first, trace_->jobs[run.job].duration - run.done);
  }

  void count_recent_use(const Job& job) {
    if (!job.status.attempt || job.is_paused()) return;
    state_.projects.at(job.spec.project)
        .recent_use.add(*job.status.attempt, now_, setup_->policy.half_life);
  }

  /// It has finished its work, or a copy.
  void go_on(JobId first) {
    auto& job = state_.jobs.at(first);
    close_stint(first, job.pause() == nullptr);
    if (job.is_at(Pause::Step::resuming)) {
      job.finish_pause_step(now_);
      work(first);
      // Only now does its time limit count again.
      changed_ = changed_ || job.policy().time_limit;
      return;
    }
    changed_ = true;
    if (job.pause() != nullptr) {
      count_recent_use(job);
      job.finish_pause_step(now_);
      return;
    }
    const auto run = runs_.extract(first).mapped();
    history_.fates[run.job].waited += now_ - job.spec.submitted_at;
    for (int part = 0; part < run.parts; ++part) {
      conditions_.unpausable.erase(part_of(first, part));
      known_.uses.erase(part_of(first, part));
      count_recent_use(state_.jobs.extract(part_of(first, part)).mapped());
    }
  }

  /// With all its gang. It goes back to its place in the queue.
  void end_evicted(JobId first) {
    auto& run = runs_.at(first);
    auto& fate = history_.fates[run.job];
    const auto& job = state_.jobs.at(first);
    // One that was paused turns out to have been ended.
    job.is_paused() ? --fate.pauses : ++fate.evictions;
    close_stint(first, job.pause() == nullptr);
    const auto& interval = setup_->checkpoint_every;
    const auto unsaved = interval ? run.done % *interval : run.done;
    run.done -= unsaved;
    fate.lost += unsaved;
    std::vector<Job> parts;
    for (int part = 0; part < run.parts; ++part) {
      auto& each =
          parts.emplace_back(std::move(state_.jobs.extract(part_of(first, part)).mapped()));
      count_recent_use(each);
      each.status = {};
    }
    lines_.add(std::move(parts), run.cost);
    changed_ = true;
  }

  [[nodiscard]] Footprint footprint_of(const Grant& grant) const {
    Footprint footprint{.on_host = grant.memory * setup_->percent_of_memory_used / 100,
                        .may_move = true};
    for (const auto& slice : grant.slices) footprint.on_cards += slice.memory;
    return footprint;
  }

  Plan make_plan() {
    while (true) {
      auto seen = input();
      seen.backlogs = lines_.backlogs();
      auto plan = schedule(seen, {}, Detail::decisions_only);
      if (plan.backlogs_needed.empty()) return plan;
      for (const auto backlog : plan.backlogs_needed) lines_.show_more(backlog);
    }
  }

  void carry_out_a_plan() {
    stale_at_ = never;
    if (lines_.is_empty() && events_.size() == runs_.size()) return;
    auto plan = make_plan();
    lines_.show_less();
    stale_at_ = plan.stale_at.value_or(never);
    Footprints footprints;
    for (const auto& eviction : plan.evictions) {
      const auto& job = state_.jobs.at(eviction.job);
      if (setup_->policy.pause && job.policy().may_pause && !job.is_paused() &&
          !conditions_.unpausable.contains(job.id))
        footprints.emplace(job.id, footprint_of(*job.granted()));
    }
    std::set<JobId> ended;
    for (auto& changed : carried_out(plan, input(), footprints)) {
      const auto first = std::prev(runs_.upper_bound(changed.id))->first;
      auto& job = state_.jobs.at(changed.id);
      if (changed.status.stop) {
        ended.insert(first);
        continue;
      }
      if (changed.id == first) follow(job, changed);
      changed.status.events.clear();
      if (auto& attempt = changed.status.attempt; attempt && !job.status.attempt) {
        attempt->usage.memory = footprint_of(attempt->grant).on_host;
        attempt->usage.gpu_memory = attempt->grant.slices.front().memory;
      }
      job = std::move(changed);
      if (job.granted() != nullptr) known_.uses[job.id] = known_.empty.use_of(*job.granted());
    }
    for (const auto first : ended) end_evicted(first);
    shares_ = std::move(plan.shares);
  }

  void follow(const Job& before, const Job& after) {
    if (!after.status.attempt) return;
    if (!before.status.attempt) {
      lines_.remove(before);
      work(before.id);
      return;
    }
    if (before.status.attempt->pause_steps == after.status.attempt->pause_steps) return;
    const bool is_pausing = after.is_at(Pause::Step::pausing);
    close_stint(before.id, before.pause() == nullptr);
    expect(before.id, (is_pausing ? to_copy_a_gib_out : to_copy_a_gib_back) *
                          in_mib(after.pause()->footprint.on_cards) / 1024);
    if (!is_pausing) return;
    auto& fate = history_.fates[runs_.at(before.id).job];
    ++fate.evictions;
    ++fate.pauses;
  }

  const JobTrace* trace_;
  const ReplaySetup* setup_;
  NodeIndex cluster_;
  Shapes shapes_;
  Conditions conditions_;
  KnownRoom known_;
  State state_;
  WaitingLines lines_;
  Workload workload_;
  WorkloadProfile workload_profile_;
  decltype(Plan::shares) shares_;
  Time now_;
  Time stale_at_ = never;
  /// Whether the scheduler has something new to see.
  bool changed_ = false;
  std::map<JobId, Run> runs_;
  /// Each run's `until`.
  std::set<std::pair<Time, JobId>> events_;
  std::map<std::string, std::uint32_t> uids_;
  std::map<std::pair<std::string, MilliGpus>, bool> could_run_;
  History history_;
};

}  // namespace

Result<History> replay(const JobTrace& trace, const ReplaySetup& setup, const Progress& progress) {
  std::int64_t parts = 0;
  for (const auto& job : trace.jobs) parts += nodes_for(job, setup);
  if (parts > most_parts) {
    return fail(Code::too_large,
                "on nodes of {} GPUs the trace is {} jobs, and the most is {}.\nReplay a shorter "
                "period, or raise --node-gpus.",
                setup.widest(), parts, most_parts);
  }
  return Simulation(trace, setup).run(progress);
}

}  // namespace tranche::simulate
