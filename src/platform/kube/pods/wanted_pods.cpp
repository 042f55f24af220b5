#include <algorithm>

#include "control/instances/logins.h"
#include "platform/kube/client/names.h"
#include "platform/kube/pods/disks.h"
#include "platform/kube/pods/introducer.h"
#include "platform/kube/pods/manifests.h"
#include "platform/kube/pods/pod_work.h"
#include "platform/kube/wanted.h"
#include "scheduler/scheduler.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

std::string services_path(const Settings& settings, const std::string& name = "") {
  return path_of("/api/v1", settings.jobs_space, "services", name);
}

std::vector<Call> unpublishing(const std::string& instance, const Settings& settings) {
  return {{"DELETE", services_path(settings, instance)},
          {"DELETE", policies_path(settings, instance)}};
}

/// Never with no grace at all: the pod would be gone from the API while its processes still ran.
Json deletion_of(const PodFacts& pod, Duration grace) {
  return {{"preconditions", {{"uid", pod.uid}}},
          {"gracePeriodSeconds",
           std::max<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(grace).count(), 1)}};
}

Write deleting(const PodFacts& pod, Duration grace) {
  return {"delete pod " + pod.full_name(), [&pod, grace] {
            return std::vector<Call>{
                {"DELETE", pod_path(pod.space, pod.name), to_text(deletion_of(pod, grace))}};
          }};
}

Write evicting(const PodFacts& pod, std::string message, Duration grace, Time now) {
  std::ranges::replace(message, '\n', ' ');
  return {"evict pod " + pod.full_name() + ' ' + pod.uid, [&pod, message, grace, now] {
            const Json eviction{{"apiVersion", "policy/v1"},
                                {"kind", "Eviction"},
                                {"metadata", {{"name", pod.name}}},
                                {"deleteOptions", deletion_of(pod, grace)}};
            return std::vector<Call>{
                {"POST", fmt::format("/api/v1/namespaces/{}/events", pod.space),
                 to_text(event_about(pod, "evicted", "Evicted", message, now))},
                {"POST", pod_path(pod.space, pod.name) + "/eviction", to_text(eviction)}};
          }};
}

/// Those that Kubernetes must keep to, or the pod could get more than it was admitted for.
Labels required_labels(const Job& job, const ClusterCache& cache, const State& state) {
  const auto& grant = *job.granted();
  const auto* node = cache.node_named(grant.node);
  const auto project = state.projects.find(job.spec.project);
  Labels required;
  if (node == nullptr || grant.slices.empty() ||
      (!grant.slices.front().partition &&
       (project == state.projects.end() || project->second.model_limits.empty()))) {
    return required;
  }
  for (const auto* key : {accelerator_label, partition_label}) {
    if (const auto found = node->labels.find(key); found != node->labels.end())
      required.insert(*found);
  }
  return required;
}

/// Kubernetes' scheduler can hear that a volume claim is bound before its own cache shows it. It
/// then finds the claim unbound, and does not try the pod again for 5 minutes, or until the claim
/// changes.
Write touching_disk_of(const Job& run, const Settings& settings, Time now) {
  return {
      "touch the disk of " + run.attempt_id(), [&run, &settings, now] {
        Json patch;
        patch["metadata"]["annotations"][awaited_annotation] = to_text(now);
        return std::vector<Call>{
            {"PATCH", volume_claims_path(settings, std::string(run.instance())), to_text(patch)}};
      }};
}

Write ungating(const PodFacts& pod, const Job* job, Labels required = {}) {
  return {
      "admit pod " + pod.full_name() + ' ' + pod.uid, [&pod, job, required = std::move(required)] {
        std::vector<Call> calls;
        const bool has_claim = job != nullptr && (!job->is_pod() || !job->pod().claim.empty());
        if (has_claim)
          calls.push_back({"POST", claim_path(pod.space), to_text(resource_claim_for(*job, pod))});
        const auto node = job == nullptr || has_claim ? "" : job->granted()->node;
        if (pod.is_gated)
          calls.push_back(
              {"PATCH", pod_path(pod.space, pod.name), to_text(ungating_of(pod, node, required))});
        return calls;
      }};
}

