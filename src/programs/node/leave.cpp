#include "programs/node/leave.h"

#include "os/log.h"
#include "platform/kube/client/names.h"
#include "platform/kube/pods/manifests.h"
#include "platform/kube/wanted.h"

namespace tranche::node {

Result<> leave() {
  auto api = TRY(kube::Api::open({}));
  std::vector<kube::Call> calls;
  TRY(api.list("/api/v1/pods", [&](const Json& object) {
    const auto pod = kube::PodFacts::of(object);
    if (!pod.is_gated) return;
    auto patch = kube::ungating_of(pod, "", {});
    for (const auto& gate : at(object, "spec", "schedulingGates")) {
      if (at(gate, "name") != kube::gate_name) patch["spec"]["schedulingGates"].push_back(gate);
    }
    calls.push_back({"PATCH", kube::pod_path(pod.space, pod.name), to_text(patch)});
  }));
  const auto gates = calls.size();
  TRY(api.list("/api/v1/nodes", [&](const Json& object) {
    const auto patch = kube::relabelling_of(kube::NodeFacts::of(object), {});
    if (!patch.is_null())
      calls.push_back({"PATCH", "/api/v1/nodes/" + kube::name_in(object), to_text(patch)});
  }));
  for (const auto& call : calls) {
    const auto sent = api.send(call);
    if (!sent && sent.error().code != Code::not_found) return Failure(sent.error());
  }
  log::info("lifted {} gates, and took the labels off {} nodes", gates, calls.size() - gates);
  return {};
}

}  // namespace tranche::node
