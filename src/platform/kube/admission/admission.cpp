#include "platform/kube/admission/admission.h"

#include <algorithm>

#include "os/secrets.h"
#include "platform/kube/client/names.h"
#include "platform/kube/mirror/facts.h"
#include "platform/kube/mirror/gpu_request.h"

namespace tranche::kube {
namespace {

/// A pod may be a copy of one that was admitted.
void put_named(Json& list, const Json& entry) {
  if (list.is_null()) list = Json::array();
  std::erase_if(list.get_ref<Json::array_t&>(),
                [&](const Json& each) { return at(each, "name") == at(entry, "name"); });
  list.push_back(entry);
}

void add_claim(Json& spec, const GpuRequest& ask, const std::string& name) {
  put_named(spec["resourceClaims"], {{"name", claim_alias}, {"resourceClaimName", name}});
  for (const auto* list : {"containers", "initContainers"}) {
    if (!spec.contains(list)) continue;
    for (auto& container : spec[list]) {
      if (at(container, "name") == ask.container) {
        put_named(container["resources"]["claims"], {{"name", claim_alias}});
      } else if (at(container, "resources", "claims").is_array()) {
        // Only one container is paused, and held to the share's time.
        std::erase_if(container["resources"]["claims"].get_ref<Json::array_t&>(),
                      [](const Json& claim) { return at(claim, "name") == claim_alias; });
      }
    }
  }
}

/// A paused container answers no probe, and probes cannot be changed once a pod is made.
void disarm_probes(Json& spec, const GpuRequest& ask) {
  for (auto& container : spec["containers"]) {
    for (const auto* kind : fatal_probes) {
      if (at(container, "name") == ask.container && container.contains(kind))
        container[kind]["failureThreshold"] = endless_failures;
    }
  }
}

/// A second pod on a claim would have its card with no quota. One that is about to be given a claim
/// of its own may have come with the last one's.
Result<> check_borrows_no_claim(const Json& pod, const GpuRequest& ask) {
  for (const auto& each : at(pod, "spec", "resourceClaims")) {
    if (!text_of(at(each, "resourceClaimName")).starts_with(claim_prefix) ||
        (ask.needs_a_claim() && at(each, "name") == claim_alias)) {
      continue;
    }
    return fail(Code::invalid_argument,
                "a claim whose name begins with {} is for one pod, and Tranche adds it.\nLeave it "
                "out, and give the pod the annotation gpu-memory.",
                claim_prefix);
  }
  return {};
}

/// The kubelet does not say which cards an init container has, so they would look free.
Result<> check_keeps_its_cards(Json pod, const GpuRequest& ask) {
  auto& first = pod["spec"]["initContainers"];
  std::erase_if(first.get_ref<Json::array_t&>(),
                [](const Json& each) { return at(each, "restartPolicy") != "Always"; });
  if (const auto lasting = TRY(gpu_request_of(pod));
      !lasting.needs_a_claim() && lasting.gpus == ask.gpus)
    return {};
  return fail(Code::invalid_argument,
              "an init container asks for more {} than the containers after it.\nAsk for {} in "
              "those too: the pod holds that many until it ends.",
              gpu_resource, ask.gpus);
}

/// What is allowed, and can hardly be meant. kubectl prints these.
Json warnings_about(const Json& pod) {
  auto warnings = Json::array();
  const auto& labels = at(pod, "metadata", "labels");
  const auto& annotations = at(pod, "metadata", "annotations");
  if (const auto& value = at(labels, preemptible_label);
      !value.is_null() && value != "true" && value != "false") {
    warnings.push_back("this pod will not borrow: tranche.dev/preemptible must be \"true\"");
  }
  if (const auto& value = at(annotations, pause_annotation); value == "true") {
    const auto has_probe = [](const Json& each) { return each.contains("livenessProbe"); };
    if (std::ranges::any_of(at(pod, "spec", "containers"), has_probe))
      warnings.push_back(
          "it may be paused, so a liveness probe will not restart its GPU container");
    if (labels.contains(group_label)) warnings.push_back("a pod of a group is never paused");
  } else if (!value.is_null() && value != "false") {
    warnings.push_back("this pod will not be paused: tranche.dev/pause must be \"true\"");
  }
  for (const auto* name : {preemptible_label, group_label}) {
    if (annotations.contains(name) && !labels.contains(name))
      warnings.push_back(fmt::format("{} does nothing as an annotation: make it a label", name));
  }
  for (const auto* name :
       {"gpu-memory", "gpu-fraction", "tranche.dev/gpu-memory", "tranche.dev/gpu-fraction",
        "tranche.dev/gpu-compute", "tranche.dev/mig", pause_annotation}) {
    if (labels.contains(name) && !annotations.contains(name))
      warnings.push_back(fmt::format("{} does nothing as a label: make it an annotation", name));
  }
  return warnings;
}

}  // namespace

Result<Json> admitted(Json pod, const Admission& admission) {
  const auto ask = TRY(gpu_request_of(pod));
  TRY(check_borrows_no_claim(pod, ask));
  if (ask.gpus == 0) return pod;
  TRY(gang_in(pod));
  if (!ask.needs_a_claim() && at(pod, "spec", "initContainers").is_array())
    TRY(check_keeps_its_cards(pod, ask));
  if (!text_of(at(pod, "spec", "nodeName")).empty()) {
    return fail(Code::invalid_argument,
                "a pod with a nodeName cannot wait for its project's quota.\nUse a nodeSelector on "
                "kubernetes.io/hostname.");
  }
  if (ask.needs_a_claim() && !admission.has_claims) {
    return fail(Code::invalid_argument,
                "shares, partitions on demand and pausing take {}.\nAsk for nvidia.com/gpu alone, "
                "or ask an administrator for {}.",
                admission.has_dra
                    ? "a runtime that reads CDI, and no node has one"
                    : "Dynamic Resource Allocation, which this cluster has turned off",
                admission.has_dra ? "containerd 1.7 or later" : "the API resource.k8s.io/v1");
  }
  if (ask.needs_a_claim()) {
    restate(pod, ask);
    add_claim(pod["spec"], ask, admission.claim_name);
  }
  if (ask.may_pause) disarm_probes(pod["spec"], ask);
  auto& spec = pod["spec"];
  put_named(spec["schedulingGates"], {{"name", gate_name}});
  const auto is_for_gpus = [](const Json& each) { return at(each, "key") == gpu_resource; };
  if (std::ranges::none_of(at(spec, "tolerations"), is_for_gpus))
    spec["tolerations"].push_back({{"key", gpu_resource}, {"operator", "Exists"}});
  if (const auto& name = at(spec, "schedulerName");
      name == "kai-scheduler" || name == "hami-scheduler")
    spec["schedulerName"] = "default-scheduler";
  return pod;
}

Json review(const Json& request, const Admission& admission) {
  const auto& pod = at(request, "request", "object");
  const auto changed = admitted(pod, admission);
  Json response{{"uid", at(request, "request", "uid")}, {"allowed", changed.has_value()}};
  if (changed) {
    response["warnings"] = warnings_about(pod);
    response["patchType"] = "JSONPatch";
    response["patch"] = os::base64(to_text(Json::diff(pod, *changed)));
  } else {
    auto message = changed.error().message;
    std::ranges::replace(message, '\n', ' ');
    response["status"] = {{"code", 400}, {"message", message}};
  }
  return {
      {"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}, {"response", response}};
}

}  // namespace tranche::kube