class Pods {
 public:
  Pods(std::vector<Write>& writes, const ClusterCache& cache, const platform::Desired& desired,
       Time now)
      : writes_(&writes), cache_(&cache), desired_(&desired), now_(now) {
    for (const auto& [id, job] : desired.input.state.jobs) {
      const auto* pod = job.spec.gang ? cache.pod_of(job) : nullptr;
      const bool is_held = job.is_part() ? pod == nullptr : pod != nullptr && pod->is_gated;
      if (is_held && !is_ready(job)) unready_gangs_.insert(gang_of(job));
    }
  }

  void of_job(const Job& job) {
    const auto* pod = cache_->pod_of(job);
    if (pod != nullptr) with_jobs_.insert(pod);
    if (!job.status.attempt || (pod != nullptr && pod->ending)) return;
    if (job.status.stop) {
      if (pod != nullptr)
        job.is_pod() ? evict(*pod, *job.status.stop) : end(*pod, *job.status.stop);
    } else if (pod == nullptr) {
      if (!job.is_pod() && job.status.attempt->pod_uid.empty() && is_ready(job) &&
          !unready_gangs_.contains(gang_of(job)))
        make_pod(job, *job.status.attempt);
    } else if (pod->has_only_sidecars) {
      end(*pod, {.kill_at = never - 1h});
    } else if ((pod->is_gated || (!job.is_pod() && pod->node.empty() && !pod->claim.empty())) &&
               is_ready(job) && !unready_gangs_.contains(gang_of(job))) {
      writes_->push_back(
          ungating(*pod, &job, required_labels(job, *cache_, desired_->input.state)));
    }
    if (pod != nullptr && !job.status.stop && is_kept_waiting_for_its_disk(job, *pod))
      writes_->push_back(touching_disk_of(job, *cache_->settings, now_));
  }

  /// A part that has ended may have been told through exec, by a server that failed before it had
  /// told the others.
  void introduce(const Introduction& parts) {
    const auto has_started = [](const PodFacts* pod) { return pod->is_running || pod->ending; };
    if (!parts.has_begun && !std::ranges::all_of(parts.pods, has_started)) return;
    const auto shared = std::make_shared<Introduction>(parts);
    for (const auto* pod : parts.pods) {
      if (!pod->hosts.empty()) continue;
      writes_->push_back({"introduce pod " + pod->name, [shared, pod, settings = cache_->settings] {
                            Json patch;
                            patch["metadata"]["annotations"][hosts_annotation] = shared->hosts;
                            return std::vector<Call>{
                                shared->opening(*settings),
                                {"PATCH", pod_path(pod->space, pod->name), to_text(patch)}};
                          }});
    }
  }

  /// Call it after `of_job` for each.
  void of_the_rest() {
    std::map<std::string_view, std::string> leaving;
    for (const auto& [name, pool] : desired_->input.state.pools) {
      for (const auto& [node, member] : pool.nodes) {
        if (member.leaving) leaving[node] = name;
      }
    }
    for (const auto& [uid, pod] : cache_->pods) {
      if (pod.is_deleted || with_jobs_.contains(&pod)) continue;
      if (!pod.attempt.empty() && pod.space == cache_->settings->jobs_space) {
        const auto ended_at = pod.ending ? pod.ending->at.value_or(pod.created_at) : Time();
        if (now_ - ended_at > cache_->settings->log_time) writes_->push_back(deleting(pod, 1s));
      } else if (!pod.ending && pod.is_gated && cache_->dismissed.contains(uid)) {
        writes_->push_back(deleting(pod, 1s));
      } else if (!pod.ending && pod.demand && leaving.contains(pod.node)) {
        writes_->push_back(
            evicting(pod, fmt::format("{} is leaving pool \"{}\".", pod.node, leaving.at(pod.node)),
                     pod.demand->grace, now_));
      }
    }
  }

 private:
  [[nodiscard]] bool is_ready(const Job& job) const {
    return job.status.attempt && (!cache_->goes_by_claim(job) || cache_->is_claim_ready(job));
  }

  /// Most claims are bound, and seen to be, within a second or two.
  [[nodiscard]] bool is_kept_waiting_for_its_disk(const Job& job, const PodFacts& pod) const {
    return job.is_instance_run() && pod.node.empty() && now_ - pod.created_at > 3s &&
           pod.hindrance.find("PersistentVolumeClaim") != std::string::npos;
  }

