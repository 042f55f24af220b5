#include "platform/kube/doctor/diagnosis.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "platform/kube/client/names.h"
#include "platform/kube/mirror/node_constraints.h"

namespace tranche::kube {
namespace {

using Status = Check::Status;
using Texts = std::vector<std::string>;

constexpr int oldest_minor = 32;

/// By the labels of NVIDIA's tools, GKE, EKS, Karpenter and AKS.
bool seems_to_have_cards(const NodeFacts& node) {
  constexpr std::array signs{"nvidia.com/gpu.present",
                             "feature.node.kubernetes.io/pci-10de.present",
                             accelerator_label,
                             "k8s.amazonaws.com/accelerator",
                             "karpenter.k8s.aws/instance-gpu-name",
                             "kubernetes.azure.com/accelerator"};
  return node.devices.contains(gpu_resource) ||
         std::ranges::count(node.taints, gpu_resource, &Taint::key) > 0 ||
         std::ranges::any_of(signs, [&](const char* key) { return node.labels.contains(key); });
}

std::string some_of(Texts names) {
  constexpr std::size_t most_named = 4;
  const auto count = names.size();
  names.resize(std::min(count, most_named));
  return join(names, ", ") +
         (count > most_named ? fmt::format(" and {} more", count - most_named) : "");
}

class Doctor {
 public:
  explicit Doctor(const Survey& survey)
      : survey_(&survey), is_installed_(!survey.server.is_null()) {
    for (const auto& each : survey.nodes) all_nodes_.push_back(NodeFacts::of(each));
    const bool has_labels = std::ranges::any_of(all_nodes_, &NodeFacts::is_managed);
    for (const auto& node : all_nodes_) {
      if (has_labels ? !node.is_managed() : !seems_to_have_cards(node)) continue;
      nodes_.push_back(node);
      found_.gpu_nodes.push_back(node.name);
    }
    for (const auto& each : survey.leases) reports_[name_in(each)] = LeaseFacts::of(each).report;
  }

  Diagnosis examine() && {
    check_version();
    check_nodes();
    check_runtime();
    check_driver();
    check_taints();
    check_pod_security();
    check_device_plugin();
    check_webhook();
    check_storage();
    return std::move(found_);
  }

 private:
  void say(const char* name, Status status, std::string message) {
    found_.checks.push_back({name, status, std::move(message)});
  }

  template <typename Test>
  [[nodiscard]] Texts nodes_where(Test test) const {
    Texts names;
    for (const auto& node : nodes_) {
      if (test(node)) names.push_back(node.name);
    }
    return names;
  }

  [[nodiscard]] const Report* report_of(const NodeFacts& node) const {
    const auto found = reports_.find(node.name);
    return found != reports_.end() ? found->second.get() : nullptr;
  }

  void check_version() {
    const auto& version = survey_->version;
    const auto numbers = split(version, '.');
    if (numbers.size() < 2 || parse_integer<int>(numbers[1]) < oldest_minor) {
      say("version", Status::failed,
          fmt::format("Kubernetes {} is too old.\nUpgrade it to 1.{} or later.", version,
                      oldest_minor));
    } else if (!survey_->has_dra) {
      say("version", Status::warning,
          fmt::format(
              "Kubernetes {} has no resource.k8s.io/v1, so there will be no shares, partitions on "
              "demand or pausing.\nWhole cards and fixed partitions work. The rest takes 1.34.",
              version));
    } else {
      say("version", Status::ok,
          fmt::format("Kubernetes {}, with Dynamic Resource Allocation", version));
    }
    if (version.find("+k0s") != std::string::npos)
      found_.values["node"]["kubeletDir"] = "/var/lib/k0s/kubelet";
  }

