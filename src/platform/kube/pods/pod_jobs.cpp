#include "platform/kube/pods/pod_jobs.h"

#include <algorithm>
#include <unordered_set>

#include "control/fleet/hardware_faults.h"
#include "platform/kube/client/names.h"
#include "scheduler/placement/shape.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

/// No account has it, so no user owns a pod's job. Its project's members see it.
constexpr std::uint32_t uid_of_pods = 0xFFFF'FFFF;
constexpr std::size_t longest_name = 128;
/// From admission until a node is given, for a group's pod or one of Tranche's own.
constexpr Duration longest_binding = 5min;

/// Of the smallest card that the pod could have.
std::optional<Bytes> smallest_card(const ClusterCache& cache, const Fleet& fleet,
                                   const Demand& demand) {
  const auto constraints = fleet.constraints().find(demand.constraints_name);
  const auto named = constraints != fleet.constraints().end()
                         ? constraints->second.value_of(accelerator_label)
                         : "";
  const auto model = named.empty() ? "" : cache.catalog->canonical_name(named);
  std::optional<Bytes> least;
  // A spare node lacks the labels that it would have in a pool, so those count only if none suits.
  std::optional<Bytes> least_that_suits;
  for (const auto& site : fleet.sites()) {
    const auto& facts = cache.nodes.at(site.node.name);
    const bool suits = constraints != fleet.constraints().end() &&
                       constraints->second.are_met_by(facts, facts.labels, "off");
    for (const auto& card : site.node.cards) {
      if (!model.empty() && card.model != model) continue;
      const auto size = card.usable_memory;
      least = std::min(least.value_or(size), size);
      if (suits) least_that_suits = std::min(least_that_suits.value_or(size), size);
    }
  }
  if (least_that_suits) return least_that_suits;
  const auto* known = model.empty() ? nullptr : cache.catalog->find(model);
  return least || known == nullptr ? least : known->memory - known->reserved;
}

/// Absent for a part of a card, while it is not known what cards there are.
std::optional<Request> request_of(const PodFacts& pod, const ClusterCache& cache,
                                  const Fleet& fleet) {
  const auto& demand = *pod.demand;
  const auto& ask = demand.ask;
  Request request{.resources = {.gpus = ask.gpus,
                                .gpu_memory = ask.memory,
                                .mig = ask.mig,
                                .gpu_compute = ask.compute,
                                .cpus = pod.host.cpus,
                                .memory = pod.host.memory},
                  .placement = {.constraints = demand.constraints_name,
                                .takes_any_device = !ask.needs_a_claim()},
                  .policy = {.grace = demand.grace,
                             .preemptible = demand.is_preemptible,
                             .requeue = false,
                             .may_pause = ask.may_pause && demand.gang.name.empty()}};
  if (ask.memory || (!ask.part && !ask.compute)) return request;
  const auto card = smallest_card(cache, fleet, demand);
  if (!card) return std::nullopt;
  request.resources.gpu_memory = mib(std::max<std::int64_t>(
      in_mib(*card) * ask.part.value_or(ask.compute.value_or(0) * 10) / 1000, 1));
  return request;
}

/// What a pod that Tranche did not place holds, by what it asked for. Which cards those are is put
/// right once its node says.
Grant grant_of(const PodFacts& pod, const Request& request, const Node& node,
               const ClusterCache& cache) {
  Grant grant{{}, pod.host.cpus, pod.host.memory, node.name};
  const auto profile_name =
      request.resources.mig.value_or(label_in(cache.nodes.at(node.name).labels, partition_label));
  for (std::size_t index = 0; std::ssize(grant.slices) < request.resources.gpus; ++index) {
    const auto& card = node.cards[index % node.cards.size()];
    auto& slice = grant.slices.emplace_back(slice_of(card, request.resources.gpu_memory));
    slice.card = fmt::format("{}/{}", pod.uid, index);
    const auto geometry = usual_geometry(*cache.catalog, card.model, "auto");
    if (const auto* profile = geometry ? geometry->named(profile_name) : nullptr) {
      std::tie(slice.kind, slice.memory, slice.counts) =
          std::tuple(SliceKind::mig, profile->memory, geometry->part_of(*profile));
      slice.partition = {profile->name};
    }
  }
  return grant;
}

