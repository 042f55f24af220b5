#include "platform/kube/pods/explainer.h"

#include "platform/kube/pods/manifests.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

constexpr Duration between_passes = 1s;
constexpr std::size_t most_in_a_pass = 25;
constexpr Duration between_checks = 5s;
/// Kubernetes forgets an event after an hour.
constexpr Duration between_reminders = 30min;

}  // namespace

std::string why_it_waits(const Job& job, const Wait& wait, Time now) {
  const auto why = explain(job, wait, now);
  const auto id = to_text(job.id);
  if (std::holds_alternative<Impossible>(wait.cause) && why.code != Code::quota_exceeded) {
    return fmt::format(
        "{}: {} It starts when a node that it may use has what it asks for: tranche pool list", id,
        why.what);
  }
  const auto* over = std::get_if<OverLimit>(&wait.cause);
  const bool could_borrow = !job.policy().preemptible && why.code == Code::quota_exceeded &&
                            (over == nullptr || over->scope == Scope::firm);
  return fmt::format(
      "{}: {} It starts when {}.{}", id, why.what, why.starts_when,
      could_borrow ? " Only a pod with the label tranche.dev/preemptible=true may borrow." : "");
}

void Explainer::post(const PodFacts& pod, const char* reason, const std::string& message) {
  const auto name = fmt::format("{:x}-{}", last_.time_since_epoch().count(), calls_.size());
  calls_.push_back({"POST", fmt::format("/api/v1/namespaces/{}/events", pod.space),
                    to_text(event_about(pod, name, reason, message, last_))});
}

void Explainer::tell_waits(const ClusterCache& cache, const platform::Desired& desired,
                           const std::vector<Stray>& strays, bool to_new_pods) {
  const auto tell = [&](const PodFacts* pod, const auto& words) {
    if (pod == nullptr || calls_.size() >= most_in_a_pass ||
        told_.contains(pod->uid) == to_new_pods)
      return;
    auto& told = told_[pod->uid];
    if (last_ - told.checked_at < between_checks) return;
    told.checked_at = last_;
    const std::string message = words();
    if (message == told.message && last_ - told.at < between_reminders) return;
    std::tie(told.message, told.at) = std::pair(message, last_);
    post(*pod, "Waiting", message);
  };
  for (const auto& stray : strays) tell(stray.pod, [&] { return stray.why; });
  const auto& jobs = desired.input.state.jobs;
  for (const auto& wait : desired.plan.waits) {
    if (calls_.size() >= most_in_a_pass) return;
    if (const auto job = jobs.find(wait.job); job != jobs.end() && job->second.is_pod())
      tell(cache.pod_of(job->second), [&] { return why_it_waits(job->second, wait, last_); });
  }
}

std::vector<Call> Explainer::events(const ClusterCache& cache, const platform::Desired& desired,
                                    const std::vector<Stray>& strays) {
  const auto now = desired.input.now;
  if (abs(now - last_) < between_passes) return {};
  last_ = now;
  std::erase_if(told_, [&](const auto& entry) { return !cache.pods.contains(entry.first); });
  // Those that have been told nothing go first, however many others have news.
  for (const bool to_new_pods : {true, false}) tell_waits(cache, desired, strays, to_new_pods);
  for (const auto& [id, job] : desired.input.state.jobs) {
    const auto* pod = job.status.alerts.empty() ? nullptr : cache.pod_of(job);
    if (pod != nullptr &&
        std::exchange(told_[pod->uid].alerts, job.status.alerts.size()) != job.status.alerts.size())
      post(*pod, "GpuAlert", job.status.alerts.back().message);
  }
  return std::exchange(calls_, {});
}

}  // namespace tranche::kube