  void check_nodes() {
    if (std::ranges::any_of(nodes_, &NodeFacts::is_managed)) {
      say("nodes", Status::ok, "labelled for Tranche: " + some_of(found_.gpu_nodes));
    } else if (nodes_.empty()) {
      say("nodes", Status::warning,
          fmt::format("none says that it has NVIDIA's cards.\nLabel those that do: kubectl label "
                      "node NAME {}=true",
                      managed_label));
    } else {
      say("nodes", is_installed_ ? Status::warning : Status::ok,
          fmt::format(
              "{} seem to have cards.\nTo give one to Tranche: kubectl label node NAME {}=true",
              some_of(found_.gpu_nodes), managed_label));
    }
  }

  void check_runtime() {
    if (nodes_.empty()) return;
    const auto too_old = nodes_where([](const NodeFacts& it) { return !it.reads_cdi(true); });
    const auto unknown = nodes_where([&](const NodeFacts& it) {
      return !it.reads_cdi(report_of(it) != nullptr && report_of(it)->reads_cdi);
    });
    if (!too_old.empty()) {
      say("runtime", Status::warning,
          fmt::format("that of {} reads no CDI, so there will be no shares or pausing there.\nUse "
                      "containerd 2 or CRI-O.",
                      some_of(too_old)));
    } else if (!unknown.empty()) {
      say("runtime", Status::warning,
          fmt::format("containerd 1.7 on {} reads CDI only with enable_cdi, which shares and "
                      "pausing take.\nIf that is on, set node.containerdReadsCdi.",
                      some_of(unknown)));
    } else {
      say("runtime", Status::ok, nodes_.front().runtime + " reads CDI");
    }
  }

  void check_driver() {
    const bool has_operator = std::ranges::any_of(survey_->daemon_sets, [](const Json& it) {
      return name_in(it).starts_with("nvidia-driver-daemonset") ||
             name_in(it).starts_with("nvidia-gpu-driver-");
    });
    const char* root = "/";
    if (survey_->version.find("-gke.") != std::string::npos) root = "/home/kubernetes/bin/nvidia";
    if (has_operator) root = "/run/nvidia/driver";
    if (root != std::string_view("/")) found_.values["node"]["driverRoot"] = root;
    const auto silent = nodes_where(
        [&](const NodeFacts& it) { return it.is_managed() && report_of(it) == nullptr; });
    if (is_installed_ && !silent.empty()) {
      say("driver", Status::failed,
          fmt::format("Tranche's pod on {} has reported none.\nSee why: kubectl -n {} logs -l "
                      "app.kubernetes.io/component=node",
                      some_of(silent), survey_->space));
      return;
    }
    std::set<std::string> versions;
    for (const auto& node : nodes_) {
      const auto* report = report_of(node);
      versions.insert(report != nullptr
                          ? report->driver_version + (report->simulated ? " (simulated)" : "")
                          : label_in(node.labels, "nvidia.com/cuda.driver-version.full"));
    }
    versions.erase("");
    if (versions.empty()) {
      say("driver", Status::warning,
          fmt::format("no node says which it has. Tranche will look for it under {}.\nRun this "
                      "again after the install.",
                      root));
    } else {
      const bool is_old = branch_of(*versions.begin()) < driver_for_pausing;
      say("driver", is_old ? Status::warning : Status::ok,
          some_of({versions.begin(), versions.end()}) +
              (is_old ? fmt::format(" cannot pause every job.\nFor that, use {} or later.",
                                    driver_for_pausing)
                      : ""));
    }
  }

  void check_taints() {
    Settings settings;
    Texts added;
    for (const auto& node : nodes_) {
      for (const auto& taint : node.taints) {
        if (NodeConstraints(settings).are_met_by({.taints = {taint}}, {}, "off")) continue;
        added.push_back(settings.tolerations.emplace_back(
            taint.key + (taint.value.empty() ? "" : '=' + taint.value)));
      }
    }
    if (!added.empty()) found_.values["jobs"]["tolerations"] = settings.tolerations;
    if (std::ranges::none_of(all_nodes_, [](const NodeFacts& it) { return it.taints.empty(); })) {
      found_.values["server"]["tolerations"] = own_tolerations(settings);
      added.emplace_back("for the server, since every node has one");
    }
    say("taints", added.empty() ? Status::ok : Status::warning,
        added.empty()
            ? "the chart's tolerations do"
            : fmt::format("the chart's defaults lack a toleration: {}.\nThe values below have it.",
                          some_of(added)));
  }

