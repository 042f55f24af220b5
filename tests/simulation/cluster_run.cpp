#include "tests/simulation/cluster_run.h"

#include "control/jobs/admission.h"
#include "control/jobs/job_commands.h"
#include "tests/unit/lab.h"

namespace tranche::simulation {

ClusterRun::ClusterRun(std::uint64_t seed, std::optional<std::int64_t> fatal_point, Counts& counts)
    : dice_(seed), crash_dice_(~seed), fatal_point_(0), counts_(&counts) {
  disk_.committed = [this](std::span<const Change> changes) {
    for (const auto& change : changes) {
      const auto* job = std::get_if<Job>(&change);
      if (job == nullptr || !job->status.outcome || !job->status.attempt) continue;
      require(!cluster_.runs(job->status.attempt->pod_uid), "{} was finished while its pod ran",
              to_text(job->id));
    }
  };
  const std::vector<Change> start{
      Project{.name = "lab", .quota = gpus(2), .limit = gpus(Kubernetes::most_gpus)},
      Project{.name = "default", .quota = gpus(2), .limit = gpus(4)},
      Pool{
          .name = "pool", .accelerator = {Kubernetes::model, 2}, .size = 2, .least = 2, .most = 2}};
  require(disk_.commit(start).has_value(), "the store cannot be written");
  points_ = 0;
  fatal_point_ = fatal_point;
}

void ClusterRun::may_crash() {
  ++points_;
  if (fatal_point_ ? points_ == *fatal_point_ : crash_dice_.one_in(60)) throw Crash();
}

void ClusterRun::send_a_command(control::Controller& controller) {
  const auto& jobs = controller.state().jobs;
  if (!jobs.empty() && (jobs.size() > 12 || dice_.one_in(4))) {
    const auto& job = dice_.among(jobs).second;
    // The rest of a gang would wait for it for ever.
    if (job.status.outcome || job.spec.gang) return;
    if (const auto told = control::cancelled(test::administrator(), job, true, cluster_.now))
      controller.record(*told);
    return;
  }
  auto request =
      dice_.one_in(2) ? test::share(10 + dice_.under(20)) : Request{{.gpus = 1 + dice_.under(2)}};
  request.policy.preemptible = dice_.one_in(2);
  const auto made = control::submit(test::user(1000),
                                    {{.command = {"true"}, .directory = "/", .request = request}},
                                    controller.scheduler_input(cluster_.now));
  if (!made) return;
  controller.record(made->front());
  submitted_.push_back(made->front().id);
}

/// One round, as Service has it, under a new leader if there is none.
void ClusterRun::serve(bool takes_commands) {
  static const auto catalog = Catalog::built_in().value();
  submitted_.clear();
  try {
    if (!leader_) {
      cluster_.note_new_leader();
      leader_ = std::make_unique<Leader>(cluster_, kube::ClusterCache{&settings_, &catalog}, disk_);
    }
    auto& controller = leader_->controller;
    require(controller.load().has_value(), "the store cannot be read");
    controller.look(leader_->inventory, &leader_->source, cluster_.now);
    controller.note_exits(cluster_.now);
    if (takes_commands && dice_.one_in(5)) send_a_command(controller);
    if (controller.settle(cluster_.now)) {
      accepted_.insert(accepted_.end(), submitted_.begin(), submitted_.end());
    } else {
      ++counts_->failed_commits;
    }
  } catch (const Crash&) {
    ++counts_->crashes;
    leader_.reset();
  }
  std::set<std::string> pods;
  for (const auto stored = disk_.load().value(); const auto& [id, job] : stored.jobs)
    require(!job.is_pod() || pods.insert(job.pod().uid).second, "{} stands for another job's pod",
            to_text(id));
}

std::int64_t ClusterRun::play(int steps) {
  for (step_ = 1; step_ <= steps; ++step_, ++counts_->steps) {
    cluster_.now += Duration(dice_.under(3000));
    cluster_.go_on();
    if (cluster_.live_pods() < 10 && dice_.one_in(6)) cluster_.create_pods(dice_.one_in(4) ? 2 : 1);
    if (dice_.one_in(20)) cluster_.delete_a_pod();
    if (dice_.one_in(disk_.is_full ? 3 : 60)) disk_.is_full = !disk_.is_full;
    serve(true);
  }
  const auto points = points_;
  fatal_point_ = 0;
  disk_.is_full = cluster_.is_unreliable = false;
  for (int left = 1000;
       left > 0 && (cluster_.live_pods() > 0 || !disk_.load().value().jobs.empty()); --left) {
    cluster_.now += std::chrono::seconds(2);
    cluster_.go_on();
    serve(false);
  }
  check_at_end();
  return points;
}

void ClusterRun::check_at_end() {
  const auto state = disk_.load().value();
  for (const auto& [id, job] : state.jobs)
    require(false, "{} ({}) never finished", to_text(id), job.spec.name);
  require(cluster_.live_pods() == 0, "a pod was left that no job stands for");
  require(state.open_charges.empty(), "a charge was left open");
  counts_->attempts += cluster_.pods_run();
  for (const auto id : accepted_) {
    const auto job = disk_.find_job(id).value();
    require(job.has_value(), "{} was accepted, and is lost", to_text(id));
    if (!job || !job->status.outcome || job->status.outcome->reason != EndReason::exited) continue;
    const auto exit = cluster_.exits().find(job->attempt_id());
    require(exit != cluster_.exits().end() && exit->second == job->status.outcome->exit_code,
            "{} did not end as its pod did", to_text(id));
    ++counts_->checked;
  }
}

}  // namespace tranche::simulation
