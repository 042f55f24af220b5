#include "platform/kube/mirror/facts.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/text.h"
#include "platform/kube/client/names.h"
#include "platform/kube/mirror/node_constraints.h"
#include "store/documents.h"

namespace tranche::kube {
namespace {

constexpr int largest_group = 5000;

Host host_in(const Json& resources) {
  // Nobody has more, and sums of such figures cannot overflow.
  const auto whole = [](double amount) { return std::llround(std::clamp(amount, 0.0, 1e14)); };
  return {{whole(quantity_of(at(resources, "cpu")) * 1000)},
          {whole(quantity_of(at(resources, "memory")))}};
}

Host requests_in(const Json& spec) {
  Host lasting;
  Host at_start;
  for (const auto& each : at(spec, "containers"))
    lasting = lasting + host_in(at(each, "resources", "requests"));
  for (const auto& each : at(spec, "initContainers")) {
    const auto its = host_in(at(each, "resources", "requests"));
    if (at(each, "restartPolicy") == "Always") lasting = lasting + its;
    at_start = larger_of(at_start, its);
  }
  return larger_of(larger_of(lasting, at_start), host_in(at(spec, "resources", "requests"))) +
         host_in(at(spec, "overhead"));
}

/// From a pod's spec or its status. Null if there is none.
const Json& container_named(const Json& list, std::string_view name) {
  static const Json none;
  const auto found = std::ranges::find_if(
      list, [&](const Json& each) { return text_of(at(each, "name")) == name; });
  return found != list.end() ? *found : none;
}

/// The name of the one that has the pod's claim, which no edit of a running pod can change.
std::optional<std::string> container_with_claim(const Json& spec) {
  for (const auto* list : {"containers", "initContainers"}) {
    for (const auto& each : at(spec, list)) {
      if (!container_named(at(each, "resources", "claims"), claim_alias).is_null())
        return text_of(at(each, "name"));
    }
  }
  return std::nullopt;
}

std::shared_ptr<const Demand> demand_of(const Json& pod, const PodFacts& facts) {
  const auto ask = gpu_request_of(pod);
  if (!ask || ask->gpus == 0) return nullptr;
  const auto& spec = at(pod, "spec");
  const auto& labels = at(pod, "metadata", "labels");
  Demand demand{.ask = *ask,
                .is_preemptible = at(labels, preemptible_label) == "true" ||
                                  at(labels, "kai.scheduler/preemptibility") == "preemptible",
                .gang = gang_in(pod).value_or(Gang{}),
                .grace = std::chrono::seconds(std::lround(
                    std::min(quantity_of(at(spec, "terminationGracePeriodSeconds")), 3600.0)))};
  if (const auto& containers = at(spec, "containers"); !containers.empty())
    demand.image = text_of(at(containers.front(), "image"));
  for (const auto* kind : fatal_probes) {
    const auto& probe = at(container_named(at(spec, "containers"), ask->container), kind);
    if (!probe.is_null() && at(probe, "failureThreshold") != endless_failures)
      demand.has_fatal_probe = true;
  }
  if (facts.node.empty()) {
    demand.constraints = NodeConstraints::text_in(spec, ask->needs_a_claim());
    demand.constraints_name = NodeConstraints::name_of(demand.constraints);
    demand.preferences = to_text(
        at(spec, "affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution"));
  }
  return std::make_shared<const Demand>(std::move(demand));
}

/// A sidecar is killed when the rest have ended, so its status says nothing of the work. In
/// Tranche's own pods, any other container beside the command's has been injected as one.
bool is_sidecar(const Json& spec, const std::string& name, bool is_own) {
  const auto& as_init = container_named(at(spec, "initContainers"), name);
  return as_init.is_null() ? is_own && name != main_container
                           : at(as_init, "restartPolicy") == "Always";
}

std::shared_ptr<const Ending> ending_in(const Json& pod, bool is_own) {
  const auto& status = at(pod, "status");
  if (at(status, "phase") != "Succeeded" && at(status, "phase") != "Failed") return nullptr;
  Ending ending{.reason = text_of(at(status, "reason")), .message = text_of(at(status, "message"))};
  // That is how Tranche ends its own, and is no news.
  const bool has_own_reason =
      !ending.reason.empty() && !(is_own && ending.reason == "DeadlineExceeded");
  for (const auto* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const auto& container : at(status, list)) {
      const auto& end = at(container, "state", "terminated");
      if (end.is_null() || is_sidecar(at(pod, "spec"), text_of(at(container, "name")), is_own))
        continue;
      ending.at = std::max(ending.at, time_of(at(end, "finishedAt")));
      if (ending.exit_code.value_or(0) != 0) continue;
      ending.exit_code = static_cast<int>(quantity_of(at(end, "exitCode")));
      if (has_own_reason) continue;
      ending.reason = text_of(at(end, "reason"));
      ending.message = text_of(at(end, "message"));
    }
  }
  return std::make_shared<const Ending>(std::move(ending));
}

std::vector<Json> containers_in(const Json& status) {
  std::vector<Json> all;
  for (const auto* list : {"initContainerStatuses", "containerStatuses"})
    all.insert(all.end(), at(status, list).begin(), at(status, list).end());
  return all;
}

/// Whether a pull has failed as one does at a rate limit, or while a registry or a network is down.
bool may_pass(const std::string& said) {
  constexpr std::array signs{"toomanyrequests",
                             "429 ",
                             "500 ",
                             "502 ",
                             "503 ",
                             "504 ",
                             "QPS exceeded",
                             "timeout",
                             "deadline exceeded",
                             "connection re",
                             "EOF",
                             "server misbehaving"};
  // Before 1.32, a back-off does not say what it is for.
  return said.ends_with('"') || std::ranges::any_of(signs, [&](const char* sign) {
           return said.find(sign) != std::string::npos;
         });
}

void note_hindrances(PodFacts& pod, const Json& status) {
  for (const auto& container : containers_in(status)) {
    const auto reason = text_of(at(container, "state", "waiting", "reason"));
    const auto said = text_of(at(container, "state", "waiting", "message"));
    const bool is_of_a_pull = reason == "ErrImagePull" || reason == "ImagePullBackOff";
    if (is_of_a_pull || reason == "ErrImageNeverPull" || reason == "InvalidImageName" ||
        reason == "CreateContainerConfigError" || reason == "CreateContainerError") {
      (is_of_a_pull && may_pass(said) ? pod.pull_trouble : pod.hindrance) =
          fmt::format("{} ({})", reason, said);
      return;
    }
  }
  for (const auto& condition : at(status, "conditions")) {
    if (at(condition, "reason") == "Unschedulable")
      pod.hindrance = text_of(at(condition, "message"));
  }
}

/// Only the words tell these from a missing command or a bad image. A name that a broken call has
/// reserved can stay so for as long as the pod exists.
std::string false_start_in(const Json& status) {
  if (auto said = text_of(at(status, "message")); said.starts_with("Pod was rejected")) return said;
  for (const auto& container : containers_in(status)) {
    for (const auto& state : at(container, "state")) {
      if (at(state, "reason") != "StartError" && at(state, "reason") != "CreateContainerError")
        continue;
      auto said = text_of(at(state, "message"));
      for (const auto* sign :
           {"context canceled", "context deadline exceeded", "failed to reserve container name"}) {
        if (said.find(sign) != std::string::npos) return said;
      }
    }
  }
  return "";
}

bool is_sound(const CardReport& card, std::size_t count) {
  const auto fits = [](const MigProfile& profile) {
    return profile.memory_units > 0 && std::ranges::all_of(profile.starts, [&](int start) {
             return start >= 0 && start <= most_memory_units - profile.memory_units;
           });
  };
  return card.card.usable_memory > Bytes{} && card.card.memory >= card.card.usable_memory &&
         (card.card.links.empty() || card.card.links.size() == count) && card.compute_units > 0 &&
         card.memory_units > 0 && card.memory_units <= most_memory_units &&
         std::ranges::all_of(card.profiles, fits);
}

/// Working one out takes longer than reading a report, and a cluster has few sorts.
std::shared_ptr<const MigGeometry> geometry_of(const CardReport& card) {
  static std::mutex mutex;
  static std::vector<std::shared_ptr<const MigGeometry>> known;
  if (card.profiles.empty()) return nullptr;
  const std::scoped_lock locked(mutex);
  for (const auto& each : known) {
    if (each->profiles() == card.profiles && each->memory_units() == card.memory_units &&
        each->compute_units() == card.compute_units) {
      return each;
    }
  }
  if (known.size() == 256) known.clear();
  return known.emplace_back(
      std::make_shared<MigGeometry>(card.profiles, card.compute_units, card.memory_units));
}

}  // namespace