  void check_pod_security() {
    const auto& refusal = survey_->refusal_of_privilege;
    if (!refusal) {
      say("pod security", Status::ok, "Tranche's pods on the nodes may be privileged");
      return;
    }
    say("pod security", survey_->has_space ? Status::failed : Status::warning,
        fmt::format("Tranche's pods on the nodes would be refused: {}\n{}kubectl label namespace "
                    "{} --overwrite pod-security.kubernetes.io/enforce=privileged",
                    shortened(*refusal, 200, "..."),
                    survey_->has_space ? "Allow them: " : "Once it exists: ", survey_->space));
  }

  void check_device_plugin() {
    const auto taken = nodes_where([&](const NodeFacts& it) {
      return (it.gpus > 0 && !it.labels.contains(pool_label)) ||
             (report_of(it) != nullptr && report_of(it)->obstacle);
    });
    if (taken.empty()) {
      say("device plugin", Status::ok, "no other serves nvidia.com/gpu there");
      return;
    }
    const bool is_on_gke = survey_->version.find("-gke.") != std::string::npos;
    say("device plugin", Status::failed,
        fmt::format(
            "another serves nvidia.com/gpu on {}, so Tranche could only watch there.\nTurn it off. "
            "{}",
            some_of(taken),
            is_on_gke ? "Give the node pool the label gke-no-default-nvidia-gpu-device-plugin=true."
                      : "With the GPU Operator: kubectl label node NAME --overwrite "
                        "nvidia.com/gpu.deploy.device-plugin=false"));
  }

  void check_webhook() {
    if (!is_installed_) return;
    if (quantity_of(at(survey_->server, "status", "readyReplicas")) == 0) {
      say("server", Status::failed,
          fmt::format("none of its pods is ready.\nSee why: kubectl -n {} describe pods -l "
                      "app.kubernetes.io/component=server",
                      survey_->space));
      return;
    }
    const auto& trial = survey_->trial_pod;
    if (!trial) {
      say("webhook", Status::warning,
          fmt::format("no namespace belongs to a project, so it was not tried.\nLabel one: kubectl "
                      "label namespace NAME {}=default",
                      project_label));
    } else if (!*trial) {
      say("webhook", Status::failed,
          fmt::format("a GPU pod is refused: {}\nSee that the control plane can reach "
                      "server.webhookPort on the server's pods.",
                      shortened(trial->error().message, 300, "...")));
    } else if (!PodFacts::of(**trial).is_gated) {
      say("webhook", Status::warning,
          "GPU pods are not held to any quota.\nThat is as it should be only with watchOnly.");
    } else {
      say("webhook", Status::ok, "the API server reaches it");
    }
  }

  void check_storage() {
    Texts names;
    for (const auto& each : survey_->storage_classes) {
      if (at(each, "metadata", "annotations", "storageclass.kubernetes.io/is-default-class") ==
          "true") {
        say("storage class", Status::ok, name_in(each) + " is the default");
        return;
      }
      names.push_back(name_in(each));
    }
    for (const auto* table : {"database", "jobs"}) {
      if (!names.empty()) found_.values[table]["storageClass"] = names.front();
    }
    say("storage class", Status::warning,
        names.empty()
            ? "there is none, and the store and instances' disks each need a volume.\nInstall one, "
              "or make PersistentVolumes by hand. With database.secret, the store needs none."
            : fmt::format("none is the default.\nThe values below take the first of: {}.",
                          some_of(names)));
  }

  const Survey* survey_;
  bool is_installed_;
  std::vector<NodeFacts> all_nodes_;
  /// Those of `Diagnosis::gpu_nodes`.
  std::vector<NodeFacts> nodes_;
  std::map<std::string, std::shared_ptr<const Report>> reports_;
  Diagnosis found_;
};

}  // namespace

Diagnosis diagnose(const Survey& survey) {
  return Doctor(survey).examine();
}

}  // namespace tranche::kube
