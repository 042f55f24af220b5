#include "platform/kube/pods/manifests.h"

#include "os/secrets.h"
#include "platform/kube/client/names.h"
#include "platform/kube/mirror/node_constraints.h"
#include "platform/kube/pods/pod_work.h"

namespace tranche::kube {
namespace {

Json terms_for(const std::string& node) {
  return {{"matchFields",
           Json::array({{{"key", "metadata.name"}, {"operator", "In"}, {"values", {node}}}})}};
}

Json owned_by(const PodFacts& pod) {
  return Json::array(
      {{{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod.name}, {"uid", pod.uid}}});
}

}  // namespace

Json pod_for(const Job& job, const Attempt& attempt, const ClusterCache& cache) {
  const auto name = cache.name_of_pod(job);
  const auto& grant = attempt.grant;
  const auto memory = std::to_string(grant.memory.count);
  Json container{
      {"name", main_container},
      // So that the end of its output comes with its status, if it fails.
      {"terminationMessagePolicy", "FallbackToLogsOnError"},
      {"securityContext", {{"allowPrivilegeEscalation", false}}},
      {"resources",
       {{"requests", {{"cpu", fmt::format("{}m", grant.held_cpus().count)}, {"memory", memory}}},
        {"limits", {{"memory", memory}}}}}};
  auto& limits = container["resources"]["limits"];
  if (job.resources().cpus) limits["cpu"] = fmt::format("{}m", grant.cpus.count);
  Json spec{{"restartPolicy", "Never"},
            {"automountServiceAccountToken", false},
            {"enableServiceLinks", false},
            {"terminationGracePeriodSeconds",
             std::chrono::ceil<std::chrono::seconds>(job.policy().grace).count()},
            {"tolerations", own_tolerations(*cache.settings)}};
  spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
      ["nodeSelectorTerms"] = Json::array({terms_for(grant.node)});
  if (cache.goes_by_claim(job)) {
    spec["resourceClaims"].push_back({{"name", claim_alias}, {"resourceClaimName", name.claim}});
    container["resources"]["claims"].push_back({{"name", claim_alias}});
  } else if (!grant.slices.empty()) {
    limits[gpu_resource] = std::to_string(grant.slices.size());
  }
  if (const auto& rdma = cache.settings->rdma_resource; job.is_part() && !rdma.empty())
    limits[rdma] = std::to_string(cache.settings->rdma_count);
  add_work(spec, container, job, *cache.settings);
  spec["containers"].push_back(std::move(container));
  Labels labels{{attempt_label, job.attempt_id()}};
  if (!job.instance().empty()) labels[instance_label] = job.instance();
  if (job.is_part()) labels[part_of_label] = job.whole_attempt_id();
  return {{"metadata",
           {{"name", name.name},
            {"labels", labels},
            {"annotations",
             {{project_label, job.spec.project},
              {"tranche.dev/user", job.spec.user},
              {"kubectl.kubernetes.io/default-container", main_container}}}}},
          {"spec", spec}};
}

Json pull_secret_for(const Job& job, const RegistryLogin& login) {
  const auto context = login_context_of(job);
  const Json entry{{"auth", os::base64(login.username + ':' + login.password)}};
  const auto registry = login.registry == "docker.io" ? "index.docker.io" : login.registry;
  const Json logins{{"auths", {{registry, entry}}}};
  return {{"metadata", {{"name", secret_of(context)}, {"labels", {{context_label, context}}}}},
          {"type", "kubernetes.io/dockerconfigjson"},
          {"immutable", true},
          {"data", {{".dockerconfigjson", os::base64(to_text(logins))}}}};
}

Json volume_claim_for(const std::string& project, const ContainerSpec& container_spec,
                      const Settings& settings) {
  Json spec{
      {"accessModes", {"ReadWriteOnce"}},
      {"resources", {{"requests", {{"storage", std::to_string(container_spec.disk.count)}}}}}};
  if (settings.storage_class) spec["storageClassName"] = *settings.storage_class;
  return {{"metadata",
           {{"name", container_spec.instance}, {"annotations", {{project_label, project}}}}},
          {"spec", spec}};
}

std::optional<std::pair<Json, Json>> publication_of(const Job& run, const Settings& settings) {
  Json served;
  Json allowed;
  const auto container = run.spec.container.value_or(ContainerSpec{});
  for (const auto& each : container.ports) {
    if (each.address.starts_with("127.")) continue;
    served.push_back({{"name", fmt::format("port-{}", each.host_port)},
                      {"port", each.host_port},
                      {"targetPort", each.port}});
    allowed.push_back({{"port", each.port}});
  }
  if (served.is_null()) return std::nullopt;
  const Json metadata{{"name", run.instance()}};
  // So that a later run, which may publish less, is never reached through these.
  const Labels selector{{attempt_label, run.attempt_id()}};
  return std::pair(
      Json{{"metadata", metadata},
           {"spec", {{"type", settings.service_type}, {"selector", selector}, {"ports", served}}}},
      Json{{"metadata", metadata},
           {"spec",
            {{"podSelector", {{"matchLabels", selector}}},
             {"ingress", Json::array({{{"ports", allowed}}})}}}});
}

std::string policies_path(const Settings& settings, const std::string& name) {
  return path_of("/apis/networking.k8s.io/v1", settings.jobs_space, "networkpolicies", name);
}

Json policy_among_parts(const Job& first, const PodFacts& its_pod) {
  const Json parts{{"matchLabels", {{part_of_label, first.whole_attempt_id()}}}};
  const Json from{{"from", Json::array({{{"podSelector", parts}}})}};
  return {{"metadata", {{"name", its_pod.name}, {"ownerReferences", owned_by(its_pod)}}},
          {"spec", {{"podSelector", parts}, {"ingress", Json::array({from})}}}};
}

Json resource_claim_for(const Job& job, const PodFacts& pod) {
  const auto expression =
      fmt::format(R"(device.attributes["{}"].attempt == "{}")", driver_name, job.attempt_id());
  const Json request{{"name", "gpu"},
                     {"exactly",
                      {{"deviceClassName", driver_name},
                       {"selectors", Json::array({{{"cel", {{"expression", expression}}}}})}}}};
  return {{"metadata", {{"name", pod.claim}, {"ownerReferences", owned_by(pod)}}},
          {"spec", {{"devices", {{"requests", Json::array({request})}}}}}};
}

Json ungating_of(const PodFacts& pod, const std::string& node, const Labels& required) {
  // Gates can only be taken away, so one that has no other now will have none then.
  Json patch{{"metadata", {{"uid", pod.uid}}}, {"spec", {{"schedulingGates", nullptr}}}};
  if (node.empty() || !pod.demand) return patch;
  if (!required.empty()) patch["spec"]["nodeSelector"] = required;
  auto preferences = parse_json(pod.demand->preferences);
  preferences.push_back({{"weight", 100}, {"preference", terms_for(node)}});
  patch["spec"]["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
      std::move(preferences);
  return patch;
}

Json event_about(const PodFacts& pod, const std::string& name, const char* reason,
                 const std::string& message, Time now) {
  return {{"metadata", {{"name", fmt::format("{}.{}", pod.uid, name)}}},
          {"involvedObject",
           {{"apiVersion", "v1"},
            {"kind", "Pod"},
            {"namespace", pod.space},
            {"name", pod.name},
            {"uid", pod.uid}}},
          {"type", std::string_view(reason) == "Waiting" ? "Normal" : "Warning"},
          {"reason", reason},
          {"message", message},
          {"source", {{"component", "tranche"}}},
          {"count", 1},
          {"firstTimestamp", to_text(now)},
          {"lastTimestamp", to_text(now)}};
}

}  // namespace tranche::kube