Job job_of(const PodFacts& pod, const Request& request, const Project& project, Time now) {
  Job job{
      .spec = {.name = pod.name.substr(0, longest_name),
               .project = project.name,
               .user = "ns/" + pod.space,
               .identity = {uid_of_pods, uid_of_pods},
               .command = {pod.demand->image},
               .directory = "/",
               .request = request,
               .submitted_at = now},
      .kind = Pod{pod.space, pod.name, pod.uid, pod.demand->ask.needs_a_claim() ? pod.claim : ""}};
  job.spec.request.policy.time_limit =
      project.default_time ? project.default_time : project.max_time;
  if (!pod.demand->gang.name.empty()) job.spec.gang = pod.demand->gang;
  return job;
}

std::vector<const PodFacts*> without_jobs(const ClusterCache& cache, const State& state) {
  std::unordered_set<std::string_view> known;
  for (const auto& [id, job] : state.jobs) {
    if (job.is_pod()) known.insert(job.pod().uid);
  }
  std::vector<const PodFacts*> pods;
  for (const auto& [uid, pod] : cache.pods) {
    const bool waits = pod.is_gated && !pod.has_other_gates && !pod.is_deleted;
    if ((waits || (pod.demand && !pod.node.empty())) && !pod.ending && !known.contains(uid) &&
        !cache.dismissed.contains(uid)) {
      pods.push_back(&pod);
    }
  }
  std::ranges::sort(pods, {},
                    [](const PodFacts* pod) { return std::tie(pod->created_at, pod->name); });
  return pods;
}

Job told_to_end(Job job, EndReason reason, std::string message, Time now) {
  job.status.stop = {reason, std::move(message), now + job.policy().grace};
  return job;
}

bool is_on_a_card(const Attempt& attempt, const ClusterCache& cache) {
  const auto* report = cache.report_of(attempt.grant.node);
  return report != nullptr && std::ranges::any_of(report->cards, [&](const CardReport& card) {
           return std::ranges::count(card.sample.processes, attempt.pod_uid, &GpuProcess::attempt) >
                  0;
         });
}

/// What the rules of `follow` share.
struct Circumstances {
  /// By node: why it is leaving its pool.
  std::map<std::string_view, std::string> leaving;
  /// By group: why the rest of it is ended.
  std::map<std::string, std::string> broken;

  Circumstances(const State& state, Time now) {
    for (const auto& [name, pool] : state.pools) {
      for (const auto& [node, member] : pool.nodes) {
        if (member.leaving)
          leaving[node] =
              fmt::format("{} is leaving pool \"{}\", since {}.", node, name, *member.leaving);
      }
    }
    for (const auto& [id, job] : state.jobs) {
      if (!job.spec.gang || !job.is_pod() || !job.status.attempt) continue;
      if (job.status.stop && job.status.stop->reason == EndReason::preempted) {
        broken[gang_of(job)] = fmt::format("{} of its group was preempted.", job.spec.name);
      } else if (!job.status.attempt->is_bound &&
                 now - job.status.attempt->started_at > longest_binding) {
        broken[gang_of(job)] = fmt::format("{} of its group got no node within {}.", job.spec.name,
                                           to_text(longest_binding));
      }
    }
  }
};

