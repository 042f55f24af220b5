#include "tests/simulation/kubernetes.h"

#include "platform/kube/client/names.h"
#include "store/documents.h"
#include "tests/unit/lab.h"

namespace tranche::simulation {

namespace {

using kube::text_of;

int plugin_gpus_of(const Json& pod) {
  const auto& limits = at(at(pod, "spec", "containers").front(), "resources", "limits");
  return static_cast<int>(kube::quantity_of(at(limits, kube::gpu_resource)));
}

std::string attempt_of(const Json& pod) {
  return text_of(at(pod, "metadata", "labels", kube::attempt_label));
}

bool is_live(const Json& pod) {
  return at(pod, "status", "phase") == "Pending" || at(pod, "status", "phase") == "Running";
}

bool is_gated(const Json& pod) {
  return !at(pod, "spec", "schedulingGates").empty();
}

/// Empty for a pod that may run on any.
std::string node_required_by(const Json& pod) {
  const auto& terms = at(pod, "spec", "affinity", "nodeAffinity",
                         "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms");
  return terms.empty() ? "" : text_of(terms[0]["matchFields"][0]["values"][0]);
}

}  // namespace

Kubernetes::Kubernetes(Dice& dice, store::Store& store, std::function<void()> may_crash)
    : dice_(&dice), store_(&store), may_crash_(std::move(may_crash)) {
  for (const auto& [name, runtime] :
       {std::pair("one", "containerd://1.6.0"), {"two", "containerd://2.0.0"}}) {
    auto& it = machines_[name];
    it.object["metadata"] = {{"name", name}, {"labels", {{kube::managed_label, "true"}}}};
    it.object["status"] = {{"allocatable", {{"cpu", "16"}, {"memory", "128Gi"}}},
                           {"nodeInfo", {{"containerRuntimeVersion", runtime}}}};
    it.lease["metadata"] = {{"name", name}, {"resourceVersion", "0"}};
    it.state = {.node = test::node_of(2), .sample = Sample(2), .in_mig_mode = {false, false}};
    it.state.holders.emplace();
    for (int minor = 0; auto& card : it.state.node.cards) {
      card.uuid += name;
      card.model = model;
      card.minor = minor++;
    }
    report(it);
  }
}

bool Kubernetes::catch_up(kube::ClusterCache& cache, bool is_first) {
  const auto has_news = [&] { return is_first || !is_unreliable || !dice_->one_in(4); };
  if (!has_news()) return false;
  cache.spaces["lab"] = {"lab"};
  if (has_news()) {
    cache.pods.clear();
    for (const auto& [path, pod] : pods_)
      cache.pods[kube::PodFacts::key_of(pod)] = kube::PodFacts::of(pod);
  }
  for (const auto& [name, machine] : machines_) {
    if (has_news()) cache.leases[name] = kube::LeaseFacts::of(machine.lease);
    if (has_news()) cache.nodes[name] = kube::NodeFacts::of(machine.object);
  }
  cache.index_pods();
  return true;
}

void Kubernetes::write(const std::vector<kube::Write>& writes, std::vector<kube::Call> /*events*/) {
  for (const auto& [key, calls] : writes) {
    if (is_unreliable && dice_->one_in(6)) continue;
    for (const auto& call : calls()) {
      may_crash_();
      make(call);
      may_crash_();
    }
    outcomes_[key] = {};
  }
}

std::optional<Result<>> Kubernetes::outcome_of(const std::string& key) {
  return outcomes_.contains(key) ? std::optional(outcomes_.at(key)) : std::nullopt;
}

void Kubernetes::check_was_admitted(const Json& pod) {
  const auto jobs = store_->load().value().jobs;
  const auto name = kube::name_in(pod);
  const auto job = std::ranges::find_if(jobs, [&](const auto& entry) {
    const Job& it = entry.second;
    return it.granted() != nullptr &&
           (it.is_pod() ? it.pod().name == name : it.attempt_id() == attempt_of(pod));
  });
  require(job != jobs.end(), "pod {} was let run before that was committed", name);
}

void Kubernetes::make(const kube::Call& call) {
  const auto body = parse_json(call.body);
  const auto name = call.path.substr(call.path.rfind('/') + 1);
  const auto pod =
      pods_.find(name == "eviction" ? call.path.substr(0, call.path.rfind('/')) : call.path);
  if (name == "pods") {
    if (pods_.contains(call.path + '/' + kube::name_in(body))) return;
    check_was_admitted(body);
    require(ever_made_.insert(attempt_of(body)).second, "{} was started twice", attempt_of(body));
    create(body, kube::Settings().jobs_space);
  } else if (name == "resourceclaims") {
    claims_.insert(kube::name_in(body));
  } else if (call.path.starts_with("/api/v1/nodes/")) {
    machines_.at(name).object.merge_patch(body);
  } else if (machines_.contains(name)) {
    auto& lease = machines_.at(name).lease;
    if (at(body, "metadata", "resourceVersion") != at(lease, "metadata", "resourceVersion")) return;
    lease.merge_patch(body);
    lease["metadata"]["resourceVersion"] = std::to_string(++serial_);
  } else if (pod != pods_.end() && call.method == "PATCH") {
    const bool was_gated = is_gated(pod->second);
    pod->second.merge_patch(body);
    if (was_gated && !is_gated(pod->second)) check_was_admitted(pod->second);
  } else if (pod != pods_.end()) {
    pod->second["metadata"]["deletionTimestamp"] = to_text(now);
  }
}

void Kubernetes::create(Json pod, const std::string& space) {
  pod["metadata"].update({{"namespace", space},
                          {"uid", fmt::format("uid-{}", ++serial_)},
                          {"creationTimestamp", to_text(now)}});
  pod["status"]["phase"] = "Pending";
  const auto path = kube::pod_path(space, kube::name_in(pod));
  pods_[path] = std::move(pod);
}

void Kubernetes::create_pods(int count) {
  const auto gang = fmt::format("gang-{}", serial_);
  const auto* preemptible = dice_->one_in(2) ? "true" : "false";
  for (int made = 0; made < count; ++made) {
    Json container{{"image", "image"}};
    container["resources"]["limits"][kube::gpu_resource] = count > 1 ? 1 : 1 + dice_->under(2);
    Json pod;
    pod["metadata"] = {{"name", fmt::format("pod-{}", serial_)},
                       {"labels", {{kube::preemptible_label, preemptible}}}};
    if (count > 1) {
      pod["metadata"]["labels"][kube::group_label] = gang;
      pod["metadata"]["annotations"]["tranche.dev/group-size"] = std::to_string(count);
    }
    pod["spec"] = {{"containers", Json::array({container})}, {"terminationGracePeriodSeconds", 5}};
    pod["spec"]["schedulingGates"].push_back({{"name", kube::gate_name}});
    create(std::move(pod), "lab");
  }
}

/// With the rest of its gang, which would wait for it for ever.
void Kubernetes::delete_a_pod() {
  if (pods_.empty()) return;
  const auto chosen = dice_->among(pods_).second;
  const auto& gang = at(chosen, "metadata", "labels", kube::group_label);
  for (auto& [path, pod] : pods_) {
    const bool goes = pod == chosen ||
                      (!gang.is_null() && at(pod, "metadata", "labels", kube::group_label) == gang);
    if (goes && attempt_of(pod).empty()) pod["metadata"]["deletionTimestamp"] = to_text(now);
  }
}

void Kubernetes::report(Machine& machine) {
  auto& state = machine.state;
  auto& annotations = machine.lease["metadata"]["annotations"];
  if (const auto orders =
          store::from_document<Orders>(text_of(at(annotations, kube::orders_annotation))))
    state.orders = *orders;
  const auto devices = state.devices();
  Report report{
      .driver_version = "580.1",
      .layout = state.orders && state.is_set_up() ? state.orders->layout : "",
      .devices = static_cast<int>(devices.size()),
      .open_devices = static_cast<int>(std::ranges::count(devices, true, &kube::Device::is_open))};
  for (std::size_t card = 0; card < state.node.cards.size(); ++card) {
    auto& its = report.cards.emplace_back(CardReport{state.node.cards[card]});
    for (const auto& [place, holder] : state.holders_of(card))
      its.holders[place] = holder.space + '/' + holder.pod;
  }
  for (const auto& [attempt, claim] : state.ready()) report.ready.push_back(attempt);
  annotations[kube::report_annotation] = store::to_document(report);
  machine.object["status"]["allocatable"][kube::gpu_resource] = std::to_string(report.open_devices);
}

bool Kubernetes::start(Json& pod, Machine& machine) {
  auto& state = machine.state;
  if (!state.holders) return false;
  auto devices = state.devices();
  std::erase_if(devices, [&](const kube::Device& it) {
    return !it.is_open || !state.holders_of(it.card).empty();
  });
  if (std::ssize(devices) < plugin_gpus_of(pod)) return false;
  if (!at(pod, "spec", "resourceClaims").empty()) {
    const auto order = state.servable(attempt_of(pod));
    if (!order || !claims_.contains(order->claim)) return false;
    state.prepared[attempt_of(pod)] = *order;
  }
  for (int given = 0; given < plugin_gpus_of(pod); ++given) {
    std::swap(devices.back(), devices[static_cast<std::size_t>(dice_->under(std::ssize(devices)))]);
    (*state.holders)[devices.back().id] = {text_of(at(pod, "metadata", "namespace")),
                                           kube::name_in(pod)};
    devices.pop_back();
  }
  for (std::size_t index = 0; index < state.node.cards.size(); ++index) {
    const auto& card = state.node.cards[index];
    auto given = state.holders_of(index).empty() ? Bytes{} : card.usable_memory;
    for (const auto& [attempt, order] : state.prepared) {
      for (const auto& slice : order.slices)
        given += slice.card == card.uuid ? slice.memory : Bytes{};
    }
    require(given <= card.usable_memory, "{} was given what another has", kube::name_in(pod));
  }
  pod["spec"]["nodeName"] = kube::name_in(machine.object);
  pod["status"]["phase"] = "Running";
  ++pods_run_;
  return true;
}

void Kubernetes::end(Json& pod, int status) {
  const Json ended{{"exitCode", status},
                   {"finishedAt", to_text(now)},
                   {"reason", status == 0 ? "Completed" : "Error"}};
  pod["status"] = {{"phase", status == 0 ? "Succeeded" : "Failed"}};
  pod["status"]["containerStatuses"][0]["name"] =
      at(pod, "spec", "containers").at(0).value("name", "");
  pod["status"]["containerStatuses"][0]["state"]["terminated"] = ended;
  for (auto& [name, machine] : machines_) {
    machine.state.prepared.erase(attempt_of(pod));
    if (machine.state.holders)
      std::erase_if(*machine.state.holders,
                    [&](const auto& it) { return it.second.pod == kube::name_in(pod); });
  }
}

void Kubernetes::go_on() {
  std::erase_if(pods_, [](const auto& entry) {
    return !is_live(entry.second) && !at(entry.second, "metadata", "deletionTimestamp").is_null();
  });
  int admitted = 0;
  for (auto& [path, pod] : pods_) {
    if (is_live(pod) && !is_gated(pod) && attempt_of(pod).empty()) admitted += plugin_gpus_of(pod);
    if (!is_live(pod) || dice_->one_in(3)) continue;
    if (!at(pod, "metadata", "deletionTimestamp").is_null() ||
        !at(pod, "spec", "activeDeadlineSeconds").is_null()) {
      end(pod, 143);
    } else if (at(pod, "status", "phase") == "Running") {
      if (dice_->one_in(6)) end(pod, exits_[attempt_of(pod)] = dice_->under(2));
    } else if (!is_gated(pod)) {
      const auto required = node_required_by(pod);
      start(pod, machines_.at(required.empty() ? dice_->among(machines_).first : required));
    }
  }
  require(admitted <= most_gpus, "pods of {} GPUs were admitted, past their project's limit",
          admitted);
  for (auto& [name, machine] : machines_) {
    if (!dice_->one_in(4)) report(machine);
  }
}

bool Kubernetes::runs(const std::string& pod_uid) const {
  return std::ranges::any_of(pods_, [&](const auto& it) {
    return at(it.second, "metadata", "uid") == pod_uid &&
           at(it.second, "status", "phase") == "Running";
  });
}

std::size_t Kubernetes::live_pods() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(pods_, [](const auto& it) { return is_live(it.second); }));
}

}  // namespace tranche::simulation
