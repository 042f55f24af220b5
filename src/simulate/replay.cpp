#include "simulate/replay.h"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>

#include "scheduler/scheduler.h"
#include "simulate/openb.h"

namespace tranche::simulate {
namespace {

constexpr std::int64_t most_parts = 5'000'000;
/// While more jobs wait than the queue's depth.
constexpr Duration between_passes = std::chrono::minutes(2);

NodeIndex cluster_of(const ReplaySetup& setup) {
  std::vector<Node> nodes;
  for (int left = setup.gpus; left > 0; left -= setup.gpus_in_a_node) {
    const int cards = std::min(left, setup.gpus_in_a_node);
    nodes.push_back(
        plain_node(std::to_string(nodes.size()), cards, "gpu", cpus(12) * cards, gib(128) * cards));
  }
  return NodeIndex(std::move(nodes));
}

class Simulation {
 public:
  Simulation(const JobTrace& trace, const ReplaySetup& setup)
      : trace_(&trace),
        policy_(setup.policy),
        queue_depth_(setup.queue_depth > 0 ? setup.queue_depth : SIZE_MAX),
        widest_(std::min(setup.gpus, setup.gpus_in_a_node)),
        cluster_(cluster_of(setup)),
        conditions_{.cards = std::vector<CardCondition>(cluster_.card_count())},
        state_(setup.plan) {}

  History run(const Progress& progress) && {
    const auto& jobs = trace_->jobs;
    while (true) {
      const auto arrived = history_.fates.size();
      now_ = std::min({arrived < jobs.size() ? jobs[arrived].submitted_at : never,
                       endings_.empty() ? never : endings_.begin()->first, stale_at_});
      if (now_ == never) break;
      while (!endings_.empty() && endings_.begin()->first == now_) {
        const auto id = endings_.begin()->second;
        end_attempt(state_.jobs.at(id), false);
        state_.jobs.erase(id);
        parts_.erase(id);
      }
      for (auto next = arrived; next < jobs.size() && jobs[next].submitted_at == now_; ++next) {
        admit(jobs[next]);
      }
      settle();
      progress(arrived - std::min(arrived, parts_.size()), jobs.size());
    }
    for (const auto& [id, part] : parts_) history_.fates[part.job].refused = true;
    return std::move(history_);
  }

 private:
  /// One user's waiting jobs in one project.
  struct Line {
    std::size_t seen = 0;
    std::deque<Job> unseen;
  };
  struct Part {
    std::size_t job;
    Line* line;
    Time queued_since;
    Duration waited{};
  };

  [[nodiscard]] SchedulerInput input() const {
    return {state_, cluster_, conditions_, workload_profile_, policy_, now_};
  }

  bool could_run(const Job& job) {
    const auto [known, is_new] = could_run_.try_emplace({job.spec.project, job.resources().gpus});
    if (is_new) known->second = check_could_run(job, input()).has_value();
    return known->second;
  }

  void admit(const TracedJob& traced) {
    const auto uid = static_cast<std::uint32_t>(uids_.size());
    Job job{.spec = {.project = state_.projects.contains(traced.tenant)
                                    ? traced.tenant
                                    : std::string(default_project),
                     .identity = {uids_.try_emplace(traced.user, uid).first->second},
                     .request = {.resources = {.gpus = std::min(traced.gpus, widest_)},
                                 .policy = {.time_limit = traced.time_limit, .grace = {}}},
                     .submitted_at = now_}};
    const auto number = history_.fates.size();
    if (history_.fates.emplace_back(job.spec.project, !could_run(job)).refused) return;
    for (int left = traced.gpus; left > 0; left -= widest_) {
      job.id = JobId{static_cast<std::int64_t>(state_.last_job) + 1};
      job.spec.request.resources.gpus = std::min(left, widest_);
      if (workload_.observe(job.spec.request)) workload_profile_ = workload_.profile_for(cluster_);
      state_.last_job = job.id;
      auto& line = lines_[{job.spec.project, job.spec.identity.uid}];
      parts_[job.id] = {number, &line, now_};
      line.unseen.push_back(job);
      top_up(line);
    }
  }

  void top_up(Line& line) {
    for (; !line.unseen.empty() && line.seen < queue_depth_; ++line.seen) {
      state_.apply(std::move(line.unseen.front()));
      line.unseen.pop_front();
      changed_ = true;
    }
  }

  [[nodiscard]] Time end_of(JobId id, const Attempt& attempt) const {
    return attempt.started_at + trace_->jobs[parts_.at(id).job].duration;
  }

  void end_attempt(const Job& job, bool evicted) {
    if (!job.status.attempt) return;
    auto& part = parts_.at(job.id);
    endings_.erase({end_of(job.id, *job.status.attempt), job.id});
    state_.projects.at(job.spec.project)
        .recent_use.add(*job.status.attempt, now_, policy_.half_life);
    history_.stints.push_back(
        {part.job, job.resources().gpus, job.status.attempt->started_at, now_, evicted});
    if (evicted) ++history_.fates[part.job].evictions;
    part.queued_since = now_;
    changed_ = true;
  }

  void settle() {
    if (stale_at_ <= now_) changed_ = true;
    if (!changed_) return;
    const bool is_backlogged = state_.jobs.size() - endings_.size() > queue_depth_;
    if (is_backlogged && now_ < last_pass_ + between_passes) {
      stale_at_ = last_pass_ + between_passes;
      return;
    }
    last_pass_ = now_;
    stale_at_ = never;
    while (std::exchange(changed_, false) && state_.jobs.size() > endings_.size()) {
      const auto plan = schedule(input(), {}, Detail::decisions_only);
      stale_at_ = plan.stale_at.value_or(never);
      for (auto& job : carried_out(plan, input())) {
        if (job.status.stop) {
          end_attempt(job, true);
          job.requeue({});
          ++parts_.at(job.id).line->seen;
        } else if (job.status.attempt) {
          auto& part = parts_.at(job.id);
          auto& longest = history_.fates[part.job].waited;
          longest = std::max(longest, part.waited += now_ - part.queued_since);
          endings_.emplace(end_of(job.id, *job.status.attempt), job.id);
          --part.line->seen;
          top_up(*part.line);
        }
        state_.jobs.at(job.id) = std::move(job);
      }
    }
  }

  const JobTrace* trace_;
  Policy policy_;
  std::size_t queue_depth_;
  int widest_;
  NodeIndex cluster_;
  Conditions conditions_;
  State state_;
  Workload workload_;
  WorkloadProfile workload_profile_;
  Time now_;
  Time last_pass_;
  Time stale_at_ = never;
  /// Whether the scheduler has something new to see.
  bool changed_ = false;
  std::map<std::pair<std::string, std::uint32_t>, Line> lines_;
  std::set<std::pair<Time, JobId>> endings_;
  std::unordered_map<JobId, Part> parts_;
  std::map<std::string, std::uint32_t> uids_;
  std::map<std::pair<std::string, int>, bool> could_run_;
  History history_;
};

}  // namespace

Result<History> replay(const JobTrace& trace, const ReplaySetup& setup, const Progress& progress) {
  const int widest = std::min(setup.gpus, setup.gpus_in_a_node);
  std::int64_t parts = 0;
  for (const auto& job : trace.jobs) parts += (job.gpus + widest - 1) / widest;
  if (parts > most_parts) {
    return fail(Code::too_large,
                "on nodes of {} GPUs the trace is {} jobs, and the most is {}.\nReplay a shorter "
                "period, or raise --node-gpus.",
                widest, parts, most_parts);
  }
  return Simulation(trace, setup).run(progress);
}

}  // namespace tranche::simulate
