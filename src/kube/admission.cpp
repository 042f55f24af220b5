#include "kube/admission.h"

#include <algorithm>

#include "kube/ask.h"
#include "kube/facts.h"
#include "kube/names.h"
#include "os/secrets.h"

namespace tranche::kube {
namespace {

/// A pod may be a copy of one that was admitted.
void put_named(Json& list, const Json& entry) {
  if (list.is_null()) list = Json::array();
  std::erase_if(list.get_ref<Json::array_t&>(),
                [&](const Json& each) { return at(each, "name") == at(entry, "name"); });
  list.push_back(entry);
}

void add_claim(Json& spec, const Ask& ask, const std::string& name) {
  put_named(spec["resourceClaims"], {{"name", claim_alias}, {"resourceClaimName", name}});
  for (const auto* list : {"containers", "initContainers"}) {
    if (!spec.contains(list)) continue;
    for (auto& container : spec[list]) {
      if (at(container, "name") == ask.container)
        put_named(container["resources"]["claims"], {{"name", claim_alias}});
    }
  }
}

}  // namespace

Result<Json> admitted(Json pod, const Admission& admission) {
  const auto ask = TRY(ask_of(pod));
  if (ask.gpus == 0) return pod;
  TRY(group_in(pod));
  if (!text_of(at(pod, "spec", "nodeName")).empty()) {
    return fail(Code::invalid_argument,
                "a pod with a nodeName cannot wait for its project's quota.\nUse a nodeSelector on "
                "kubernetes.io/hostname.");
  }
  if (ask.needs_a_claim() && !admission.has_claims) {
    return fail(Code::invalid_argument,
                "shares and partitions on demand take a runtime that reads CDI, and no node has "
                "one.\nAsk for nvidia.com/gpu alone, or ask an administrator for containerd 1.7 or "
                "later.");
  }
  if (ask.needs_a_claim()) {
    restate(pod, ask);
    add_claim(pod["spec"], ask, admission.claim_name);
  }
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