std::optional<Job> follow(const Job& job, const Attempt& attempt, const PodFacts* pod,
                          const ClusterCache& cache, const Circumstances& around, Time now) {
  if (pod != nullptr && (attempt.pod_uid.empty() || attempt.is_bound == pod->node.empty())) {
    auto seen = job;
    auto& its = seen.status.attempt.emplace(attempt);
    its.pod_uid = pod->uid;
    its.is_bound = !pod->node.empty();
    // A pod that waits for a node is known by its gate, and needs no commit of its own.
    if (its.is_bound || !job.is_pod()) return seen;
  }
  if (const auto* report = cache.report_of(attempt.grant.node);
      report != nullptr && report->overuses.contains(attempt.pod_uid)) {
    const auto& why = report->overuses.at(attempt.pod_uid);
    if (!job.is_pod() && !job.status.stop)
      return told_to_end(job, EndReason::gpu_memory_exceeded, why, now);
    if (auto told = control::alerted(job, why.substr(0, why.find('\n')), now)) return told;
  }
  if (job.status.stop || cache.only_watches) return std::nullopt;
  if (job.is_paused() && is_on_a_card(attempt, cache)) {
    return told_to_end(job, EndReason::pause_failed,
                       "its container was started again while it was paused.", now);
  }
  if (pod != nullptr && !job.is_pod() && !pod->pull_trouble.empty() && job.status.alerts.empty())
    return control::alerted(job, "its node cannot pull its image yet: " + pod->pull_trouble, now);
  if (const auto left = around.leaving.find(attempt.grant.node); left != around.leaving.end())
    return told_to_end(job, EndReason::preempted, "it was evicted: " + left->second, now);
  if (const auto broken = around.broken.find(gang_of(job)); broken != around.broken.end())
    return told_to_end(job, EndReason::cancelled, "it was evicted: " + broken->second, now);
  if (job.is_pod() || attempt.is_bound || now - attempt.started_at <= longest_binding)
    return std::nullopt;
  return told_to_end(
      job, EndReason::start_failed,
      fmt::format("its pod got no node within {}: {}\nSee what is wrong: tranche doctor",
                  to_text(longest_binding),
                  pod != nullptr ? pod->hindrance : "its node is not ready."),
      now);
}

}  // namespace

Adoptions adopt_pods(const ClusterCache& cache, const Fleet& fleet, const State& state, Time now) {
  Adoptions found;
  auto last = static_cast<std::int64_t>(state.last_job);
  for (const auto* pod : without_jobs(cache, state)) {
    const auto name = cache.project_of(*pod);
    if (pod->is_gated && (name.empty() || cache.only_watches || !pod->demand)) {
      // A new namespace may not have been seen yet.
      if (cache.spaces.contains(pod->space) && now - pod->created_at > 5s)
        found.freed.push_back(pod);
      continue;
    }
    const auto project = state.projects.find(name);
    const auto request = name.empty() ? std::nullopt : request_of(*pod, cache, fleet);
    const auto* site = fleet.site_named(pod->node);
    if (pod->is_gated && project == state.projects.end()) {
      found.strays.push_back(
          {pod, fmt::format("Its namespace belongs to project \"{0}\", and there is none. Ask an "
                            "administrator for: tranche project create {0} --quota N",
                            name)});
    } else if (pod->is_gated && !request) {
      found.strays.push_back({pod, "It asks for a part of a card, and no node has reported one."});
    } else if (request && project != state.projects.end() &&
               (pod->is_gated || (site != nullptr && !site->node.cards.empty()))) {
      auto& job = found.jobs.emplace_back(job_of(*pod, *request, project->second, now));
      job.id = JobId{++last};
      if (pod->is_gated) continue;
      // It was promised nothing, and agreed to nothing.
      job.spec.request.policy.time_limit.reset();
      job.status.attempt = {.grant = grant_of(*pod, *request, site->node, cache),
                            .boot_id = "cluster",
                            .started_at = now,
                            .pod_uid = pod->uid};
    }
  }
  return found;
}

std::vector<Job> follow_pods(const ClusterCache& cache, const State& state, Time now) {
  const Circumstances around(state, now);
  std::vector<Job> changed;
  for (const auto& [id, job] : state.jobs) {
    if (job.status.outcome) continue;
    const auto* pod = cache.pod_of(job);
    if (job.status.attempt) {
      if (auto after = follow(job, *job.status.attempt, pod, cache, around, now))
        changed.push_back(std::move(*after));
    } else if (job.is_pod() && (pod == nullptr || pod->is_deleted || pod->ending)) {
      changed.emplace_back(job).status.outcome = {
          EndReason::cancelled, "its pod was deleted.", {}, now};
    } else if (job.is_pod() && (!pod->is_gated || !pod->demand || cache.only_watches ||
                                cache.project_of(*pod) != job.spec.project)) {
      // If it is still a project's, another job will stand for it.
      changed.emplace_back(job).status.outcome = {
          EndReason::caller_gone, "its pod no longer waits for this project's quota.", {}, now};
    } else if (job.is_pod() && pod->demand->constraints_name != job.placement().constraints) {
      changed.emplace_back(job).spec.request.placement.constraints = pod->demand->constraints_name;
    }
  }
  return changed;
}

}  // namespace tranche::kube
