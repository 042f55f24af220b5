#include "platform/kube/pods/pod_executor.h"

#include "platform/kube/wanted.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;
using platform::Exit;

/// So that a job does not spend all its tries on one restart of a kubelet or a plugin.
constexpr Duration between_starts = 5s;

/// The kubelet may tell of a pod's end before the node part has sent what it used.
bool awaits_last_figures(const Job& job, const PodFacts& pod, const Report* report, Time now) {
  constexpr Duration longest_wait = 5s;
  return !job.status.stop && !pod.is_deleted && report != nullptr &&
         report->usage.contains(pod.uid) && std::ranges::count(report->ended, pod.uid) == 0 &&
         abs(now - pod.ending->at.value_or(Time{})) < longest_wait;
}

Exit exit_in(const Job& job, const PodFacts& pod, const Ending& ending) {
  Exit exit{.exit_code = ending.exit_code, .at = ending.at, .last_output = ending.message};
  const auto say = [&](EndReason reason, std::string message) {
    exit.reason = reason;
    exit.message = std::move(message);
  };
  if (pod.is_deleted) {
    say(EndReason::cancelled, "its pod was deleted.");
  } else if (ending.reason == "OOMKilled") {
    say(EndReason::out_of_memory, fmt::format("it passed its {} of host memory.\nAsk for more.",
                                              to_text(job.granted()->memory)));
  } else if (ending.reason == "StartError") {
    const bool is_missing = ending.message.find("not found") != std::string::npos ||
                            ending.message.find("no such file") != std::string::npos;
    exit.exit_code = is_missing ? 127 : 126;
    say(EndReason::start_failed,
        fmt::format("its container did not start: {}\nCheck the command against the image.",
                    ending.message));
  } else if (ending.reason != "Completed" && ending.reason != "Error") {
    say(EndReason::lost, fmt::format("Kubernetes ended its pod ({}): {}\nRun it again.",
                                     ending.reason, ending.message));
  }
  return exit;
}

}  // namespace

std::optional<Exit> PodExecutor::exit_of(const Job& job, Time now) {
  if (!job.status.attempt) return std::nullopt;
  if (const auto* pod = look_->cache.pod_of(job)) {
    if (!pod->false_start.empty() && !pod->is_deleted && (pod->ending || !job.is_pod())) {
      if (!job.status.stop && now < job.status.attempt->started_at + between_starts)
        return std::nullopt;
      return Exit{.reason = EndReason::lost,
                  .message = "its node did not start its pod: " + pod->false_start,
                  .at = pod->ending ? pod->ending->at : std::nullopt,
                  .is_false_start = true};
    }
    if (pod->ending) {
      if (awaits_last_figures(job, *pod, look_->cache.report_of(pod->node), now))
        return std::nullopt;
      auto exit = exit_in(job, *pod, *pod->ending);
      exit.usage = reported_usage(job).value_or(ResourceUsage{});
      return exit;
    }
    if (job.is_pod() || pod->node.empty() || pod->hindrance.empty()) return std::nullopt;
    return Exit{EndReason::start_failed,
                fmt::format("its container could not be made: {}.\nCheck the image's name.",
                            pod->hindrance)};
  }
  if (job.is_pod() || !job.status.attempt->pod_uid.empty() || job.status.stop)
    return Exit{EndReason::cancelled, "its pod was deleted."};
  const auto made = look_->link->outcome_of(making_of(job));
  if (!made || *made || made->error().code == Code::unavailable) return std::nullopt;
  return Exit{EndReason::start_failed,
              fmt::format("Kubernetes refused its pod: {}\nShow that to an administrator.",
                          made->error().message)};
}

std::optional<ResourceUsage> PodExecutor::reported_usage(const Job& job) const {
  if (!job.status.attempt) return std::nullopt;
  const auto* report = look_->cache.report_of(job.status.attempt->grant.node);
  const auto* pod = look_->cache.pod_of(job);
  if (report == nullptr || pod == nullptr || !report->usage.contains(pod->uid)) return std::nullopt;
  return report->usage.at(pod->uid);
}

platform::InstanceNews PodExecutor::observe(const Instance& instance, const State& state) {
  const auto* pod = instance.run ? look_->cache.pod_of(state.jobs.at(*instance.run)) : nullptr;
  const auto erased =
      instance.disk_task ? look_->link->outcome_of(erasing_of(instance)) : std::nullopt;
  return {instance.state == InstanceState::pending && pod != nullptr && pod->is_running,
          erased && *erased ? erased : std::nullopt};
}

/// An earlier leader may have left a cancelled job's pod.
Result<> PodExecutor::recover(const State& /*state*/, store::Lookup& past) {
  constexpr int jobs_to_recall = 10'000;
  if (!has_recovered_)
    dismiss(TRY(past.find_jobs({.with_finished = true, .limit = jobs_to_recall})));
  has_recovered_ = true;
  return {};
}

void PodExecutor::dismiss(std::span<const Job> jobs) {
  for (const auto& job : jobs) {
    if (job.is_pod() && job.status.outcome && job.status.outcome->reason != EndReason::caller_gone)
      look_->cache.dismissed.insert(job.pod().uid);
  }
}

void PodExecutor::reconcile(const platform::Desired& desired) {
  auto& [link, cache, provisioner, is_fresh, fleet, nodes, adoptions] = *look_;
  dismiss(desired.ended);
  const bool has_looked = std::exchange(is_fresh, false);
  if (desired.commit != platform::Desired::Commit::done) {
    link->hold();
  } else if (!has_looked) {
    // A command may have changed anything.
    link->look_again();
  } else {
    std::vector<Write> writes;
    want_of_nodes(writes, cache, desired);
    want_of_pods(writes, cache, desired, adoptions.freed);
    if (!cache.only_watches) provisioner.run(desired.input.state, desired.input.now);
    link->write(writes, explainer_.events(cache, desired, adoptions.strays));
  }
}

}  // namespace tranche::kube