std::string name_in(const Json& object) {
  return text_of(at(object, "metadata", "name"));
}

SpaceFacts SpaceFacts::of(const Json& object) {
  return {text_of(at(object, "metadata", "labels", project_label))};
}

bool NodeFacts::is_managed() const {
  return label_in(labels, managed_label) == "true";
}

bool NodeFacts::reads_cdi(bool is_turned_on) const {
  const auto mark = runtime.find("://");
  if (mark == std::string::npos) return false;
  const auto numbers = split(std::string_view(runtime).substr(mark + 3), '.');
  if (numbers.size() < 2) return false;
  const std::pair release(parse_integer<int>(numbers[0]).value_or(0),
                          parse_integer<int>(numbers[1]).value_or(0));
  if (runtime.starts_with("cri-o:")) return release >= std::pair(1, 24);
  return runtime.starts_with("containerd:") &&
         release >= (is_turned_on ? std::pair(1, 7) : std::pair(2, 0));
}

NodeFacts NodeFacts::of(const Json& object) {
  const auto& status = at(object, "status");
  NodeFacts node{
      .name = name_in(object),
      .created_at = time_of(at(object, "metadata", "creationTimestamp")).value_or(Time()),
      .labels = labels_of(object),
      .allocatable = host_in(at(status, "allocatable")),
      .gpus = static_cast<int>(quantity_of(at(status, "allocatable", gpu_resource))),
      .runtime = text_of(at(status, "nodeInfo", "containerRuntimeVersion")),
      .version = text_of(at(object, "metadata", "resourceVersion"))};
  const auto own = text_of(at(object, "metadata", "annotations", own_labels_annotation));
  for (const auto key : split(own, ',')) node.own_labels.emplace_back(key);
  for (const auto& [resource, count] : at(status, "allocatable").items()) {
    if (resource.find('/') != std::string::npos)
      node.devices[resource] = static_cast<int>(std::min(quantity_of(count), 1e9));
  }
  if (at(object, "spec", "unschedulable") == true) node.closed = "it is cordoned";
  for (const auto& each : at(object, "spec", "taints")) {
    Taint taint{text_of(at(each, "key")), text_of(at(each, "value")), text_of(at(each, "effect"))};
    if (taint.effect == "PreferNoSchedule") continue;
    if (taint.key == "node.kubernetes.io/unreachable") node.is_unreachable = true;
    if (taint.key.starts_with("node.kubernetes.io/")) {
      node.closed = node.closed.value_or("it has the taint " + taint.key);
    } else {
      node.taints.push_back(std::move(taint));
    }
  }
  return node;
}