  void make_pod(const Job& job, const Attempt& attempt) {
    writes_->push_back(
        {making_of(job), [&job, &attempt, cache = cache_, &state = desired_->input.state] {
           const auto& settings = *cache->settings;
           std::vector<Call> calls;
           if (const auto& container = job.spec.container;
               job.is_instance_run() && container && container->image) {
             calls.push_back({"POST", volume_claims_path(settings),
                              to_text(volume_claim_for(job.spec.project, *container, settings))});
           }
           if (const auto objects = publication_of(job, settings)) {
             std::ranges::move(unpublishing(std::string(job.instance()), settings),
                               std::back_inserter(calls));
             calls.push_back({"POST", services_path(settings), to_text(objects->first)});
             calls.push_back({"POST", policies_path(settings), to_text(objects->second)});
           }
           auto pod = pod_for(job, attempt, *cache);
           if (const auto* login = control::login_to_pull(job, state)) {
             calls.push_back({"POST", path_of("/api/v1", settings.jobs_space, "secrets"),
                              to_text(pull_secret_for(job, *login))});
             pod["spec"]["imagePullSecrets"].push_back(
                 {{"name", secret_of(login_context_of(job))}});
           }
           calls.push_back({"POST", pod_path(settings.jobs_space), to_text(pod)});
           return calls;
         }});
  }

  /// A disruption budget can put an eviction off, but not keep a GPU from its owner for good.
  void evict(const PodFacts& pod, const Stop& stop) {
    // The kubelet does not shorten a grace period that has begun.
    if (pod.is_deleted) return;
    const auto grace = stop.kill_at - now_;
    const bool is_overdue = -grace > desired_->input.policy.longest_eviction_grace;
    writes_->push_back(is_overdue ? deleting(pod, grace)
                                  : evicting(pod, stop.message, grace, now_));
  }

  /// A deadline ends a pod as a deletion does, and leaves its log.
  void end(const PodFacts& pod, const Stop& stop) {
    // It would begin the whole grace period, which the kubelet does not shorten afterwards.
    const bool is_too_late = pod.has_deadline ? now_ > stop.kill_at + 2s : now_ >= stop.kill_at;
    // A part may have run, and said why its peer failed, before its kubelet has reported it
    // running.
    const bool may_have_a_log = pod.is_running || (stop.failure && !pod.address.empty());
    if (!may_have_a_log || is_too_late) {
      if (!pod.is_deleted) writes_->push_back(deleting(pod, 1s));
    } else if (!pod.has_deadline) {
      writes_->push_back({"end pod " + pod.full_name(), [&pod] {
                            return std::vector<Call>{{"PATCH", pod_path(pod.space, pod.name),
                                                      R"({"spec":{"activeDeadlineSeconds":1}})"}};
                          }});
    }
  }

  std::vector<Write>* writes_;
  const ClusterCache* cache_;
  const platform::Desired* desired_;
  Time now_;
  std::set<std::string> unready_gangs_;
  std::set<const PodFacts*> with_jobs_;
};

}  // namespace

void want_of_pods(std::vector<Write>& writes, const ClusterCache& cache,
                  const platform::Desired& desired, const std::vector<const PodFacts*>& freed) {
  if (cache.only_watches) return;
  const auto now = desired.input.now;
  for (const auto* pod : freed) writes.push_back(ungating(*pod, nullptr));
  Pods pods(writes, cache, desired, now);
  for (const auto& [id, job] : desired.input.state.jobs) {
    pods.of_job(job);
    if (const auto parts = introduction_of(job, desired.input.state, cache)) pods.introduce(*parts);
  }
  pods.of_the_rest();
  for (const auto& job : desired.ended) {
    if (!publication_of(job, *cache.settings)) continue;
    // A reboot's next run replaces them itself.
    const auto& instances = desired.input.state.instances;
    const auto instance = instances.find(std::string(job.instance()));
    if (instance != instances.end() && instance->second.state == InstanceState::pending) continue;
    writes.push_back(
        {"unpublish the ports of " + job.attempt_id(),
         [calls = unpublishing(std::string(job.instance()), *cache.settings)] { return calls; }});
  }
}

std::string making_of(const Job& job) {
  return "make the pod of " + job.attempt_id();
}

}  // namespace tranche::kube