LeaseFacts LeaseFacts::of(const Json& object) {
  const auto& annotations = at(object, "metadata", "annotations");
  LeaseFacts lease{.renewed_at = time_of(at(object, "spec", "renewTime")).value_or(Time()),
                   .orders = text_of(at(annotations, orders_annotation)),
                   .version = text_of(at(object, "metadata", "resourceVersion"))};
  auto report = store::from_document<Report>(text_of(at(annotations, report_annotation)));
  if (!report || std::ssize(report->cards) > most_cards_in_a_node) return lease;
  for (const auto& card : report->cards) {
    if (!is_sound(card, report->cards.size())) return lease;
    lease.geometries.push_back(geometry_of(card));
  }
  lease.report = std::make_shared<const Report>(std::move(*report));
  return lease;
}

Result<Gang> gang_in(const Json& pod) {
  const auto& metadata = at(pod, "metadata");
  for (const auto& [label, annotation] :
       {std::pair(group_label, "tranche.dev/group-size"),
        std::pair("kueue.x-k8s.io/pod-group-name", "kueue.x-k8s.io/pod-group-total-count")}) {
    const auto name = text_of(at(metadata, "labels", label));
    if (name.empty()) continue;
    const auto size = parse_integer<int>(text_of(at(metadata, "annotations", annotation)));
    if (size && *size >= 1 && *size <= largest_group)
      return Gang{name, *size, text_of(at(metadata, "namespace"))};
    return fail(Code::invalid_argument,
                "a pod of a group must say how many it has, from 1 to {}.\nAdd the annotation {}.",
                largest_group, annotation);
  }
  return Gang{};
}

PodFacts PodFacts::of(const Json& object) {
  const auto& metadata = at(object, "metadata");
  const auto& spec = at(object, "spec");
  const auto& status = at(object, "status");
  PodFacts pod{.space = text_of(at(metadata, "namespace")),
               .name = name_in(object),
               .uid = key_of(object),
               .created_at = time_of(at(metadata, "creationTimestamp")).value_or(Time()),
               .node = text_of(at(spec, "nodeName")),
               .host = requests_in(spec),
               .is_running = at(status, "phase") == "Running",
               .is_deleted = !at(metadata, "deletionTimestamp").is_null(),
               .has_deadline = !at(spec, "activeDeadlineSeconds").is_null(),
               .is_leader = at(metadata, "labels", leader_label) == "true",
               .attempt = text_of(at(metadata, "labels", attempt_label))};
  pod.ending =
      ending_in(object, !pod.attempt.empty() &&
                            !container_named(at(spec, "containers"), main_container).is_null());
  for (const auto& gate : at(spec, "schedulingGates"))
    (at(gate, "name") == gate_name ? pod.is_gated : pod.has_other_gates) = true;
  for (const auto& claim : at(spec, "resourceClaims")) {
    if (at(claim, "name") == claim_alias) pod.claim = text_of(at(claim, "resourceClaimName"));
  }
  pod.demand = demand_of(object, pod);
  if (!pod.demand && pod.attempt.empty()) return pod;
  note_hindrances(pod, status);
  pod.false_start = false_start_in(status);
  const Json statuses = containers_in(status);
  const auto& main = container_named(
      statuses, container_with_claim(spec).value_or(pod.attempt.empty() ? pod.demand->ask.container
                                                                        : main_container));
  if (const auto id = text_of(at(main, "containerID")); !at(main, "state", "running").is_null())
    pod.container = id.substr(id.rfind('/') + 1);
  if (pod.attempt.empty()) return pod;
  pod.has_only_sidecars =
      at(spec, "containers").size() > 1 && !at(main, "state", "terminated").is_null();
  pod.address = text_of(at(status, "podIP"));
  pod.hosts = text_of(at(metadata, "annotations", hosts_annotation));
  return pod;
}

}  // namespace tranche::kube
